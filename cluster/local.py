"""Shards and the oracle in this process, on threads."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from cluster.control import RequestControl
from cluster.engine import Engine
from cluster.model.buckets import BUCKETS
from cluster.search.confirm import OracleQuestion, confirm, in_parcels, join_verdicts
from cluster.search.resources import Resources
from cluster.shards.host import Assignment, Host
from cluster.shards.index import PageRequest
from cluster.shards.ranges.shard_map import equal_parts
from cluster.store import GalleryState, Store
from scheduler.protocols import Confirmed, Page
from workers.cores import core_count, side_by_side
from workers.errors import GalleryError

#: A parcel of candidates is worth a thread from this size on, and is kept under this one.
SMALLEST_PARCEL, LARGEST_PARCEL = 16, 256


class LocalShards:
    """One stream, of all the buckets."""

    count = 1

    def __init__(self, host: Host) -> None:
        self._host = host

    def pages(
        self, requests: Sequence[tuple[int, PageRequest]], control: RequestControl
    ) -> list[Page]:
        control.proceed()
        return self._host.pages([range(BUCKETS)], [request for _, request in requests])

    def forget(self, query: str) -> None:
        self._host.forget(query)

    def drop_deleted(self) -> None:
        """The deletion stands even if this fails, and the next search catches up instead."""
        with suppress(GalleryError):
            self._host.keep_up(load=False)


class LocalCompute:
    def __init__(self, store: Store, shards: int) -> None:
        self._store, self._threads = store, ThreadPoolExecutor(shards, "search")
        host = Host(store, self._threads)
        host.assign(Assignment(1, equal_parts(shards)))
        self.shards, self.shard_count = LocalShards(host), shards

    def confirm(
        self, questions: Sequence[OracleQuestion], control: RequestControl
    ) -> list[Confirmed]:
        count = sum(len(question.candidates) for question in questions)
        size = max(math.ceil(count / self.shard_count), SMALLEST_PARCEL)
        parcels = list(in_parcels(questions, min(size, LARGEST_PARCEL)))

        def confirm_parcel(parcel: dict[int, OracleQuestion]) -> list[Confirmed]:
            control.proceed()
            return confirm(self._store, list(parcel.values()))

        answers = side_by_side(
            self._threads, [partial(confirm_parcel, parcel) for parcel in parcels]
        )
        return join_verdicts(len(questions), parcels, answers)

    def describe(self, state: GalleryState) -> None:
        return None

    def close(self) -> None:
        self._threads.shutdown()


def open_local(location: str | Path, create: bool = False, shards: int | None = None) -> Engine:
    """By default there is a shard for each core, so that one search uses them all."""
    store = Store(location, create)
    engine = Engine(Resources(store, LocalCompute(store, shards or core_count())))
    with ExitStack() as unless_opened:
        unless_opened.callback(engine.close)
        engine.heed_ledger()
        unless_opened.pop_all()
    return engine
