"""A shard: the index of a range of buckets, which catches up with the store before it answers."""

from collections.abc import Sequence

from cluster.follower import Follower
from cluster.index import PageRequest, ProcessorIndex
from cluster.records import BUCKETS
from cluster.store import Store
from scheduler.protocols import Page


class Shard:
    def __init__(self, store: Store, number: int, count: int) -> None:
        buckets = range(BUCKETS * number // count, BUCKETS * (number + 1) // count)
        self.follower = Follower(store, buckets, ProcessorIndex)

    def pages(self, requests: Sequence[PageRequest]) -> list[Page]:
        stamps = {request.query.stamp for request in requests}
        return self.follower.catch_up(stamps.pop() if len(stamps) == 1 else None).search(requests)

    def forget(self, query: str) -> None:
        self.follower.index.forget(query)
