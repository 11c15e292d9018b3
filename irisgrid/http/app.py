"""The application: its routes, the page, and the checks that an orchestrator makes."""

import threading
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse

from cluster.model.names import MAX_NAMED
from cluster.model.status import Status
from cluster.registry.administering import Describe
from cluster.remote.queue.jobs import Jobs
from cluster.remote.server import Server
from irisgrid.gallery.gallery import Gallery
from irisgrid.http import api, cases, desk, limits, oversight, problems, records, review
from irisgrid.http.admission import Doorkeeper
from irisgrid.http.guard import GuardedRoute, needs
from workers.errors import IrisgridError

_PAGE_FILES = {file.name: file for file in Path(__file__).with_name("page").iterdir()}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    # The console's files must be of one release, so a browser asks each time if they have changed.
    "Cache-Control": "no-cache",
    "X-Content-Type-Options": "nosniff",
}

unguarded, monitoring = APIRouter(), APIRouter(route_class=GuardedRoute)


def make_app(server: Server, gallery: Gallery, stopping: threading.Event) -> FastAPI:
    # FastAPI's own documentation pages load scripts from outside.
    app = FastAPI(
        title="irisgrid",
        version=version("irisgrid"),
        docs_url=None,
        redoc_url=None,
        # Twice what is allowed, so that a list which is too long is refused for that reason.
        form_limits={"max_fields": 2 * MAX_NAMED},
    )
    app.state.server, app.state.gallery, app.state.admission = server, gallery, Doorkeeper()
    app.state.jobs, app.state.stopping = Jobs(gallery.connection.location.queue()), stopping
    problems.answer_with_problems(app)
    for router in (
        api.router,
        desk.router,
        cases.router,
        records.router,
        oversight.router,
        review.router,
        limits.router,
        monitoring,
        unguarded,
    ):
        app.include_router(router, responses=problems.RESPONSES)
    app.openapi()["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return app


@unguarded.get("/healthz")
async def alive() -> bool:
    """The process runs."""
    return True


@unguarded.get("/readyz")
def ready(request: Request) -> bool:
    """The store and the queue answer, and every shard has loaded."""
    if not (request.app.state.server.loaded() and _status(request)):
        raise HTTPException(503, "the store, the queue or a shard does not answer")
    return True


@monitoring.get("/metrics", response_class=PlainTextResponse, **needs(None))
def metrics(request: Request) -> Response:
    """For Prometheus."""
    return PlainTextResponse(request.app.state.server.metrics.render(_status(request)))


@unguarded.get("/", include_in_schema=False)
@unguarded.get("/page/{name}", include_in_schema=False)
async def page(request: Request) -> Response:
    if not (file := _PAGE_FILES.get(request.path_params.get("name", "index.html"))):
        raise HTTPException(404, "the console has no such file")
    return FileResponse(file, 200, _PAGE_HEADERS)


def _status(request: Request) -> Status | None:
    server: Server = request.app.state.server
    with suppress(IrisgridError):
        return server.engine.run(Describe())
    return None
