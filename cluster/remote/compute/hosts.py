"""A scheduler's hold on one node's shard actor, which all the gallery's schedulers share."""

import logging
import time
from collections import deque
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import (
    ActorDiedError,
    ActorUnschedulableError,
    RayActorError,
    RayError,
)

from cluster.fairness import SPARE
from cluster.remote.compute.actors import HostReport, PageCall, ShardActor
from cluster.remote.compute.batching import Batcher
from cluster.remote.compute.placement import as_failure_of, on_node
from cluster.remote.queue import messages
from cluster.shards.host import Assignment, NotHeld
from cluster.shards.index.paging import SCAN_AT_ONCE, scan_cost
from cluster.shards.index.processor import KEPT_SCANS
from cluster.shards.ranges.shard_map import Node, ShardMap
from scheduler.protocols import Page
from workers.errors import IrisgridError, WrongKey

#: Seconds to wait for pages, which may have to wait for a shard to load.
DEADLINE = 300
#: A host that has kept a call waiting for this many seconds is passed over, if another will do.
SLOW = 1.0
#: One that has not reported for this many seconds is shown as silent, and then restarted.
SILENT, STALLED = 3.0, 15.0
#: A restarted host has this many seconds to begin reporting.
STARTING = 60.0
#: Two calls under way keep a host busy while an answer travels.
PLACES = 2

log = logging.getLogger("irisgrid")
_OPTIONS: Any = {
    "max_restarts": -1,
    "max_task_retries": -1,
    "max_concurrency": PLACES + SPARE,
    "concurrency_groups": {"report": 1},
}
_ShardActor: Any = ray.remote(**_OPTIONS)(ShardActor)


class Unavailable(Exception):
    """This host cannot answer, but another may, or this one by a newer map."""


class RemoteHost:
    def __init__(self, location: str, epoch: str, node: Node) -> None:
        self.node, self._location = node, location
        self._name = f"{epoch}/{messages.VERSION}/{node.id}"
        self.ended: deque[str] = deque(maxlen=KEPT_SCANS)
        self.report: HostReport | None = None
        #: That of its latest report, however long ago.
        self.failure: IrisgridError | None = None
        self.pager = Batcher(self._send, self._weigh, PLACES)
        self._assignment, self._parts = Assignment(0, ()), 1
        #: The version of the last assignment that the actor is known to have.
        self._told = 0
        #: When each call that is under way was sent.
        self._sent: dict[object, float] = {}
        self._first_seen = time.monotonic()
        #: When it last sent pages, or was asked for a report that it then gave.
        self.last_heard = self._first_seen
        self._attach()

    @property
    def new(self) -> bool:
        return time.monotonic() - self._first_seen < STARTING

    @property
    def slow(self) -> bool:
        waiting = [*self._sent.values(), *([] if self._asked.done() else [self._asked_at])]
        return min(waiting, default=time.monotonic()) < time.monotonic() - SLOW

    @property
    def lacks_key(self) -> bool:
        return isinstance(self.failure, WrongKey)

    def follow(self, shard_map: ShardMap) -> None:
        self._assignment = Assignment(shard_map.version, shard_map.held_by(self.node))
        self._parts = shard_map.parts

    def collect_report(self) -> None:
        """The one that was asked for last time. An actor that has stalled is restarted."""
        if self._asked.done():
            try:
                self.report = report = self._asked.result()
                self._told, self._patience = report.version, STALLED
                self.last_heard = max(self.last_heard, self._asked_at)
                self._note(report.failure)
            except (ActorDiedError, ActorUnschedulableError):
                self._attach()
            except RayError:
                self.report = None
            return
        waited = time.monotonic() - self._asked_at
        self.report = self.report if waited < SILENT else None
        if waited > self._patience:
            log.warning("restarting a stalled shard", extra={"node": self.node.address})
            ray.kill(self._actor, no_restart=False)
            self._ask(STARTING)

    def ask_for_report(self) -> None:
        if self._asked.done():
            self._ask(self._patience)

    def close(self) -> None:
        self.pager.pool.close()

    def stop(self) -> None:
        """End the actor too, for all schedulers."""
        self.close()
        ray.kill(self._actor)

    def _note(self, failure: IrisgridError | None) -> None:
        if failure and str(failure) != str(self.failure):
            facts = {"node": self.node.address, "reason": str(failure)}
            log.error("a node cannot read the gallery", extra=facts)
        self.failure = failure

    def _attach(self) -> None:
        shared = {"name": self._name, "get_if_exists": True, "lifetime": "detached"}
        options = _ShardActor.options(**shared, num_cpus=0, scheduling_strategy=on_node(self.node))
        self._actor, self.report = options.remote(self._location), None
        self._ask(STARTING)

    def _ask(self, patience: float) -> None:
        call = self._actor.report.options(concurrency_group="report").remote(self._assignment)
        self._asked, self._asked_at, self._patience = call.future(), time.monotonic(), patience

    def _weigh(self, call: PageCall) -> float:
        query = call.request.query
        return query.newest * scan_cost(query) / self._parts / SCAN_AT_ONCE

    def _send(self, calls: list[PageCall]) -> list[Page]:
        ended = []
        with suppress(IndexError):
            while True:
                ended.append(self.ended.popleft())
        news = self._assignment if self._told < self._assignment.version else None
        self._sent[ticket := object()] = time.monotonic()
        try:
            with as_failure_of(f"the shards on {self.node.address}"):
                try:
                    pages = ray.get(self._actor.pages.remote(news, calls, ended), timeout=DEADLINE)
                except (NotHeld, WrongKey, RayActorError, ActorUnschedulableError):
                    self._told = 0
                    raise Unavailable from None
            self.last_heard = time.monotonic()
            return list(pages)
        finally:
            del self._sent[ticket]


def stop_hosts(epoch: str) -> None:
    for name in ray.util.list_named_actors():
        if name.startswith(f"{epoch}/"):
            with suppress(ValueError):
                ray.kill(ray.get_actor(name))
