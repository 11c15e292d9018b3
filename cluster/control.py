"""How long work shows its progress, and how it is stopped."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from typing import TypeVar

#: Seconds between looks at whether to go on, while waiting for others' work.
POLL = 0.25
#: Seconds between calls of a condition.
RECHECK = 1

Result = TypeVar("Result")


class RequestControl:
    """One request's. Its work consults it between steps, and other threads may stop it."""

    def __init__(self, progress: Callable[[int, int], None] = lambda *_: None) -> None:
        #: Whose share of the cluster the work takes.
        self.caller = ""
        #: Whether the caller has only a token, and so is bound by the registry's policy.
        self.by_token = False
        self._progress = progress
        self._reason: Exception | None = None
        self._condition: Callable[[], None] = lambda: None
        self._next_check = 0.0

    def stop(self, reason: Exception) -> None:
        self._reason = self._reason or reason

    def depend_on(self, condition: Callable[[], None]) -> None:
        """`condition` raises if the work is no longer allowed."""
        self._condition = condition

    def proceed(self) -> None:
        """Raise the reason to stop, if there is one."""
        if self._reason:
            raise self._reason
        if time.monotonic() >= self._next_check:
            self._condition()
            self._next_check = time.monotonic() + RECHECK

    def report(self, done: int, total: int) -> None:
        self.proceed()
        self._progress(done, total)

    def results(self, futures: Sequence[Future[Result]]) -> list[Result]:
        """Wait for them all. If one fails, or the work is stopped, those not begun are dropped."""
        try:
            while True:
                self.proceed()
                done, waiting = wait(futures, POLL, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                if not waiting:
                    return [future.result() for future in futures]
        finally:
            for future in futures:
                future.cancel()
