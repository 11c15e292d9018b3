"""Shards and the oracle in this process, on threads."""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

from cluster.duplicates import find_duplicates
from cluster.engine import Engine
from cluster.judge import Trial, judge
from cluster.requests import Dedupe, Duplicate
from cluster.shard import PageRequest, Shard
from cluster.store.database import Database
from cluster.store.reads import State
from scheduler.protocols import Page
from scheduler.results import Match
from workers.cores import core_count

#: Work is handed to another thread only if it has this many sketches or oracle calls.
SKETCHES_A_THREAD, CALLS_A_THREAD = 20_000, 11
#: A large gallery's strips come from disk, and reads that wait side by side end sooner.
READERS = 4

Result = TypeVar("Result")


class LocalCompute:
    """It is its own `Shards`."""

    def __init__(self, database: Database, count: int) -> None:
        self.count, self.shards = count, self
        self._database = database
        self._shards = [Shard(database, index, count) for index in range(count)]
        self._threads = ThreadPoolExecutor(max(count, READERS), "search")

    def pages(self, requests: Mapping[int, PageRequest]) -> list[Page]:
        calls = [partial(self._shards[shard].page, request) for shard, request in requests.items()]
        if next(iter(requests.values())).query.newest < SKETCHES_A_THREAD:
            return [call() for call in calls]
        return self._side_by_side(calls)

    def forget(self, query: str) -> None:
        for shard in self._shards:
            shard.forget(query)

    def drop_deleted(self, state: State) -> None:
        for shard in self._shards:
            if shard.runs:
                shard.catch_up(state.stamp, state.newest)

    def judge(self, trial: Trial, records: Sequence[int]) -> Mapping[int, Match]:
        threads = max(self.count, READERS if trial.newest >= SKETCHES_A_THREAD else 1)
        parts = max(1, min(threads, len(records) // CALLS_A_THREAD))
        calls = [partial(judge, self._database, trial, records[n::parts]) for n in range(parts)]
        return dict(ChainMap(*self._side_by_side(calls)))

    def find_duplicates(self, request: Dedupe) -> tuple[Duplicate, ...]:
        return find_duplicates(self._database, request)

    def describe(self, state: State) -> None:
        return None

    def close(self) -> None:
        self._threads.shutdown()

    def _side_by_side(self, calls: Sequence[Callable[[], Result]]) -> list[Result]:
        """This thread takes the first call, and any that no other has begun by then."""
        futures = [(self._threads.submit(call), call) for call in calls[1:]]
        return [calls[0](), *(call() if f.cancel() else f.result() for f, call in futures)]


def open_local(location: str | Path, create: bool = False, shards: int | None = None) -> Engine:
    """By default there is a shard for each core, so that one search uses them all."""
    database = Database(location, create)
    return Engine(database, LocalCompute(database, shards or core_count()))
