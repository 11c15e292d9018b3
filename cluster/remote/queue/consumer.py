"""A scheduler's end of the queue: it takes requests, watches over them, and answers them."""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

import redis

from cluster.control import RequestControl
from cluster.remote.metrics import Metrics
from cluster.remote.queue import lanes, messages
from cluster.remote.queue.connection import subscribed
from cluster.remote.queue.lanes import LEASE, WRITES, Delivery, Lanes
from cluster.request import Backend, Request
from workers.errors import (
    Cancelled,
    ClusterError,
    DamagedGallery,
    GalleryError,
    InvalidRequest,
    IrisgridError,
    TimedOut,
    WrongKey,
)

#: Searches under way at once, which callers share equally. Their calls to Ray are batched.
CONCURRENCY = 32
#: A newcomer gets its share at once, while others still hold more than theirs, up to this total.
MOST_IN_HAND = 96
#: A request that has failed, or outlived its scheduler, this often is a dead letter.
DELIVERIES = 10
#: Seconds between tries while the store is out of service. Such tries do not count.
OUTAGE_PAUSE = 1
#: Seconds that searches get to finish once the scheduler is told to stop.
GRACE = 10
#: Seconds between renewals of the leases, and for which an uncollected picture of an iris is kept.
RENEWAL, IRIS_LIFETIME = 0.5, 4

log = logging.getLogger("irisgrid")


class HandedBack(Exception):
    """This scheduler is to stop work on a request, and leave it for another."""


@dataclass
class Task:
    delivery: Delivery
    deadline: float
    control: RequestControl = field(default_factory=RequestControl)
    request: Request[object] | None = None


@dataclass(frozen=True)
class Attempt:
    name: str
    #: None if the request is to be tried again, after `pause` seconds.
    answer: bytes | None
    reason: str | None = None
    pause: float = 0
    #: Whether the attempt does not count, as the request itself was not at fault.
    forgiven: bool = False


