"""Sharing a few places among callers, so that one who asks for much does not hold up the others."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

#: A caller's share is kept free for this many seconds after its last piece of work.
RECENT = 5
#: With more callers than places, this many more may run, so that few have to wait for another.
SPARE = 6

Result = TypeVar("Result")


class FairPool:
    """A pool of threads whose places are divided equally among the recent callers.

    A caller that is alone has them all. Whoever was served least recently goes first.
    """

    def __init__(self, places: int) -> None:
        self.places = places
        self._lock = threading.Lock()
        # Threads start only as they are needed, so `places` alone sets the limit.
        self._threads = ThreadPoolExecutor(2**16, "fair")
        self._waiting: dict[str, deque[tuple[Callable[[], Any], Future[Any]]]] = {}
        self._running = Counter[str]()
        self._last_served: dict[str, float] = {}

    def submit(self, caller: str, work: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        with self._lock:
            self._waiting.setdefault(caller, deque()).append((work, future))
            self._last_served.setdefault(caller, 0)
            self._start_some()
        return future

    def close(self) -> None:
        with self._lock:
            for waiting in self._waiting.values():
                for _, future in waiting:
                    future.cancel()
            self._waiting.clear()
        self._threads.shutdown(wait=False)

    def _start_some(self) -> None:
        now = time.monotonic()
        self._last_served = {
            caller: served
            for caller, served in self._last_served.items()
            if served > now - RECENT or self._running[caller] or caller in self._waiting
        }
        share = max(1, self.places // max(1, len(self._last_served)))
        while self._running.total() < self.places + SPARE and (
            entitled := [caller for caller in self._waiting if self._running[caller] < share]
        ):
            caller = min(entitled, key=self._last_served.__getitem__)
            work, future = self._waiting[caller].popleft()
            if not self._waiting[caller]:
                del self._waiting[caller]
            if future.set_running_or_notify_cancel():
                self._running[caller] += 1
                self._last_served[caller] = now
                self._threads.submit(self._run, caller, work, future)

    def _run(self, caller: str, work: Callable[[], Any], future: Future[Any]) -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)
        with self._lock:
            self._running -= Counter([caller])
            self._last_served[caller] = time.monotonic()
            self._start_some()
