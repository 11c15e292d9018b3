"""A scheduler's hold on the cluster: its shards, its oracle, and changing the number of shards."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress

import ray
import redis

from cluster.addresses import POSTGRES_SCHEMES
from cluster.answers import ClusterStatus
from cluster.control import Control
from cluster.judge import Question
from cluster.remote.compute.oracle import RayOracle
from cluster.remote.compute.placement import Placement
from cluster.remote.compute.shards import RayShards, stop_shards
from cluster.remote.queue import lanes, roster
from cluster.remote.queue.connection import as_cluster_errors, connect
from cluster.store import State
from scheduler.protocols import Verdicts

#: Replaced shards stay this many seconds for searches under way. A longer one starts again.
GRACE = 10

log = logging.getLogger("irisgrid")


class RayCompute:
    def __init__(self, location: str, epoch: str, redis_url: str, name: str) -> None:
        self._location, self._epoch, self._name = location, epoch, name
        self._redis = connect(redis_url)
        shared = location.startswith(POSTGRES_SCHEMES) and not redis_url.startswith("unix://")
        self._where = Placement(here_only=not shared)
        self._oracle = RayOracle(location, redis_url, self._where)
        self._count_nodes()
        self.shards = self._divide(roster.wanted_shards(self._redis, max(2, self.cores)))
        self._loading: RayShards | None = None
        self._retired: dict[RayShards, float] = {}
        self.loaded = False

    def judge(self, questions: Sequence[Question], control: Control) -> list[Verdicts]:
        return self._oracle.judge(questions, control)

    def describe(self, state: State) -> ClusterStatus:
        with as_cluster_errors():
            schedulers = len(roster.alive(self._redis))
            depth, dead = lanes.Lanes(self._redis).depth(), self._redis.xlen(lanes.DEAD_LETTERS)
        return ClusterStatus(self._nodes, schedulers, self.shards.describe(state), depth, dead)

    def look_after(self) -> None:
        """Call this about once a second."""
        self.loaded = self.shards.check()
        self._count_nodes()
        wanted = roster.wanted_shards(self._redis, self.shards.count)
        self._move_to(wanted)
        held = [self.shards, *self._retired]
        roster.report(self._redis, self._name, [shards.count for shards in held])
        needed = [count for counts in roster.alive(self._redis).values() for count in counts]
        stop_shards(self._epoch, keep={wanted, *needed})

    def close(self) -> None:
        """The last scheduler to leave stops the shards."""
        for shards in filter(None, (self.shards, self._loading, *self._retired)):
            shards.close()
        self._oracle.close()
        with suppress(redis.RedisError):
            roster.leave(self._redis, self._name)
            if not roster.alive(self._redis):
                stop_shards(self._epoch, keep=())
        self._redis.close()

    def _move_to(self, wanted: int) -> None:
        """New shards load beside the old, which serve until then."""
        if self._loading and self._loading.count != wanted:
            self._loading.close()
            self._loading = None
        if wanted != self.shards.count:
            self._loading = self._loading or self._divide(wanted)
            if self._loading.check():
                self._retired[self.shards] = time.monotonic()
                self.shards, self._loading = self._loading, None
                log.info("resharded", extra={"shards": wanted})
        for shards, since in list(self._retired.items()):
            if time.monotonic() - since > GRACE:
                shards.close()
                del self._retired[shards]

    def _divide(self, count: int) -> RayShards:
        return RayShards(self._location, self._epoch, count, self._where)

    def _count_nodes(self) -> None:
        nodes = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        self._nodes = tuple(sorted(node["NodeManagerAddress"] for node in nodes))
        self.cores = max(1, int(sum(node["Resources"].get("CPU", 0) for node in nodes)))
        # A task under way for each core, and one waiting, which an autoscaler can see.
        self._oracle.pool.places = self.cores + 1
