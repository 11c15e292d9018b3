"""Letting calls that wait at the same time share one round trip."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Generic, TypeVar

Call = TypeVar("Call")
Result = TypeVar("Result")


class Batcher(Generic[Call, Result]):
    """Each of `lanes` threads sends whatever calls have piled up, so a lone call never waits."""

    def __init__(
        self, send: Callable[[list[Call]], Sequence[Result]], lanes: int, largest: int
    ) -> None:
        self._send, self._lanes, self._largest = send, lanes, largest
        self._waiting: queue.SimpleQueue[tuple[Call, Future[Result]] | None] = queue.SimpleQueue()
        for _ in range(lanes):
            threading.Thread(target=self._run_lane, daemon=True).start()

    def submit(self, call: Call) -> Future[Result]:
        future: Future[Result] = Future()
        self._waiting.put((call, future))
        return future

    def close(self) -> None:
        """End the threads. Call it once no call is waiting."""
        for _ in range(self._lanes):
            self._waiting.put(None)

    def _run_lane(self) -> None:
        while first := self._waiting.get():
            batch = [first]
            with suppress(queue.Empty):
                while len(batch) < self._largest and (more := self._waiting.get_nowait()):
                    batch.append(more)
            try:
                results = self._send([call for call, _ in batch])
            except Exception as error:
                for _, future in batch:
                    future.set_exception(error)
            else:
                for (_, future), result in zip(batch, results, strict=True):
                    future.set_result(result)
