"""The shards that one process holds, scanned side by side as one stream of candidates."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from cluster.model.buckets import bucket_of
from cluster.shards.follower import Follower
from cluster.shards.index import PageRequest, ProcessorIndex
from cluster.shards.index.paging import scan_cost
from cluster.shards.ranges.shard_map import covers, overlap
from cluster.store import Store
from scheduler.merge import merge_pages
from scheduler.protocols import Page
from workers.cores import map_in_order, side_by_side

#: A scan is shared with other threads only if it costs as much as refining this many sketches.
WORTH_THREADS = 150_000


class NotHeld(Exception):
    """The host has been asked for buckets that its latest map does not give it."""


class Assignment(NamedTuple):
    #: The map's.
    version: int
    shards: Sequence[range]


class LoadedShard(NamedTuple):
    buckets: range
    templates: int
    newest: int


class Host:
    def __init__(self, store: Store, threads: ThreadPoolExecutor) -> None:
        self._store, self._threads = store, threads
        self.assignment = Assignment(0, ())
        self._followers: dict[range, Follower] = {}
        self._assigning, self._recutting = threading.Lock(), threading.Lock()

    def assign(self, assignment: Assignment) -> None:
        with self._assigning:
            if assignment.version > self.assignment.version:
                self.assignment = assignment

    def loaded(self) -> list[LoadedShard]:
        return [
            LoadedShard(buckets, follower.index.tally.records, state.newest)
            for buckets, follower in self._followers.items()
            if (state := follower.state)
        ]

    def keep_up(self, load: bool = True) -> None:
        """Hold what is assigned, and apply the store's changes, without waiting for a search."""
        self._recut()
        followers = self._followers.values()
        if loaded := [follower for follower in followers if follower.state]:
            stamp = self._store.state().stamp
            for follower in loaded:
                follower.catch_up(stamp)
        if load and (empty := [follower for follower in followers if not follower.state]):
            list(map_in_order(Follower.catch_up, empty))

    def pages(self, spans: Sequence[range], requests: Sequence[PageRequest]) -> list[Page]:
        """Of these buckets. Each shard catches up with the store first."""
        stamps = {request.query.stamp for request in requests}
        stamp = stamps.pop() if len(stamps) == 1 else None

        def search(follower: Follower) -> list[Page]:
            pages = follower.catch_up(stamp).search(requests)
            return pages if covers(spans, follower.buckets) else [_within(spans, p) for p in pages]

        calls = [partial(search, follower) for follower in self._followers_of(spans)]
        cost = sum(request.query.newest * scan_cost(request.query) for request in requests)
        found = (
            side_by_side(self._threads, calls) if cost >= WORTH_THREADS else [c() for c in calls]
        )
        return [merge_pages(pages, r.size) for r, *pages in zip(requests, *found, strict=True)]

    def forget(self, query: str) -> None:
        for follower in self._followers.values():
            follower.index.forget(query)

    def _followers_of(self, spans: Sequence[range]) -> list[Follower]:
        followers = self._followers
        if not all(covers(followers, span) for span in spans):
            followers = self._recut()
            if not all(covers(followers, span) for span in spans):
                raise NotHeld
        return [f for held, f in followers.items() if any(overlap(held, span) for span in spans)]

    def _recut(self) -> dict[range, Follower]:
        """The old shards serve until the new ones have been made from them."""
        with self._recutting:
            old, new = self._followers, {}
            for buckets in self.assignment.shards:
                new[buckets] = old.get(buckets) or Follower(self._store, buckets, ProcessorIndex)
                if buckets not in old:
                    new[buckets].inherit([f for held, f in old.items() if overlap(held, buckets)])
            self._followers = new
            return new


def _within(spans: Sequence[range], page: Page) -> Page:
    """A search that began on an older map may ask for part of a shard."""
    kept = [c for c in page.candidates if any(bucket_of(c.subject) in span for span in spans)]
    return replace(page, candidates=kept)
