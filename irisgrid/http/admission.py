"""What each token may have under way: requests, and memory and time for their bodies."""

import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import anyio

from cluster.fairness import RECENT
from workers.errors import Busy

MAX_BODY_BYTES = 32 * 2**20
#: Requests under way at once with one HTTP method: in all, and of one token. Counting the methods
#: apart keeps uploads from shutting out deletions and monitoring.
MAX_REQUESTS, MAX_REQUESTS_A_TOKEN = 256, 64
#: A body may grow past this only once there is room for all of it.
SMALL_BODY_BYTES = 2**20
#: The room for larger bodies. One token may take MAX_BODY_BYTES of it.
ROOM_BYTES = 3 * MAX_BODY_BYTES
#: Seconds to wait for room.
ROOM_PATIENCE = 60
#: Bodies are parsed on the one thread that serves everyone. While others are about, a token gets
#: this share of that thread, and a debt of fewer seconds than this is not yet waited for.
PARSING_SHARE, SMALL_DEBT = 0.15, 0.01


class Doorkeeper:
    """It is used from the event loop alone."""

    def __init__(self) -> None:
        self._under_way: dict[str, Counter[str]] = {}
        self._bytes = Counter[str]()
        self._freed = anyio.Event()
        self._last_seen: dict[str, float] = {}
        self._paid_up_at: dict[str, float] = {}

    @contextmanager
    def place(self, caller: str, method: str) -> Iterator[None]:
        """A token may have only as many requests as there are places left, so others always fit."""
        counts = self._under_way.setdefault(method, Counter())
        if counts[caller] >= min(MAX_REQUESTS_A_TOKEN, MAX_REQUESTS - counts.total()):
            raise Busy(
                f"busy: this token has {counts[caller]} requests under way; try again shortly"
            )
        counts[caller] += 1
        self._last_seen[caller] = time.monotonic()
        try:
            yield
        finally:
            counts[caller] -= 1

    async def pay(self, caller: str, seconds: float) -> None:
        """Wait until this much parsing is within the token's share."""
        now = time.monotonic()
        if any(seen > now - RECENT for other, seen in self._last_seen.items() if other != caller):
            due = max(now, self._paid_up_at.get(caller, 0)) + seconds / PARSING_SHARE
            self._paid_up_at[caller] = due
            if due - now > SMALL_DEBT:
                await anyio.sleep(due - now)

    @asynccontextmanager
    async def room(self, caller: str, size: int) -> AsyncIterator[None]:
        with anyio.move_on_after(ROOM_PATIENCE) as waiting:
            while (
                self._bytes[caller] + size > MAX_BODY_BYTES
                or self._bytes.total() + size > ROOM_BYTES
            ):
                await self._freed.wait()
        if waiting.cancelled_caught:
            raise Busy("busy: too many large uploads are under way; try again shortly")
        self._bytes[caller] += size
        try:
            yield
        finally:
            self._bytes[caller] -= size
            self._freed.set()
            self._freed = anyio.Event()
