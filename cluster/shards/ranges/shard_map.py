"""The map from ranges of buckets to their replicas.

A replica's states, of which `balancing.py` makes every change:

    (none) --> loading --> serving --> leaving --> (none)
                  ^-----------'  if its process has been restarted

A leaving replica serves until the one that takes its place does. A lost node's replicas just go.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from cluster.model.buckets import BUCKETS
from cluster.model.status import ReplicaState


class Node(NamedTuple):
    address: str
    #: A node that starts again at the same address has another id.
    id: str


class Replica(NamedTuple):
    node: Node
    state: ReplicaState


class Shard(NamedTuple):
    buckets: range
    replicas: tuple[Replica, ...] = ()


@dataclass(frozen=True)
class ShardMap:
    #: It rises with each change.
    version: int = 0
    #: The buckets are cut into this many equal parts at least, so that all cores can scan.
    parts: int = 1
    #: In order, and with no gap.
    shards: tuple[Shard, ...] = (Shard(range(BUCKETS)),)

    def held_by(self, node: Node) -> list[range]:
        return [s.buckets for s in self.shards if any(r.node == node for r in s.replicas)]

    def within(self, spans: Sequence[range]) -> Iterator[Shard]:
        """The shards, cut down to what they have in common with these spans."""
        for shard in self.shards:
            for span in spans:
                if common := overlap(shard.buckets, span):
                    yield Shard(common, shard.replicas)

    def to_json(self) -> str:
        shards = [(s.buckets.start, s.buckets.stop, s.replicas) for s in self.shards]
        return json.dumps([self.version, self.parts, shards])

    @classmethod
    def from_json(cls, text: str | bytes) -> "ShardMap":
        version, parts, listed = json.loads(text)
        shards = (
            Shard(
                range(start, stop), tuple(Replica(Node(*node), state) for node, state in replicas)
            )
            for start, stop, replicas in listed
        )
        return cls(version, parts, tuple(shards))


def equal_parts(count: int) -> list[range]:
    return [range(*ends) for ends in pairwise(BUCKETS * n // count for n in range(count + 1))]


def overlap(a: range, b: range) -> range:
    return range(max(a.start, b.start), min(a.stop, b.stop))


def covers(spans: Iterable[range], buckets: range) -> bool:
    """The spans must not overlap each other."""
    return sum(len(overlap(span, buckets)) for span in spans) == len(buckets)


def joined_up(spans: Iterable[range]) -> tuple[range, ...]:
    """Spans that are in order, with those that touch made one."""
    joined: list[range] = []
    for span in spans:
        touching = joined and joined[-1].stop == span.start
        joined.append(range(joined.pop().start, span.stop) if touching else span)
    return tuple(joined)
