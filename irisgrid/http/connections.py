"""Limits on connections that have not shown a token, which anyone can open.

uvicorn's own options do not serve here. `limit_concurrency` turns newcomers away, so idle
connections would lock out callers with tokens, and one byte ends its wait for an idle connection.
"""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

#: One more than this closes the oldest. A caller with a token is among them only for a moment.
MAX_ANONYMOUS = 512
#: Seconds for a request's headers to arrive, and on a new connection for the TLS handshake too.
HEADER_PATIENCE = 10
MAX_HEADER_BYTES = 16 * 2**10
#: Connections accepted in one turn of the event loop, and left waiting in the kernel. The first is
#: far below MAX_ANONYMOUS, so that a flood cannot push out a caller before its request is read.
ACCEPTED_AT_ONCE, BACKLOG = 16, 2048


class Connection(H11Protocol):
    """It is anonymous from when it begins to await a request until that shows a valid token.

    `anonymous` holds all such connections of one service, oldest first. A request finds its own
    connection in `request.state.connection`.
    """

    def __init__(
        self, anonymous: dict["Connection", None], app_state: dict[str, Any], **options: Any
    ) -> None:
        super().__init__(app_state={**app_state, "connection": self}, **options)
        self._anonymous = anonymous
        self._header_deadline: asyncio.TimerHandle | None = None
        # There is no transport to close during a TLS handshake, only the task that waits for it.
        self._accepting = asyncio.current_task()
        self._await_request()

    def admit(self) -> None:
        """The request under way has a valid token, whose own limits now apply."""
        self._anonymous.pop(self, None)

    def data_received(self, data: bytes) -> None:
        previous = self.cycle
        if previous and previous.response_complete and not self._header_deadline:
            self._await_request()
        super().data_received(data)
        # uvicorn starts a new cycle of request and response when the headers are complete.
        if self.cycle is not previous:
            self._cancel_deadline()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_watching()
        super().connection_lost(exc)

    def _await_request(self) -> None:
        self._header_deadline = self.loop.call_later(HEADER_PATIENCE, self._drop)
        self._anonymous.pop(self, None)
        self._anonymous[self] = None
        if len(self._anonymous) > MAX_ANONYMOUS:
            next(iter(self._anonymous))._drop()

    def _drop(self) -> None:
        self._stop_watching()
        if self.transport:
            self.transport.abort()
        elif self._accepting:
            self._accepting.cancel()

    def _stop_watching(self) -> None:
        self._anonymous.pop(self, None)
        self._cancel_deadline()

    def _cancel_deadline(self) -> None:
        if self._header_deadline:
            self._header_deadline.cancel()
        self._header_deadline = None
