"""Shards and the oracle in this process, on threads."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cluster.engine import Engine
from cluster.judge import Trial, judge
from cluster.shard import PageRequest, Shard
from cluster.store.database import Database
from scheduler.protocols import Page
from scheduler.results import Match
from workers.cores import core_count


class LocalCompute:
    def __init__(self, database: Database, shards: int) -> None:
        self.shards = shards
        self._database = database
        self._shards = [Shard(database, index, shards) for index in range(shards)]
        self._threads = ThreadPoolExecutor(shards, "shard")

    def pages(self, requests: Mapping[int, PageRequest]) -> list[Page]:
        (mine, request), *others = requests.items()
        futures = [self._threads.submit(self._shards[shard].page, r) for shard, r in others]
        return [self._shards[mine].page(request), *(future.result() for future in futures)]

    def forget(self, query: str) -> None:
        for shard in self._shards:
            shard.forget(query)

    def judge(self, trial: Trial, records: Sequence[int]) -> Mapping[int, Match]:
        return judge(self._database, trial, records)

    def close(self) -> None:
        self._threads.shutdown()


def open_local(directory: Path, create: bool = False, shards: int | None = None) -> Engine:
    """By default there is a shard for each core, so that one search uses them all."""
    database = Database(directory, create)
    return Engine(database, LocalCompute(database, shards or core_count()))
