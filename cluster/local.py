"""Shards and the oracle in this process, on threads."""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from cluster.answers import Duplicate
from cluster.control import Control
from cluster.duplicates import Stretch, find_duplicates
from cluster.engine import Engine
from cluster.judge import Criteria, judge
from cluster.shard import PageRequest, Shard
from cluster.store import State, Store
from scheduler.protocols import Page
from scheduler.results import Match
from workers.cores import core_count
from workers.errors import GalleryError

#: Work is handed to another thread only if it has this many sketches or oracle calls.
SKETCHES_A_THREAD, CALLS_A_THREAD = 20_000, 11
#: A large gallery's strips come from disk, and reads that wait side by side end sooner.
READERS = 4

Result = TypeVar("Result")


class LocalShards:
    def __init__(self, store: Store, count: int, threads: ThreadPoolExecutor) -> None:
        self.count, self._threads = count, threads
        self._shards = [Shard(store, index, count) for index in range(count)]

    def pages(self, requests: Mapping[int, PageRequest], control: Control) -> list[Page]:
        control.proceed()
        calls = [partial(self._shards[shard].page, request) for shard, request in requests.items()]
        if next(iter(requests.values())).query.newest < SKETCHES_A_THREAD:
            return [call() for call in calls]
        return _side_by_side(self._threads, calls)

    def forget(self, query: str) -> None:
        for shard in self._shards:
            shard.forget(query)

    def drop_deleted(self) -> None:
        """The deletion stands even if this fails, and the next search catches up instead."""
        for shard in self._shards:
            if shard.runs:
                with suppress(GalleryError):
                    shard.catch_up()


class LocalCompute:
    def __init__(self, store: Store, shards: int) -> None:
        self._store, self._threads = store, ThreadPoolExecutor(max(shards, READERS), "search")
        self.shards = LocalShards(store, shards, self._threads)

    def judge(
        self, criteria: Criteria, records: Sequence[int], control: Control
    ) -> Mapping[int, Match]:
        control.proceed()
        threads = max(self.shards.count, READERS if criteria.newest >= SKETCHES_A_THREAD else 1)
        parts = max(1, min(threads, len(records) // CALLS_A_THREAD))
        calls = [partial(judge, self._store, criteria, records[n::parts]) for n in range(parts)]
        return dict(ChainMap(*_side_by_side(self._threads, calls)))

    def find_duplicates(self, stretch: Stretch, control: Control) -> tuple[Duplicate, ...]:
        return find_duplicates(self._store, stretch)

    def describe(self, state: State) -> None:
        return None

    def close(self) -> None:
        self._threads.shutdown()


def _side_by_side(
    threads: ThreadPoolExecutor, calls: Sequence[Callable[[], Result]]
) -> list[Result]:
    """This thread takes the first call, and any that no other has begun by then."""
    futures = [(threads.submit(call), call) for call in calls[1:]]
    return [calls[0](), *(call() if f.cancel() else f.result() for f, call in futures)]


def open_local(location: str | Path, create: bool = False, shards: int | None = None) -> Engine:
    """By default there is a shard for each core, so that one search uses them all."""
    store = Store(location, create)
    return Engine(store, LocalCompute(store, shards or core_count()))
