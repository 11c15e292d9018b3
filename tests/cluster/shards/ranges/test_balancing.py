import random
from collections import Counter

import pytest

from cluster.model.buckets import BUCKETS
from cluster.shards.ranges.balancing import MOVES_AT_ONCE, ClusterSituation, next_shards
from cluster.shards.ranges.shard_map import Node, ShardMap, covers


class Cluster:
    """Its nodes load what they are given within one step."""

    def __init__(self, count, parts=2, copies=1):
        self.nodes, self.stopping = [node(n) for n in range(count)], []
        self.parts, self.copies, self.map = parts, copies, ShardMap()
        self.loaded, self.moved = {}, 0
        self.settle()
        self.moved = 0

    def step(self):
        now = ClusterSituation(self.parts, self.copies, self.nodes, self.stopping, self.loaded)
        shards = next_shards(self.map, now)
        changed, self.map = shards != self.map.shards, ShardMap(1, self.parts, shards)
        assert [bucket for shard in shards for bucket in shard.buckets] == list(range(BUCKETS))
        for shard in shards:
            for holder, state in shard.replicas:
                had = covers(self.loaded.get(holder, ()), shard.buckets)
                assert (had or state == "loading") and holder in self.nodes
                self.moved += 0 if had else len(shard.buckets)
        self.loaded = {holder: self.map.held_by(holder) for holder in self.nodes}
        return changed

    def settle(self, served=False):
        for _ in range(200):
            if not self.step():
                return
            assert not served or self.least_ready >= min(self.copies, len(self.nodes) - 1)
        raise AssertionError("it does not settle")

    @property
    def least_ready(self):
        return min(sum(r.state != "loading" for r in shard.replicas) for shard in self.map.shards)

    @property
    def unevenness(self):
        staying = [holder for holder in self.nodes if holder not in self.stopping]
        share = BUCKETS * min(self.copies, len(staying)) / len(staying)
        return max(abs(sum(map(len, self.map.held_by(one))) / share - 1) for one in staying)


def node(number):
    return Node(f"10.0.0.{number}", str(number))


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("one_by_one", [False, True])
def test_from_two_nodes_to_four_and_back_little_more_moves_than_must(copies, one_by_one):
    cluster = Cluster(2, copies=copies)
    for new in ([2], [3]) if one_by_one else ([2, 3],):
        cluster.nodes += map(node, new)
        cluster.settle(served=True)
    assert cluster.unevenness <= 0.1 and 1 <= cluster.moved / (copies * BUCKETS / 2) <= 1.2
    cluster.moved = 0
    for old in ([2], [3]) if one_by_one else ([2, 3],):
        cluster.stopping += map(node, old)
        cluster.settle(served=True)
        assert not any(cluster.map.held_by(one) for one in cluster.stopping)
    assert cluster.unevenness <= 0.1 and 1 <= cluster.moved / (copies * BUCKETS / 2) <= 1.2


def test_a_few_shards_move_at_a_time():
    cluster = Cluster(2, parts=64)
    cluster.nodes += map(node, range(2, 8))
    while cluster.step():
        states = Counter(r.state for shard in cluster.map.shards for r in shard.replicas)
        assert states["loading"] <= MOVES_AT_ONCE
    assert cluster.unevenness <= 0.1


def test_another_number_of_shards_moves_nothing():
    cluster = Cluster(3, parts=6)
    for cluster.parts in (48, 3):
        cluster.settle(served=True)
        assert cluster.parts <= len(cluster.map.shards) <= cluster.parts + 2 and not cluster.moved


def test_the_last_nodes_are_not_kept_waiting_for_a_hand_over():
    cluster = Cluster(2)
    cluster.stopping = list(cluster.nodes)
    cluster.step()
    assert not any(shard.replicas for shard in cluster.map.shards)


def test_a_restarted_host_loads_again_while_the_other_copy_serves():
    cluster = Cluster(2, copies=2)
    cluster.loaded[node(0)] = []
    cluster.step()
    assert {frozenset(shard.replicas) for shard in cluster.map.shards} == {
        frozenset({(node(0), "loading"), (node(1), "serving")})
    }


@pytest.mark.parametrize("seed", range(15))
def test_after_any_changes_it_settles_evenly_with_every_copy(seed):
    chance = random.Random(seed)
    cluster = Cluster(chance.randint(1, 6), chance.choice([1, 2, 7, 32]), chance.randint(1, 3))
    for number in range(10, 22):
        staying, event = sorted(set(cluster.nodes) - set(cluster.stopping)), chance.random()
        if event < 0.45 or len(staying) < 2:
            cluster.nodes.append(node(number))
        elif event < 0.65:
            cluster.nodes.remove(chance.choice(staying))
        elif event < 0.85:
            cluster.stopping.append(chance.choice(staying))
        else:
            cluster.copies = chance.randint(1, 3)
        for _ in range(chance.randint(0, 2)):
            cluster.step()
    cluster.settle()
    copies = min(cluster.copies, len(set(cluster.nodes) - set(cluster.stopping)))
    states = {tuple(state for _, state in shard.replicas) for shard in cluster.map.shards}
    assert states == {("serving",) * copies} and cluster.unevenness <= 0.11
    assert ShardMap.from_json(cluster.map.to_json()) == cluster.map