class Consumer:
    def __init__(self, queue: Lanes, name: str, backend: Backend, metrics: Metrics) -> None:
        self._lanes, self._name, self._backend, self._metrics = queue, name, backend, metrics
        self._in_hand: dict[str, Task] = {}
        self._wake = threading.Event()
        # Held while leases change, so that a renewal never undoes the giving back of a request.
        self._leases = threading.Lock()
        self._next_renewal, self._give_up_at = 0.0, math.inf

    def run(self, stop: threading.Event) -> None:
        """Answer requests until `stop` is set. Then finish those in hand, or give them back."""
        with (
            subscribed(self._lanes.redis, self._lanes.arrivals, lambda _: self._wake.set()),
            ThreadPoolExecutor(MOST_IN_HAND + 1, "request") as pool,
        ):
            while self._in_hand or not stop.is_set():
                self._wake.clear()
                if stop.is_set():
                    self._give_up_at = min(self._give_up_at, time.monotonic() + GRACE)
                try:
                    self._watch()
                    for tasks in () if stop.is_set() else self._take():
                        pool.submit(self._work_through, tasks)
                except redis.RedisError as error:
                    log.warning("cannot read the queue", extra={"reason": str(error)})
                    time.sleep(0.5)
                self._wake.wait(0.2)

    def _watch(self) -> None:
        """Stop what is overdue, cancelled or taken over, and renew the leases of the rest."""
        now = time.monotonic()
        for task in list(self._in_hand.values()):
            if now > task.deadline:
                task.control.stop(TimedOut("the request's deadline passed during the search"))
            if now > self._give_up_at:
                task.control.stop(HandedBack())
        if now >= self._next_renewal:
            self._next_renewal = now + RENEWAL
            with self._leases:
                for ticket in self._lanes.postpone(self._name, self._in_hand, LEASE):
                    self._in_hand[ticket].control.stop(HandedBack())

    def _take(self) -> list[list[Task]]:
        """What each thread is to do: one search, or some writes in their order."""
        with self._leases:
            held = Counter(task.delivery.lane for task in self._in_hand.values())
            room = MOST_IN_HAND - held.total() + held[WRITES]
            tasks = [
                Task(delivery, time.monotonic() + delivery.seconds_left)
                for delivery in self._lanes.take(self._name, held, CONCURRENCY, room)
                if delivery.ticket not in self._in_hand
            ]
            self._in_hand |= {task.delivery.ticket: task for task in tasks}
        writes = [task for task in tasks if task.delivery.lane == WRITES]
        others = [[task] for task in tasks if task.delivery.lane != WRITES]
        return [writes, *others] if writes else others

    def _work_through(self, tasks: Sequence[Task]) -> None:
        """If one must be tried again, those behind it wait too."""
        outcome, left = Attempt("retry", None, pause=OUTAGE_PAUSE), list(tasks)
        try:
            while left and (outcome := self._answer(left[0])).answer:
                with self._leases:
                    del self._in_hand[left.pop(0).delivery.ticket]
        finally:
            with self._leases, suppress(redis.RedisError):
                tickets = [self._in_hand.pop(task.delivery.ticket).delivery.ticket for task in left]
                if tickets:
                    self._lanes.postpone(self._name, tickets, outcome.pause, outcome.forgiven)
            self._wake.set()

    def _answer(self, task: Task) -> Attempt:
        began, outcome = time.monotonic(), self._attempt(task)
        request, ticket = task.request, task.delivery.ticket
        name, kind = (request.id, request.kind()) if request else (ticket, "unknown")
        if outcome.answer:
            lifetime = IRIS_LIFETIME if request and request.shows_irises else lanes.ANSWER_LIFETIME
            letter = (name, outcome.reason or "") if outcome.name == "dead_letter" else ("", "")
            try:
                self._lanes.finish(ticket, outcome.answer, lifetime, letter)
            except redis.RedisError as error:
                outcome = Attempt("retry", None, f"the answer was lost: {error}", forgiven=True)
        seconds = time.monotonic() - began
        self._metrics.count(kind, outcome.name, seconds)
        facts = {"request": name, "kind": kind, "outcome": outcome.name, "reason": outcome.reason}
        level = logging.WARNING if outcome.name in ("retry", "dead_letter") else logging.DEBUG
        log.log(level, "request", extra={**facts, "seconds": round(seconds, 4)})
        return outcome

    def _attempt(self, task: Task) -> Attempt:
        attempt = task.delivery.attempt
        try:
            message = self._lanes.decrypt(task.delivery.ticket, task.delivery.message)
            lanes.check_size(message)
            task.request = request = messages.decode_request(message)
            if attempt > DELIVERIES:
                raise ClusterError(f"it was not finished in {DELIVERIES} deliveries")
        except Exception as error:
            return _failure("dead_letter", error)
        try:
            if not request.is_write and time.monotonic() > task.deadline:
                raise TimedOut("the request's deadline passed in the queue")
            answer = self._backend.run(request, task.control)
            return Attempt("answered", messages.encode_answer(request, answer))
        except HandedBack:
            return Attempt("handed_back", None, forgiven=True)
        except (InvalidRequest, TimedOut, Cancelled) as error:
            return _failure("refused", error)
        except Exception as error:
            hopeless = isinstance(error, DamagedGallery)
            # A write that scans needs the shards too, and waits for them as it does for the store.
            scans = request.is_write and not request.keeps_order
            needed = (GalleryError, ClusterError) if scans else GalleryError
            if isinstance(error, needed) and not hopeless:
                # A key does not come back by itself, as a store does. Only a write must wait.
                if request.is_urgent or (isinstance(error, WrongKey) and not request.is_write):
                    return _failure("refused", error)
                return Attempt("retry", None, str(error), OUTAGE_PAUSE, forgiven=True)
            failure = _failure("dead_letter", error)
            if hopeless or attempt >= DELIVERIES:
                return failure
            return Attempt("retry", None, failure.reason, min(LEASE, 0.25 * 2**attempt))


def _failure(outcome: str, error: Exception) -> Attempt:
    if not isinstance(error, IrisgridError):
        log.error("a request failed", exc_info=error)
        error = ClusterError(f"the cluster failed: {error!r:.200}")
    return Attempt(outcome, messages.encode_error(error), str(error))
