"""What runs on Ray's workers: thin shells round a shard and the oracle."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import redis

from cluster.judge import Trial, judge
from cluster.remote import messages
from cluster.remote.connection import connect
from cluster.shard import PageRequest, Shard
from cluster.store.database import Database
from cluster.store.reads import current_state
from scheduler.protocols import Page
from scheduler.results import Match
from workers.errors import IrisgridError

OracleCall = tuple[Trial, Sequence[int]]


class ShardActor:
    """It loads before it answers, and a request says where it resumes, so Ray may restart it."""

    def __init__(self, directory: Path, index: int, count: int) -> None:
        database = Database(directory)
        state = current_state(database)
        self._shard = Shard(database, index, count)
        self._shard.catch_up(state.epoch, state.newest)

    def pages(self, requests: list[PageRequest], ended: list[str]) -> list[Page]:
        for query in ended:
            self._shard.forget(query)
        return [self._shard.page(request) for request in requests]


@dataclass(frozen=True)
class Route:
    """Where an oracle task finds strips, and where its verdicts go."""

    directory: Path
    redis_url: str
    channel: str


def oracle_task(route: Route, ticket: str, calls: list[OracleCall]) -> None:
    """Verdicts are published, not stored: they need a deadline and a retry, and no disk."""
    database, client = _connections(route)
    verdicts = [_verdict(database, call) for call in calls]
    client.publish(route.channel, messages.encode_verdicts((ticket, verdicts)))


def _verdict(database: Database, call: OracleCall) -> list[tuple[int, Match]] | str:
    try:
        return list(judge(database, *call).items())
    except IrisgridError as error:
        return str(error)


@cache
def _connections(route: Route) -> tuple[Database, redis.Redis]:
    return Database(route.directory), connect(route.redis_url)
