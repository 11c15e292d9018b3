"""Using every core. The kernels and OpenCV release the GIL, so threads are enough."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

import loky

from workers.cpu_quota import quotas_in_cores

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    """The cores that this process may use, by its affinity and its container's or unit's quota."""
    return min([int(loky.cpu_count()), *quotas_in_cores()])


def map_in_order(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """Like `map` on a pool of threads, reading only a little ahead of the caller."""
    threads = threads or core_count()
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 4 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def side_by_side(
    threads: ThreadPoolExecutor, calls: Sequence[Callable[[], Result]]
) -> list[Result]:
    """This thread takes the first call, and any that no other has begun by then."""
    futures = [(threads.submit(call), call) for call in calls[1:]]
    try:
        return [calls[0](), *(call() if f.cancel() else f.result() for f, call in futures)]
    finally:
        for future, _ in futures:
            future.cancel()


@contextmanager
def one_ahead(items: Iterator[Item]) -> Iterator[Iterator[Item]]:
    """The same items, of which the next is made on another thread while this one is used."""

    def ahead() -> Iterator[Item]:
        coming = thread.submit(list, islice(items, 1))
        while ready := coming.result():
            coming = thread.submit(list, islice(items, 1))
            yield from ready

    with ThreadPoolExecutor(1) as thread:
        yield ahead()
