"""Who may call what, and how much. All of it is checked before a body is read, or as it is."""

import time
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from typing import Any

import anyio
from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.formparsers import MultiPartParser
from starlette.types import Message

from cluster.store import digest_of
from irisgrid.http.admission import MAX_BODY_BYTES, SMALL_BODY_BYTES, Doorkeeper
from irisgrid.http.problems import LacksRight
from workers.errors import Busy

#: A body may take this many seconds, and one more for each SLOWEST bytes that have arrived.
BODY_PATIENCE, SLOWEST = 20, 100_000
#: The parser gets this many bytes at a time: a few milliseconds' work, if they are all fields.
PIECE = 2**15

# Otherwise large uploads, which are biometric data, go through temporary files.
MultiPartParser.spool_max_size = MAX_BODY_BYTES


def needs(right: str | None) -> dict[str, Any]:
    """A route's options: it takes a token with this right or, given None, any token."""
    return {"openapi_extra": {"security": [{"token": []}], "x-right": right}}


class GuardedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, right = super().get_route_handler(), (self.openapi_extra or {})["x-right"]

        async def guarded(request: Request) -> Response:
            await anyio.to_thread.run_sync(_authorize, request, right)
            request.state.connection.admit()
            async with AsyncExitStack() as held:
                body = _Body(request, held)
                held.enter_context(request.app.state.admission.place(body.caller, request.method))
                response = await handle(Request(request.scope, body.receive))
            response.headers["Cache-Control"] = "no-store"
            return response

        return guarded


def _authorize(request: Request, right: str | None) -> None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    store, digest = request.app.state.server.engine.store, digest_of(token.strip())
    if not (holder := scheme.lower() == "bearer" and store.holder_of(digest)):
        challenge = {"WWW-Authenticate": "Bearer"}
        raise HTTPException(401, "send a valid token as `Authorization: Bearer ...`", challenge)
    if right and right not in holder.rights:
        raise LacksRight(right)
    request.state.caller, request.state.token = holder.name, digest
    request.state.rights = holder.rights


class _Body:
    """Passes a body on within its limits of size and time. A chunked one declares no length."""

    def __init__(self, request: Request, held: AsyncExitStack) -> None:
        self._request, self._held, self.caller = request, held, request.state.caller
        self._declared = int(request.headers.get("content-length", 0))
        _check_size(self._declared)
        self._admission: Doorkeeper = request.app.state.admission
        self._received, self._waited, self._has_room = 0, 0.0, False
        self._message: Message = {}
        self._unparsed = memoryview(b"")
        self._parsing_since: float | None = None

    async def receive(self) -> Message:
        """The parser calls this again as soon as it has dealt with the last piece."""
        if self._parsing_since is not None:
            await self._admission.pay(self.caller, time.thread_time() - self._parsing_since)
        if not self._unparsed:
            self._message = await self._next_message()
            self._unparsed = memoryview(self._message.get("body", b""))
        piece, self._unparsed = self._unparsed[:PIECE], self._unparsed[PIECE:]
        more = bool(self._unparsed) or self._message.get("more_body", False)
        self._parsing_since = time.thread_time()
        return {**self._message, "body": bytes(piece), "more_body": more}

    async def _next_message(self) -> Message:
        if self._received > SMALL_BODY_BYTES and not self._has_room:
            await self._make_room()
        began = time.monotonic()
        with anyio.move_on_after(BODY_PATIENCE + self._received / SLOWEST - self._waited):
            message = await self._request.receive()
            self._waited += time.monotonic() - began
            self._received += len(message.get("body", b""))
            _check_size(self._received)
            return message
        raise HTTPException(408, f"the body came too slowly: under {SLOWEST:,} bytes a second")

    async def _make_room(self) -> None:
        chunked = "transfer-encoding" in self._request.headers
        room = self._admission.room(self.caller, MAX_BODY_BYTES if chunked else self._declared)
        try:
            await self._held.enter_async_context(room)
        except Busy as busy:
            # FastAPI reports any other error from reading a body as a malformed one.
            raise HTTPException(503, str(busy)) from None
        self._has_room = True


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"a request may have at most {MAX_BODY_BYTES:,} bytes")
