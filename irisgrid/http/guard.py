"""Who may call what, and how much. All of it is checked before a body is read."""

from collections.abc import Callable, Coroutine
from typing import Any

import anyio
from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.formparsers import MultiPartParser
from starlette.types import Message

from cluster.store.tokens import holder_of
from workers.errors import Busy

MAX_BODY_BYTES = 32 * 2**20
#: Requests under way at once, which bounds the memory that their bodies take.
MAX_REQUESTS = 64
#: Seconds that a body may pause.
BODY_PAUSE = 30

# Otherwise large uploads, which are biometric data, go through temporary files.
MultiPartParser.spool_max_size = MAX_BODY_BYTES


def needs(right: str | None) -> dict[str, Any]:
    """A route's options: it takes a token with this right or, given None, any token."""
    return {"openapi_extra": {"security": [{"token": []}], "x-right": right}}


class GuardedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, right = super().get_route_handler(), (self.openapi_extra or {})["x-right"]

        async def guarded(request: Request) -> Response:
            state = request.app.state
            request.state.caller = await anyio.to_thread.run_sync(_admit, request, right)
            _check_size(int(request.headers.get("content-length", 0)))
            if state.under_way >= MAX_REQUESTS:
                raise Busy(f"busy: {MAX_REQUESTS} requests are under way; try again shortly")
            state.under_way += 1
            try:
                response = await handle(_bounded(request))
            finally:
                state.under_way -= 1
            response.headers["Cache-Control"] = "no-store"
            return response

        return guarded


def _admit(request: Request, right: str | None) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    database = request.app.state.server.database
    if not (holder := scheme.lower() == "bearer" and holder_of(database, token.strip())):
        challenge = {"WWW-Authenticate": "Bearer"}
        raise HTTPException(401, "send a valid token as `Authorization: Bearer ...`", challenge)
    if right and right not in holder.rights:
        raise HTTPException(403, f"this token lacks the right '{right}'")
    return holder.name


def _bounded(request: Request) -> Request:
    """A chunked body declares no length."""
    received = 0

    async def receive() -> Message:
        nonlocal received
        with anyio.move_on_after(BODY_PAUSE):
            message = await request.receive()
            _check_size(received := received + len(message.get("body", b"")))
            return message
        raise HTTPException(408, f"the body paused for {BODY_PAUSE} s")

    return Request(request.scope, receive)


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"a request may have at most {MAX_BODY_BYTES:,} bytes")
