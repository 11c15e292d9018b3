"""Shards and the oracle in this process, on threads."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from cluster.control import Control
from cluster.engine import Engine
from cluster.index import PageRequest
from cluster.index.stream import scan_cost
from cluster.judge import Question, in_parcels, joined, judge
from cluster.shard import Shard
from cluster.store import State, Store
from scheduler.protocols import Page, Verdicts
from workers.cores import core_count
from workers.errors import GalleryError

#: A scan is handed to another thread only if it costs as much as refining this many sketches.
SKETCHES_A_THREAD = 80_000
#: In a gallery of this many records strips come from disk, and reads that wait side by side end
#: sooner. So it has this many readers at least.
ON_DISK, READERS = 100_000, 4
#: A parcel of candidates is worth a thread from this size on, and is kept under this one.
SMALLEST_PARCEL, LARGEST_PARCEL = 11, 256

Result = TypeVar("Result")


class LocalShards:
    def __init__(self, store: Store, count: int, threads: ThreadPoolExecutor) -> None:
        self.count, self._threads = count, threads
        self._shards = [Shard(store, number, count) for number in range(count)]

    def pages(self, requests: Sequence[tuple[int, PageRequest]], control: Control) -> list[Page]:
        control.proceed()
        own: defaultdict[int, list[PageRequest]] = defaultdict(list)
        for shard, request in requests:
            own[shard].append(request)
        calls = [partial(self._shards[shard].pages, some) for shard, some in own.items()]
        cost = sum(request.query.newest * scan_cost(request.query) for _, request in requests)
        alone = cost < SKETCHES_A_THREAD * self.count
        answers = [call() for call in calls] if alone else _side_by_side(self._threads, calls)
        pages = dict(zip(own, map(iter, answers), strict=True))
        return [next(pages[shard]) for shard, _ in requests]

    def forget(self, query: str) -> None:
        for shard in self._shards:
            shard.forget(query)

    def drop_deleted(self) -> None:
        """The deletion stands even if this fails, and the next search catches up instead."""
        for shard in self._shards:
            if shard.follower.state:
                with suppress(GalleryError):
                    shard.follower.catch_up()


class LocalCompute:
    def __init__(self, store: Store, shards: int) -> None:
        self._store, self._threads = store, ThreadPoolExecutor(max(shards, READERS), "search")
        self.shards = LocalShards(store, shards, self._threads)

    def judge(self, questions: Sequence[Question], control: Control) -> list[Verdicts]:
        count = sum(len(question.candidates) for question in questions)
        if questions[0].criteria.newest >= ON_DISK:
            size = math.ceil(count / max(self.shards.count, READERS))
        else:
            size = max(math.ceil(count / self.shards.count), SMALLEST_PARCEL)
        parcels = list(in_parcels(questions, min(size, LARGEST_PARCEL)))

        def hear(parcel: dict[int, Question]) -> list[Verdicts]:
            control.proceed()
            return judge(self._store, list(parcel.values()))

        answers = _side_by_side(self._threads, [partial(hear, parcel) for parcel in parcels])
        return joined(len(questions), parcels, answers)

    def describe(self, state: State) -> None:
        return None

    def close(self) -> None:
        self._threads.shutdown()


def _side_by_side(
    threads: ThreadPoolExecutor, calls: Sequence[Callable[[], Result]]
) -> list[Result]:
    """This thread takes the first call, and any that no other has begun by then."""
    futures = [(threads.submit(call), call) for call in calls[1:]]
    try:
        return [calls[0](), *(call() if f.cancel() else f.result() for f, call in futures)]
    finally:
        for future, _ in futures:
            future.cancel()


def open_local(location: str | Path, create: bool = False, shards: int | None = None) -> Engine:
    """By default there is a shard for each core, so that one search uses them all."""
    store = Store(location, create)
    return Engine(store, LocalCompute(store, shards or core_count()))
