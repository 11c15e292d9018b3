"""What runs on Ray's workers: thin shells round a shard and the oracle."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import ray
import redis

from cluster.index import PageRequest
from cluster.judge import Question, judge
from cluster.remote.queue import messages
from cluster.remote.queue.connection import connect
from cluster.shard import Shard
from cluster.store import Store
from scheduler.protocols import Page
from workers.errors import IrisgridError

#: Questions that are judged together, and fail together.
OracleCall = Sequence[Question]


class Report(NamedTuple):
    node: str
    templates: int
    #: None until the shard has loaded.
    newest: int | None


class ShardActor:
    """Each request says what to catch up to and where to resume, so Ray may restart it empty."""

    def __init__(self, location: str, index: int, count: int) -> None:
        self._location, self._place = location, (index, count)
        self._opening, self._opened = threading.Lock(), list[Shard]()
        threading.Thread(target=self._follow, daemon=True).start()

    def pages(self, requests: list[PageRequest], ended: list[str]) -> list[Page]:
        shard = self._shard()
        for query in ended:
            shard.forget(query)
        return shard.pages(requests)

    def report(self) -> Report:
        """It waits for nothing, so a shard that does not report has stalled."""
        node = ray.util.get_node_ip_address()  # type: ignore[no-untyped-call]
        if not (self._opened and (state := self._opened[0].follower.state)):
            return Report(node, 0, None)
        return Report(node, self._opened[0].follower.index.tally.records, state.newest)

    def _shard(self) -> Shard:
        """Opened late, as an actor whose start fails is never started again."""
        with self._opening:
            if not self._opened:
                self._opened.append(Shard(_store(self._location), *self._place))
            return self._opened[0]

    def _follow(self) -> None:
        """Keep up with the store, so that deleted records leave memory without a search."""
        while True:
            with suppress(IrisgridError):
                self._shard().follower.catch_up()
            time.sleep(1)


@dataclass(frozen=True)
class Route:
    """Where an oracle task finds strips, and where its verdicts go."""

    location: str
    redis_url: str
    channel: str


def oracle_task(route: Route, ticket: str, calls: list[OracleCall]) -> None:
    """Verdicts are published, not stored: they need a deadline and a retry, and no disk."""
    verdicts = [_verdict(route, call) for call in calls]
    _redis(route.redis_url).publish(route.channel, messages.encode_verdicts((ticket, verdicts)))


def _verdict(route: Route, call: OracleCall) -> messages.Verdict:
    try:
        return [list(verdicts.items()) for verdicts in judge(_store(route.location), call)]
    except IrisgridError as error:
        return messages.encode_error(error)


@cache
def _store(location: str) -> Store:
    return Store(location)


@cache
def _redis(url: str) -> redis.Redis:
    return connect(url)
