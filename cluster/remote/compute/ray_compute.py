"""A scheduler's hold on the cluster: its nodes, its shards and its oracle."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import redis

from cluster.addresses import POSTGRES_SCHEMES
from cluster.control import RequestControl
from cluster.model.status import ClusterStatus
from cluster.remote.compute.hosts import RemoteHost, stop_hosts
from cluster.remote.compute.oracle import RayOracle
from cluster.remote.compute.placement import Placement
from cluster.remote.compute.routing import SearchShards
from cluster.remote.compute.shards import RayShards, ShardNodes
from cluster.remote.queue import lanes, roster
from cluster.remote.queue.connection import as_cluster_errors, connect
from cluster.search.confirm import OracleQuestion
from cluster.store import GalleryState
from cluster.store.cipher import Cipher
from scheduler.protocols import Confirmed


class RayCompute:
    def __init__(
        self, location: str, epoch: str, redis_url: str, name: str, cipher: Cipher
    ) -> None:
        self._epoch, self._name, self._redis = epoch, name, connect(redis_url)
        shared = location.startswith(POSTGRES_SCHEMES) and not redis_url.startswith("unix://")
        self._where = Placement(here_only=not shared)
        self._shards = RayShards(self._redis, partial(RemoteHost, location, epoch))
        self._oracle = RayOracle(location, redis_url, self._where, self._shards, cipher)
        self._find_holders()
        self.loaded = False
        #: The parts that the hosts have been seen to hold.
        self._parts_held = 0

    @property
    def shards(self) -> SearchShards:
        return self._shards.for_search()

    @property
    def shard_count(self) -> int:
        return self._shards.map.parts

    def confirm(
        self, questions: Sequence[OracleQuestion], control: RequestControl
    ) -> list[Confirmed]:
        return self._oracle.confirm(questions, control)

    def describe(self, state: GalleryState) -> ClusterStatus:
        with as_cluster_errors():
            schedulers = len(roster.alive(self._redis))
            depth, dead = lanes.Lanes(self._redis).depth(), self._redis.xlen(lanes.DEAD_LETTERS)
        shards = self._shards.describe(state)
        copies = self._shards.copies_wanted, self._shards.copies_held
        return ClusterStatus(self._addresses, schedulers, shards, depth, dead, *copies)

    def look_after(self) -> None:
        """Call this once a second or more."""
        self._shards.look_after(self._find_holders, default_parts=max(2, self.cores))
        self.loaded = self._shards.copies_held > 0
        if self._shards.is_cut_as_mapped:
            self._parts_held = self.shard_count
        roster.report(self._redis, self._name, self._parts_held)

    def close(self) -> None:
        """The last scheduler to leave stops the shards."""
        self._shards.close()
        self._oracle.close()
        with suppress(redis.RedisError):
            roster.leave(self._redis, self._name)
            if not roster.alive(self._redis):
                stop_hosts(self._epoch)
        self._redis.close()

    def _find_holders(self) -> ShardNodes:
        """It notes all the nodes' addresses and cores too."""
        nodes = self._where.living_nodes()
        self._addresses = tuple(sorted(node.address for node in nodes))
        self.cores = max(1, int(sum(resources.get("CPU", 0) for resources in nodes.values())))
        # A task under way for each core, and one waiting, which an autoscaler can see.
        self._oracle.pool.places = self.cores + 1
        holders = self._where.holders_among(nodes)
        return ShardNodes(holders, self._where.stopping_among(holders))
