"""A shard: the sketches and measurements of a range of buckets, kept in step with the store."""

import threading
from collections import OrderedDict
from dataclasses import dataclass

from cluster.records import BUCKETS, Entries, Tally
from cluster.run import Run
from cluster.store import Reader, State, Store
from cluster.stream import Query, Stream
from scheduler.protocols import Page
from workers.arrays import Integers
from workers.errors import DamagedGallery, GalleryError
from workers.ranking import Key

#: Runs merge until they would pass this size, so that no write sorts more records than this.
LARGEST_RUN = 2**17
#: The most streams kept for their next page. One that was dropped is scanned again.
KEPT_STREAMS = 128


@dataclass(frozen=True)
class PageRequest:
    query: Query
    after: Key
    size: int
    by_measurements: bool


class Shard:
    def __init__(self, store: Store, index: int, count: int) -> None:
        self._store = store
        self._buckets = range(BUCKETS * index // count, BUCKETS * (index + 1) // count)
        self._lock = threading.RLock()
        #: The state of the gallery that `runs` hold all of, or None while they hold nothing.
        self.state: State | None = None
        self.runs: tuple[Run, ...] = ()
        self._streams: OrderedDict[str, Stream] = OrderedDict()

    def page(self, request: PageRequest) -> Page:
        query = request.query
        with self._lock:
            if not self.state or self.state.stamp != query.stamp:
                self.catch_up()
            # A stream is taken out while in use, so that a repeated request never shares it.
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

    def catch_up(self) -> None:
        """Apply every write so far, or raise. A shard never holds less than the store's tally."""
        with self._lock:
            if self.state and self.state.stamp == self._store.state().stamp:
                return
            if not (self.state and self._follow(self.state, self.runs)):
                self.state, self.runs = None, ()
                self._streams.clear()
                self._load()

    def _load(self) -> None:
        """The bulk is read outside a snapshot, which then need cover only the latest writes."""
        state = self._store.state()
        runs = self._with_changes(self._store, (), 0, state.newest)
        if not self._follow(state, runs, fresh=True):
            raise GalleryError("the gallery was restored or repaired while it was read: try again")

    def _follow(self, since: State, runs: tuple[Run, ...], fresh: bool = False) -> bool:
        """Bring runs up to date. False if the store has gone back in time, or has been repaired."""
        with self._store.snapshot() as moment:
            now = moment.state()
            if now.stamp != since.stamp and not moment.leads_from(since, now):
                return False
            try:
                runs = self._with_changes(moment, runs, since.newest, now.newest)
                counts, totals = ([r.living_count for r in runs], [r.living_total for r in runs])
                moment.require_tally(self._buckets, Tally(sum(counts), sum(totals)))
            except DamagedGallery:
                # The damage may be in tombstones, which a fresh load does not need.
                if fresh:
                    raise
                return False
        self.state, self.runs = now, runs
        return True

    def _with_changes(
        self, reader: Reader, held: tuple[Run, ...], after: int, upto: int
    ) -> tuple[Run, ...]:
        runs = list(held)
        if runs and len(deleted := reader.erased(self._buckets, after, upto)):
            runs = [kept for run in runs for kept in _without(run, deleted)]
            # A kept stream may hold a run that has since been merged, and was not erased.
            self._streams = OrderedDict(
                (query, kept) for query, kept in self._streams.items() if kept.runs is held
            )
        for entries in reader.entries(self._buckets, after, upto, LARGEST_RUN):
            _append(runs, entries)
        return tuple(runs)


def _without(run: Run, deleted: Integers) -> list[Run]:
    """Erase records from a run, and rebuild it once half of it is gone."""
    run.erase(deleted)
    if 2 * run.living_count > len(run):
        return [run]
    return [Run.of([run.living()])] if run.living_count else []


def _append(runs: list[Run], entries: Entries) -> None:
    """Add a run, merged with those no larger than twice its size: a record moves log n times."""
    parts, size = [entries], len(entries.records)
    while runs and len(runs[-1]) <= min(2 * size, LARGEST_RUN - size):
        size += len(runs[-1])
        parts.append(runs.pop().living())
    runs.append(Run.of(parts))
