"""The map's next step towards every bucket on enough nodes, and as many buckets on each node."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from cluster.model.buckets import BUCKETS
from cluster.shards.ranges.shard_map import (
    Node,
    Replica,
    Shard,
    ShardMap,
    covers,
    equal_parts,
    overlap,
)

#: Nothing moves for evenness' sake while every node is within this much of its share.
TOLERANCE = 0.1
#: Nor while this many replicas are loading. Lost ones are all replaced at once.
MOVES_AT_ONCE = 4


@dataclass(frozen=True)
class ClusterSituation:
    parts: int
    copies: int
    #: The nodes that are up and may hold shards, and those of them that have been told to stop.
    nodes: Collection[Node]
    stopping: Collection[Node]
    #: What each node has loaded. A node is left out if it has not said so since the map changed.
    loaded: Mapping[Node, Sequence[range]]


def next_shards(current: ShardMap, now: ClusterSituation) -> tuple[Shard, ...]:
    staying = sorted(set(now.nodes) - set(now.stopping))
    copies = min(now.copies, len(staying))
    shards = [_brought_up_to_date(shard, now, staying, copies) for shard in current.shards]
    if staying:
        draft = _Draft(shards, staying, copies)
        draft.drop_spare_copies()
        draft.add_missing_copies()
        while draft.loading < MOVES_AT_ONCE and draft.move_one():
            pass
        shards = draft.shards
    return _cut_into(now.parts, shards)


def _brought_up_to_date(
    shard: Shard, now: ClusterSituation, staying: list[Node], copies: int
) -> Shard:
    replicas = []
    for node, state in shard.replicas:
        loaded = (
            covers(now.loaded[node], shard.buckets) if node in now.loaded else state != "loading"
        )
        if node in staying and state != "leaving":
            replicas.append(Replica(node, "serving" if loaded else "loading"))
        elif node in now.nodes and loaded:
            replicas.append(Replica(node, "leaving"))
    if sum(replica.state == "serving" for replica in replicas) >= copies:
        replicas = [replica for replica in replicas if replica.state != "leaving"]
    return Shard(shard.buckets, tuple(replicas))


def _keepers(shard: Shard) -> list[Node]:
    return [node for node, state in shard.replicas if state != "leaving"]


class _Draft:
    def __init__(self, shards: list[Shard], nodes: list[Node], copies: int) -> None:
        self.shards, self._nodes, self._copies = shards, nodes, copies
        self._share = -(-BUCKETS * copies // len(nodes))
        self._load = Counter[Node]()
        for shard in shards:
            self._load.update(dict.fromkeys(_keepers(shard), len(shard.buckets)))

    @property
    def loading(self) -> int:
        return sum(state == "loading" for shard in self.shards for _, state in shard.replicas)

    def drop_spare_copies(self) -> None:
        for at in range(len(self.shards)):
            while len(keepers := _keepers(self.shards[at])) > self._copies:
                self._take_from(at, max(keepers, key=self._load.__getitem__))

    def add_missing_copies(self) -> None:
        """A node is filled before the next is begun, so that it holds few long stretches."""
        last = self._nodes[0]
        for wanted in range(1, self._copies + 1):
            at = 0
            while at < len(self.shards):
                if len(keepers := _keepers(self.shards[at])) < wanted:
                    free = [node for node in self._nodes if node not in keepers]
                    if last not in free or self._room(last) <= 0:
                        last = max(free, key=self._room)
                    self._split(at, self._room(last))
                    self._give_to(at, last)
                at += 1

    def move_one(self) -> bool:
        """From the fullest node that can give, to the emptiest. False if there is no need."""
        by_room = sorted(self._nodes, key=self._room)
        if max(-self._room(by_room[0]), self._room(by_room[-1])) <= TOLERANCE * self._share:
            return False
        target = by_room[-1]
        for source in by_room:
            if (size := min(-self._room(source), self._room(target))) <= 0:
                return False
            for at, shard in enumerate(self.shards):
                states = dict(shard.replicas)
                if source in states and target not in states and {*states.values()} == {"serving"}:
                    self._split(at, size)
                    self._take_from(at, source)
                    self._give_to(at, target)
                    return True
        return False

    def _room(self, node: Node) -> int:
        return self._share - self._load[node]

    def _split(self, at: int, size: int) -> None:
        buckets, replicas = self.shards[at]
        if 0 < size < len(buckets):
            self.shards[at : at + 1] = (
                Shard(buckets[:size], replicas),
                Shard(buckets[size:], replicas),
            )

    def _give_to(self, at: int, node: Node) -> None:
        buckets, replicas = self.shards[at]
        states = dict(replicas)
        states[node] = "serving" if node in states else "loading"
        self.shards[at] = Shard(buckets, tuple(map(Replica._make, states.items())))
        self._load[node] += len(buckets)

    def _take_from(self, at: int, node: Node) -> None:
        buckets, replicas = self.shards[at]
        states = dict(replicas)
        if states.pop(node) == "serving":
            states[node] = "leaving"
        self.shards[at] = Shard(buckets, tuple(map(Replica._make, states.items())))
        self._load[node] -= len(buckets)


def _cut_into(parts: int, shards: Sequence[Shard]) -> tuple[Shard, ...]:
    """Within each part, neighbours with the same replicas are made one."""
    cut: list[Shard] = []
    for part in equal_parts(parts):
        for buckets, replicas in shards:
            if common := overlap(part, buckets):
                if common.start > part.start and set(cut[-1].replicas) == set(replicas):
                    common = range(cut.pop().buckets.start, common.stop)
                cut.append(Shard(common, replicas))
    return tuple(cut)
