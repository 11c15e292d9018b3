"""One division of the gallery into shard actors, which all its schedulers share."""

import logging
import time
from collections import deque
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import ActorDiedError, GetTimeoutError, RayError

from cluster.answers import ShardStatus
from cluster.control import Control
from cluster.fairness import SPARE
from cluster.index import PageRequest
from cluster.index.processor import KEPT_STREAMS
from cluster.index.stream import SCAN_AT_ONCE, scan_cost
from cluster.remote.compute.actors import Report, ShardActor
from cluster.remote.compute.batching import Batcher
from cluster.remote.compute.placement import Placement, as_failure_of
from cluster.remote.queue import messages
from cluster.store import State
from scheduler.protocols import Page

#: Seconds to wait for pages, which may have to wait for a shard to load.
DEADLINE = 300
#: A shard that has not reported for this many seconds is shown as silent, and then restarted.
SILENT, STALLED = 3, 15
#: A restarted shard has this many seconds to begin reporting.
STARTING = 60
#: Two calls under way keep a shard busy while an answer travels.
PLACES = 2

log = logging.getLogger("irisgrid")
_OPTIONS: Any = {
    "max_restarts": -1,
    "max_task_retries": -1,
    "max_concurrency": PLACES + SPARE,
    "concurrency_groups": {"report": 1},
}
_ShardActor: Any = ray.remote(**_OPTIONS)(ShardActor)


class RemoteShard:
    def __init__(self, location: str, epoch: str, index: int, count: int, where: Placement) -> None:
        self._name = f"{epoch}/{count}/{index}/{messages.VERSION}"
        self._arguments, self._where = (location, index, count), where
        self.ended: deque[str] = deque(maxlen=KEPT_STREAMS)
        self.report: Report | None = None
        self.pager = Batcher(
            self._send, lambda page: _views_scanned(page) / count / SCAN_AT_ONCE, PLACES
        )
        self._attach()

    def check(self) -> None:
        """Collect the report asked for last time, and restart the actor if it has stalled."""
        try:
            self.report = ray.get(self._asked, timeout=0)
            self._ask(STALLED)
        except GetTimeoutError:
            waited = time.monotonic() - self._asked_at
            self.report = self.report if waited < SILENT else None
            if waited > self._patience:
                log.warning("restarting a stalled shard", extra={"shard": self._name})
                ray.kill(self._actor, no_restart=False)
                self._ask(STARTING)
        except ActorDiedError:
            self._attach()
        except RayError:
            self._ask(STALLED)

    def _attach(self) -> None:
        shared = {"name": self._name, "get_if_exists": True, "lifetime": "detached"}
        options = _ShardActor.options(**shared, **self._where.of_shards())
        self._actor = options.remote(*self._arguments)
        self.report = None
        self._ask(STARTING)

    def _ask(self, patience: float) -> None:
        self._asked = self._actor.report.options(concurrency_group="report").remote()
        self._asked_at, self._patience = time.monotonic(), patience

    def _send(self, requests: list[PageRequest]) -> list[Page]:
        ended = []
        with suppress(IndexError):
            while True:
                ended.append(self.ended.popleft())
        with as_failure_of(f"shard {self._arguments[1]}"):
            return list(ray.get(self._actor.pages.remote(requests, ended), timeout=DEADLINE))


class RayShards:
    def __init__(self, location: str, epoch: str, count: int, where: Placement) -> None:
        self.count = count
        self._shards = [RemoteShard(location, epoch, n, count, where) for n in range(count)]

    def pages(self, requests: Sequence[tuple[int, PageRequest]], control: Control) -> list[Page]:
        return control.results(
            [self._shards[n].pager.submit(control.caller, page) for n, page in requests]
        )

    def forget(self, query: str) -> None:
        """The news goes with each shard's next call."""
        for shard in self._shards:
            shard.ended.append(query)

    def drop_deleted(self) -> None:
        """Each actor follows the store by itself, once a second."""

    def check(self) -> bool:
        """Look after the actors, and say whether all have loaded."""
        for shard in self._shards:
            shard.check()
        return all(shard.report and shard.report.newest is not None for shard in self._shards)

    def describe(self, state: State) -> tuple[ShardStatus, ...]:
        reports = [shard.report or Report("", 0, None) for shard in self._shards]
        return tuple(
            ShardStatus(node or None, templates, max(0, state.newest - (newest or 0)))
            for node, templates, newest in reports
        )

    def close(self) -> None:
        for shard in self._shards:
            shard.pager.pool.close()


def _views_scanned(page: PageRequest) -> int:
    """At most, over all shards."""
    return page.query.newest * scan_cost(page.query)


def stop_shards(epoch: str, keep: Collection[int]) -> None:
    """Stop the gallery's actors, but for the divisions into these numbers of shards."""
    for name in ray.util.list_named_actors():
        if name.startswith(f"{epoch}/") and int(name.split("/")[1]) not in keep:
            with suppress(ValueError):
                ray.kill(ray.get_actor(name))
