"""What runs on Ray's workers: thin shells round a host of shards and the oracle."""

import socket
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import NamedTuple

import redis

from cluster.remote.queue import messages
from cluster.remote.queue.connection import connect
from cluster.search.confirm import OracleQuestion, confirm
from cluster.shards.host import Assignment, Host, LoadedShard
from cluster.shards.index import PageRequest
from cluster.shards.index.warming import load_kernels
from cluster.store import Store
from scheduler.protocols import Page
from workers.cores import core_count
from workers.errors import IrisgridError, WrongKey

#: Questions that are put together, and fail together.
OracleCall = Sequence[OracleQuestion]


class PageCall(NamedTuple):
    spans: tuple[range, ...]
    request: PageRequest


class HostReport(NamedTuple):
    #: Of the latest map that the host has been told of.
    version: int
    shards: Sequence[LoadedShard]
    #: Why the host cannot load its shards or keep them up to date, while that is so.
    failure: IrisgridError | None


class ShardActor:
    """One node's. Each call says what to catch up to and where to resume, so it may start empty."""

    def __init__(self, location: str) -> None:
        self._location, self._threads = location, ThreadPoolExecutor(core_count(), "scan")
        self._opening, self._host = threading.Lock(), list[Host]()
        self._assignment, self._news = Assignment(0, ()), threading.Event()
        self._failure: IrisgridError | None = None
        threading.Thread(target=self._follow, daemon=True).start()

    def pages(self, news: Assignment | None, calls: list[PageCall], ended: list[str]) -> list[Page]:
        host = self._opened()
        host.assign(news or self._assignment)
        for query in ended:
            host.forget(query)
        alike = groupby(calls, key=lambda call: call.spans)
        return [
            page for spans, some in alike for page in host.pages(spans, [c.request for c in some])
        ]

    def report(self, assignment: Assignment) -> HostReport:
        """It waits for nothing, so a host that does not report has stalled."""
        if assignment.version > self._assignment.version:
            self._assignment = assignment
            self._news.set()
        loaded = self._host[0].loaded() if self._host else ()
        return HostReport(self._assignment.version, loaded, self._failure)

    def _opened(self) -> Host:
        """Opened late, as an actor whose start fails is never started again."""
        with self._opening:
            if not self._host:
                self._host.append(Host(_store(self._location), self._threads))
            return self._host[0]

    def _follow(self) -> None:
        """Load what is assigned, and let deleted records leave memory without a search."""
        load_kernels()
        while True:
            self._news.clear()
            try:
                self._opened().assign(self._assignment)
                self._opened().keep_up()
                self._failure = None
            except IrisgridError as error:
                self._failure = error.with_traceback(None)
            self._news.wait(1)


@dataclass(frozen=True)
class OracleAddresses:
    """Where an oracle task finds strips, and where its verdicts go."""

    location: str
    redis_url: str
    channel: str


def oracle_task(route: OracleAddresses, ticket: str, calls: list[OracleCall]) -> None:
    """Verdicts are published, not stored: they need a deadline and a retry, and no disk."""
    store = _store(route.location)
    message = messages.encode_verdicts((ticket, [_verdict(store, call) for call in calls]))
    encrypted = store.cipher.encrypt_message(message, route.channel.encode())
    _redis(route.redis_url).publish(route.channel, encrypted)


def _verdict(store: Store, call: OracleCall) -> messages.CallReply:
    try:
        return [list(verdicts.items()) for verdicts in confirm(store, call)]
    except IrisgridError as error:
        return messages.encode_error(error)


@cache
def _store(location: str) -> Store:
    try:
        return Store(location)
    except WrongKey as error:
        raise WrongKey(f"on the node {socket.gethostname()}, {error}") from None


@cache
def _redis(url: str) -> redis.Redis:
    return connect(url)
