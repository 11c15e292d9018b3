"""Which nodes a search asks for its pages, and which others when those are slow or lost."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from typing import NamedTuple, Protocol

from cluster.control import RequestControl
from cluster.model.buckets import BUCKETS
from cluster.remote.compute.actors import PageCall
from cluster.remote.compute.hosts import DEADLINE, RemoteHost, Unavailable
from cluster.shards.index import PageRequest
from cluster.shards.ranges.shard_map import Node, Shard, ShardMap, joined_up
from scheduler.merge import merge_pages
from scheduler.protocols import Page
from workers.errors import ClusterError, WrongKey

#: Seconds between looks for a better way to pages that have not come.
POLL = 0.1

#: The spans of buckets that each node is asked for.
Route = dict[Node, tuple[range, ...]]


class StreamLayout(NamedTuple):
    """A search's streams: each one's buckets, and the node that it is expected from."""

    version: int
    streams: tuple[tuple[Node | None, tuple[range, ...]], ...]


class ShardDirectory(Protocol):
    """The latest that a scheduler knows."""

    map: ShardMap
    hosts: dict[Node, RemoteHost]

    def refresh(self) -> None: ...


def stream_layouts(shard_map: ShardMap) -> list[StreamLayout]:
    """One for each copy, so that searches can take turns at a shard's replicas."""
    copies = max(len(_ready(shard)) for shard in shard_map.shards)
    return [_lay_out(shard_map, copy) for copy in range(copies or 1)]


def _ready(shard: Shard) -> list[Node]:
    return [node for node, state in shard.replicas if state != "loading"]


def _lay_out(shard_map: ShardMap, copy: int) -> StreamLayout:
    """The first buckets go to one replica and the last to another, so that all nodes scan."""
    spans: defaultdict[Node | None, list[range]] = defaultdict(list)
    for shard in shard_map.shards:
        nodes = _ready(shard)
        place = shard.buckets.start * len(nodes) // BUCKETS + copy
        spans[nodes[place % len(nodes)] if nodes else None].append(shard.buckets)
    return StreamLayout(
        shard_map.version, tuple((node, joined_up(own)) for node, own in spans.items())
    )


class SearchShards:
    """One search's streams. They keep their buckets, wherever those have moved meanwhile."""

    def __init__(self, shards: ShardDirectory, layout: StreamLayout) -> None:
        self._shards, self._layout = shards, layout
        self.count = len(layout.streams)

    def pages(
        self, requests: Sequence[tuple[int, PageRequest]], control: RequestControl
    ) -> list[Page]:
        """If a better route appears, that is tried too, and the first to answer counts."""
        attempts: list[_Attempt] = []
        deadline, streams = time.monotonic() + DEADLINE, {stream for stream, _ in requests}
        try:
            while time.monotonic() < deadline:
                control.proceed()
                routes = {stream: route for stream in streams if (route := self._route(stream))}
                if len(routes) == len(streams) and all(routes != a.routes for a in attempts):
                    attempts.append(_Attempt(self._shards.hosts, routes, requests, control.caller))
                if attempts:
                    wait(attempts[-1].futures, POLL, FIRST_EXCEPTION)
                for attempt in list(attempts):
                    try:
                        if (pages := attempt.pages()) is not None:
                            return pages
                    except Unavailable:
                        attempts.remove(attempt.cancel())
                if not attempts:
                    self._require_key()
                    time.sleep(POLL)
                    self._shards.refresh()
            raise ClusterError(f"some shards have not answered in {DEADLINE} s")
        finally:
            for attempt in attempts:
                attempt.cancel()

    def forget(self, query: str) -> None:
        """The news goes with each host's next call."""
        for host in self._shards.hosts.values():
            host.ended.append(query)

    def drop_deleted(self) -> None:
        """Each host follows the store by itself, once a second."""

    def _require_key(self) -> None:
        """If no node has the gallery's key, waiting will not help."""
        hosts = list(self._shards.hosts.values())
        if hosts and all(host.lacks_key for host in hosts):
            raise WrongKey(str(hosts[0].failure))

    def _route(self, stream: int) -> Route | None:
        node, spans = self._layout.streams[stream]
        host = self._shards.hosts.get(node) if node else None
        if host and not host.slow and self._layout.version == self._shards.map.version:
            return {host.node: spans}
        return self._detour(spans)

    def _detour(self, spans: Sequence[range]) -> Route | None:
        """To replicas that are loaded and quick, if there are such. None if a shard has none."""
        hosts, route = self._shards.hosts, defaultdict(list)
        slow = {node: host.slow for node, host in hosts.items()}
        for buckets, replicas in self._shards.map.within(spans):
            if not (known := [replica for replica in replicas if replica.node in hosts]):
                return None
            best = min(known, key=lambda replica: (replica.state == "loading", slow[replica.node]))
            route[best.node].append(buckets)
        return {node: joined_up(spans) for node, spans in route.items()}


class _Attempt:
    """Some page requests, each sent to the nodes of its stream's route."""

    def __init__(
        self,
        hosts: Mapping[Node, RemoteHost],
        routes: Mapping[int, Route],
        requests: Iterable[tuple[int, PageRequest]],
        caller: str,
    ) -> None:
        def send(node: Node, call: PageCall) -> Future[Page]:
            if host := hosts.get(node):
                return host.pager.submit(caller, call)
            (lost := Future[Page]()).cancel()
            return lost

        self.routes = routes
        self._parts = [
            (
                request.size,
                [send(n, PageCall(spans, request)) for n, spans in routes[stream].items()],
            )
            for stream, request in requests
        ]
        self.futures = [future for _, futures in self._parts for future in futures]

    def pages(self) -> list[Page] | None:
        """None until all have come."""
        done = [future for future in self.futures if future.done()]
        for future in done:
            # A lost node's waiting calls are cancelled.
            if future.cancelled():
                raise Unavailable
            future.result()
        if len(done) < len(self.futures):
            return None
        return [merge_pages([f.result() for f in futures], size) for size, futures in self._parts]

    def cancel(self) -> "_Attempt":
        for future in self.futures:
            future.cancel()
        return self
