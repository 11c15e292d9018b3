"""Keeping an index in step with the store."""

import threading
from collections.abc import Callable, Iterator, Sequence

from cluster.model.buckets import Entries, Tally, buckets_of
from cluster.shards.index import Index
from cluster.shards.ranges.shard_map import covers
from cluster.store import GalleryState, Store
from workers.errors import DamagedGallery, GalleryError

#: A load hands the index this many records at a time.
LOAD_AT_ONCE = 2**17


class Follower:
    """It feeds an index the records of a range of buckets, and their erasures."""

    def __init__(self, store: Store, buckets: range, new_index: Callable[[], Index]) -> None:
        self._store, self.buckets, self._new_index = store, buckets, new_index
        self._lock = threading.Lock()
        self.index = new_index()
        #: The state of the gallery that the index holds all of, or None while it holds nothing.
        self.state: GalleryState | None = None

    def catch_up(self, stamp: str | None = None) -> Index:
        """Apply every write so far, or raise. The store is not asked if `stamp` is the last one."""
        with self._lock:
            held = self.state.stamp if self.state else None
            if held is not None and (held == stamp or held == self._store.state().stamp):
                return self.index
            if not (self.state and self._follow(self.index, self.state)):
                self.state, self.index = None, self._new_index()
                self._load()
            return self.index

    def inherit(self, others: Sequence["Follower"]) -> None:
        """Start from their memory and not from the store, if they hold all these buckets."""
        held = {other.buckets: moment for other in others if (moment := other._moment())}
        if not covers(held, self.buckets):
            return
        oldest = min((state for state, _ in held.values()), key=lambda state: state.writes)
        for _, parts in held.values():
            for entries in parts:
                buckets = buckets_of(entries.people)
                own = (self.buckets.start <= buckets) & (buckets < self.buckets.stop)
                own &= (entries.records > 0) & (entries.records <= oldest.newest)
                self.index.add(Entries(*(column[own] for column in entries)))
        self.state = oldest

    def _moment(self) -> tuple[GalleryState, Iterator[Entries]] | None:
        """The index holds all that the state has, but for what may have been erased since."""
        state, index = self.state, self.index
        return (state, index.entries()) if state else None

    def _load(self) -> None:
        """The bulk is read outside a snapshot, which then need cover only the latest writes."""
        state, index = self._store.state(), self._new_index()
        for entries in self._store.entries(self.buckets, 0, state.newest, LOAD_AT_ONCE):
            index.add(entries)
        if not self._follow(index, state, fresh=True):
            raise GalleryError("the gallery was restored or repaired while it was read: try again")

    def _follow(self, index: Index, since: GalleryState, fresh: bool = False) -> bool:
        """False if the store has gone back in time, or has been repaired.

        Nothing is added until it makes up the store's tally, so a failure can be tried again.
        """
        with self._store.snapshot() as moment:
            now = moment.state()
            if now.stamp != since.stamp and not moment.leads_from(since, now):
                return False
            changes = self.buckets, since.newest, now.newest
            try:
                if len(erased := moment.erased(*changes)):
                    index.erase(erased)
                added, (count, total) = list(moment.entries(*changes, LOAD_AT_ONCE)), index.tally
                count += sum(len(entries.records) for entries in added)
                total += sum(int(entries.records.sum()) for entries in added)
                moment.require_tally(self.buckets, Tally(count, total))
            except DamagedGallery:
                # The damage may be in tombstones, which a fresh load does not need.
                if fresh:
                    raise
                return False
        while added:
            index.add(added.pop(0))
        self.index, self.state = index, now
        return True
