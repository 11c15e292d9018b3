"""Letting a caller's calls that wait at the same time share one round trip."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Generic, TypeVar

from cluster.fairness import FairPool

Call = TypeVar("Call")
Result = TypeVar("Result")

LARGEST_BATCH = 16


class Batcher(Generic[Call, Result]):
    """Each free place in the pool sends whatever has piled up, so a lone call never waits.

    A batch holds one caller's calls, and about as much work as `weigh` counts as 1. So no one's
    quick call is stuck behind another's slow one.
    """

    def __init__(
        self,
        send: Callable[[list[Call]], Sequence[Result]],
        weigh: Callable[[Call], float],
        places: int,
    ) -> None:
        self._send, self._weigh, self.pool = send, weigh, FairPool(places)
        self._lock = threading.Lock()
        self._waiting: dict[str, deque[tuple[Call, Future[Result]]]] = {}

    def submit(self, caller: str, call: Call) -> Future[Result]:
        future: Future[Result] = Future()
        with self._lock:
            self._waiting.setdefault(caller, deque()).append((call, future))
        sending = self.pool.submit(caller, partial(self._send_waiting, caller))
        sending.add_done_callback(lambda sending: sending.cancelled() and future.cancel())
        return future

    def _send_waiting(self, caller: str) -> None:
        batch = self._next_batch(caller)
        try:
            results = self._send([call for call, _ in batch]) if batch else ()
        except Exception as error:
            for _, future in batch:
                future.set_exception(error)
        else:
            for (_, future), result in zip(batch, results, strict=True):
                future.set_result(result)

    def _next_batch(self, caller: str) -> list[tuple[Call, Future[Result]]]:
        batch: list[tuple[Call, Future[Result]]] = []
        with self._lock:
            waiting, weight = self._waiting.pop(caller, deque()), 0.0
            while waiting and len(batch) < LARGEST_BATCH:
                if (weight := weight + self._weigh(waiting[0][0])) > 1 and batch:
                    break
                if waiting[0][1].set_running_or_notify_cancel():
                    batch.append(waiting[0])
                waiting.popleft()
            if waiting:
                self._waiting[caller] = waiting
        return batch
