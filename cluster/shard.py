"""A shard: the sketches and measurements of a range of buckets, kept in step with the store."""

import threading
from collections import OrderedDict
from dataclasses import dataclass

from cluster.run import Run
from cluster.store import reads
from cluster.store.database import Database
from cluster.store.schema import BUCKETS
from cluster.stream import Query, Stream
from scheduler.protocols import Page
from workers.arrays import Integers
from workers.ranking import Key

#: Runs merge until they would pass this size, so that no write sorts more records than this.
LARGEST_RUN = 2**17
#: The most streams kept for their next page. One that was dropped is scanned again.
KEPT_STREAMS = 64


@dataclass(frozen=True)
class PageRequest:
    query: Query
    after: Key
    size: int
    by_measurements: bool


class Shard:
    def __init__(self, database: Database, index: int, count: int) -> None:
        self._database = database
        self._buckets = range(BUCKETS * index // count, BUCKETS * (index + 1) // count)
        self._lock = threading.Lock()
        self._stamp, self.newest = "", 0
        self.runs: tuple[Run, ...] = ()
        self._streams: OrderedDict[str, Stream] = OrderedDict()

    def page(self, request: PageRequest) -> Page:
        query = request.query
        self.catch_up(query.stamp, query.newest)
        # A stream is taken out while in use, so that a repeated request never shares it.
        with self._lock:
            stream = self._streams.pop(query.id, None) or Stream(self.runs, query)
        page = stream.page(request.after, request.size, request.by_measurements)
        with self._lock:
            self._streams[query.id] = stream
            if len(self._streams) > KEPT_STREAMS:
                self._streams.popitem(last=False)
        return page

    def forget(self, query: str) -> None:
        """Drop the stream of a search that has ended."""
        with self._lock:
            self._streams.pop(query, None)

    @property
    def templates(self) -> int:
        return sum(run.living_count for run in self.runs)

    def catch_up(self, stamp: str, newest: int) -> None:
        """Apply every write up to the one with this stamp and number."""
        with self._lock:
            if stamp == self._stamp:
                return
            if self.newest and not reads.is_in_history(self._database, self._stamp):
                self._stamp, self.newest, self.runs = "", 0, ()
                self._streams.clear()
            if newest < self.newest:
                return
            self.runs, self._stamp, self.newest = self._runs_up_to(newest), stamp, newest

    def _runs_up_to(self, newest: int) -> tuple[Run, ...]:
        span, runs = (self._database, self._buckets, self.newest, newest), list(self.runs)
        if runs and len(deleted := reads.deleted_between(*span)):
            runs = [kept for run in runs for kept in _without(run, deleted)]
            # A kept stream may hold a run that has since been merged, and was not erased.
            self._streams = OrderedDict(
                (query, kept) for query, kept in self._streams.items() if kept.runs is self.runs
            )
        for rows in reads.enrolled_between(*span, LARGEST_RUN):
            _append(runs, rows)
        return tuple(runs)


def _without(run: Run, deleted: Integers) -> list[Run]:
    """Erase records from a run, and rebuild it once half of it is gone."""
    run.erase(deleted)
    if 2 * run.living_count > len(run):
        return [run]
    return [Run.of([run.living()])] if run.living_count else []


def _append(runs: list[Run], rows: reads.Rows) -> None:
    """Add a run, merged with those no larger than twice its size: a record moves log n times."""
    parts, size = [rows], len(rows.records)
    while runs and len(runs[-1]) <= min(2 * size, LARGEST_RUN - size):
        size += len(runs[-1])
        parts.append(runs.pop().living())
    runs.append(Run.of(parts))
