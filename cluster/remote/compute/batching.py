"""Letting calls that wait at the same time share one round trip."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Generic, TypeVar

Call = TypeVar("Call")
Result = TypeVar("Result")

LARGEST_BATCH = 16


class Batcher(Generic[Call, Result]):
    """Each of `lanes` threads sends whatever calls have piled up, so a lone call never waits."""

    def __init__(self, send: Callable[[list[Call]], Sequence[Result]], lanes: int) -> None:
        self._send, self._lanes, self._threads = send, lanes, ThreadPoolExecutor(lanes)
        self._waiting: deque[tuple[Call, Future[Result]]] = deque()

    def submit(self, call: Call) -> Future[Result]:
        future: Future[Result] = Future()
        self._waiting.append((call, future))
        self._threads.submit(self._send_waiting)
        return future

    def resize(self, lanes: int) -> None:
        """The old threads finish their work, and end as their pool is collected."""
        if lanes != self._lanes:
            self._lanes, self._threads = lanes, ThreadPoolExecutor(lanes)

    def close(self) -> None:
        self._threads.shutdown(wait=False)

    def _send_waiting(self) -> None:
        batch: list[tuple[Call, Future[Result]]] = []
        with suppress(IndexError):
            while len(batch) < LARGEST_BATCH:
                batch.append(self._waiting.popleft())
        try:
            results = self._send([call for call, _ in batch]) if batch else ()
        except Exception as error:
            for _, future in batch:
                future.set_exception(error)
        else:
            for (_, future), result in zip(batch, results, strict=True):
                future.set_result(result)
