"""A scheduler's hold on the shards: their hosts, and the map, which it helps to keep."""

import itertools
import logging
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple

import redis

from cluster.model.status import ShardStatus
from cluster.remote.compute.hosts import RemoteHost
from cluster.remote.compute.routing import SearchShards, stream_layouts
from cluster.remote.queue import roster
from cluster.shards.ranges.balancing import ClusterSituation, next_shards
from cluster.shards.ranges.shard_map import Node, Replica, ShardMap, covers, overlap
from cluster.store import GalleryState

log = logging.getLogger("irisgrid")


class ShardNodes(NamedTuple):
    """The nodes that are up and may hold shards, and those of them that have been told to stop."""

    nodes: Collection[Node]
    stopping: Collection[Node]


class RayShards:
    def __init__(self, client: redis.Redis, attach: Callable[[Node], RemoteHost]) -> None:
        self._redis, self._attach = client, attach
        self.hosts: dict[Node, RemoteHost] = {}
        self._adopting = threading.Lock()
        self.map, self.copies_wanted = ShardMap(), 1
        self._layouts = itertools.cycle(stream_layouts(self.map))

    def for_search(self) -> SearchShards:
        return SearchShards(self, next(self._layouts))

    def look_after(self, find_nodes: Callable[[], ShardNodes], default_parts: int) -> None:
        """Any scheduler may change the map. If two do at once, one change is dropped."""
        stored = roster.read_map(self._redis)
        # Asked after the map was read, so that none of its nodes is missed for being new.
        nodes, stopping = find_nodes()
        # A stopping node ends once its host has, which must not then be started again.
        needed = [node for node in nodes if node not in stopping or stored.held_by(node)]
        before, self.hosts = self.hosts, {n: self.hosts.get(n) or self._attach(n) for n in needed}
        for node in before.keys() - self.hosts.keys():
            before[node].stop()
        loaded = {}
        for node, host in self.hosts.items():
            host.collect_report()
            if (report := host.report) and report.version >= stored.version:
                loaded[node] = [shard.buckets for shard in report.shards]
        parts, copies = roster.wanted(self._redis, default_parts)
        self.copies_wanted = copies
        keyless = {node for node, host in self.hosts.items() if host.lacks_key}
        situation = ClusterSituation(parts, copies, set(nodes) - keyless, stopping, loaded)
        shards = next_shards(stored, situation)
        if (parts, shards) != (stored.parts, stored.shards):
            stored = roster.change_map(self._redis, stored, parts, shards)
            log.info(
                "the map has changed", extra={"version": stored.version, "shards": len(shards)}
            )
        self._adopt(stored)
        for host in self.hosts.values():
            host.follow(self.map)
            host.ask_for_report()

    def refresh(self) -> None:
        with suppress(redis.RedisError):
            self._adopt(roster.read_map(self._redis))

    @property
    def copies_held(self) -> int:
        """Every bucket is in the memory of at least this many hosts that report."""
        return min(
            sum(
                state != "loading" and self._has(node, shard.buckets)
                for node, state in shard.replicas
            )
            for shard in self.map.shards
        )

    @property
    def is_cut_as_mapped(self) -> bool:
        held = {n: {s.buckets for s in h.report.shards} for n, h in self.hosts.items() if h.report}
        return all(
            any(shard.buckets in held.get(node, ()) for node, _ in shard.replicas)
            for shard in self.map.shards
        )

    def describe(self, state: GalleryState) -> tuple[ShardStatus, ...]:
        return tuple(
            self._status(shard.buckets, replica, state)
            for shard in self.map.shards
            for replica in shard.replicas or (None,)
        )

    def close(self) -> None:
        for host in self.hosts.values():
            host.close()

    def _adopt(self, shard_map: ShardMap) -> None:
        with self._adopting:
            if shard_map.version > self.map.version:
                for host in self.hosts.values():
                    host.follow(shard_map)
                self._layouts = itertools.cycle(stream_layouts(shard_map))
                self.map = shard_map

    def _has(self, node: Node, buckets: range) -> bool:
        report = self.hosts[node].report if node in self.hosts else None
        return report is not None and covers((shard.buckets for shard in report.shards), buckets)

    def _status(self, buckets: range, replica: Replica | None, state: GalleryState) -> ShardStatus:
        """While a shard is being cut from a larger one, its size is an estimate."""
        host = self.hosts.get(replica.node) if replica else None
        report = host.report if host else None
        held = [
            shard for shard in (report.shards if report else ()) if overlap(shard.buckets, buckets)
        ]
        return ShardStatus(
            host.node.address if host and report else None,
            sum(s.templates * len(overlap(s.buckets, buckets)) // len(s.buckets) for s in held),
            max(0, state.newest - min((shard.newest for shard in held), default=0)),
            (buckets[0], buckets[-1]),
            replica.state if replica else "loading",
        )
