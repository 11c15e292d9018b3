"""A scheduler's end of the request queue: a Redis stream, read in a consumer group."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

import redis

from cluster.remote.metrics import Metrics
from cluster.remote.queue import entries, messages
from cluster.remote.queue.entries import GROUP, REQUESTS
from cluster.requests import Backend, Delete, Enrol, Request
from workers.errors import ClusterError, InvalidRequest, IrisgridError, TimedOut

#: Requests under way at once. Their calls to Ray are batched.
CONCURRENCY = 32
#: A request that its scheduler has not touched for this many seconds is taken over.
ABANDONED = 5
#: A request that has failed, or outlived its scheduler, this often is a dead letter.
DELIVERIES = 10

log = logging.getLogger("irisgrid")


class Job(NamedTuple):
    entry: bytes
    fields: dict[bytes, bytes]
    delivery: int

    @property
    def request(self) -> str:
        return self.fields.get(b"id", b"")[:1024].decode(errors="replace")


class Consumer:
    def __init__(self, client: redis.Redis, name: str, backend: Backend, metrics: Metrics) -> None:
        self._redis, self._name, self._backend, self._metrics = client, name, backend, metrics
        self._active: set[bytes] = set()
        self._changed = threading.Condition()
        self._next_sweep = self._clock_offset = 0.0

    def run(self, stop: threading.Event) -> None:
        """Answer requests until `stop` is set, then finish those under way."""
        with ThreadPoolExecutor(CONCURRENCY, "request") as pool:
            while self._active or not stop.is_set():
                room = 0 if stop.is_set() else CONCURRENCY
                with self._changed:
                    self._changed.wait_for(lambda: len(self._active) < room, 0.2)  # noqa: B023
                    active = list(self._active)
                try:
                    jobs = self._sweep(active, room) or self._read(room - len(active))
                except redis.RedisError as error:
                    log.warning("cannot read the queue", extra={"reason": str(error)})
                    time.sleep(0.5)
                    continue
                for job in jobs:
                    if job.entry not in self._active:
                        self._active.add(job.entry)
                        pool.submit(self._handle, job)

    def _read(self, count: int) -> list[Job]:
        streams: Any = count > 0 and self._redis.xreadgroup(
            GROUP, self._name, {REQUESTS: ">"}, count=count, block=200
        )
        return [Job(entry, fields, 1) for entry, fields in streams[0][1]] if streams else []

    def _sweep(self, active: list[bytes], room: int) -> list[Job]:
        """Twice a second, mark our own requests as alive, and take over abandoned ones."""
        if time.monotonic() < self._next_sweep:
            return []
        self._clock_offset = entries.now(self._redis) - time.monotonic()
        self._next_sweep = time.monotonic() + 0.5
        if active:
            self._redis.xclaim(REQUESTS, GROUP, self._name, 0, [*active], justid=True)
        if not room or len(active) > room:
            return []
        idle = 1000 * ABANDONED
        stale: Any = self._redis.xpending_range(REQUESTS, GROUP, "-", "+", room, idle=idle)
        counts = {entry["message_id"]: entry["times_delivered"] for entry in stale}
        claimed: Any = counts and self._redis.xclaim(REQUESTS, GROUP, self._name, idle, [*counts])
        return [Job(entry, fields, counts[entry] + 1) for entry, fields in claimed]

    def _handle(self, job: Job) -> None:
        began, retry = time.monotonic(), False
        kind, outcome, answer, reason = self._attempt(job)
        try:
            if answer:
                failure = reason if outcome == "dead_letter" else None
                entries.finish(self._redis, job.entry, job.request, answer, failure)
            retry = not answer
        except redis.RedisError as error:
            outcome, reason = "retry", f"the answer was lost: {error}"
        finally:
            with self._changed:
                self._active.discard(job.entry)
                self._changed.notify()
        if retry:
            self._back_off(job)
        seconds = time.monotonic() - began
        self._metrics.count(kind, outcome, seconds)
        facts = {"request": job.request, "kind": kind, "outcome": outcome, "reason": reason}
        level = logging.WARNING if outcome in ("retry", "dead_letter") else logging.DEBUG
        log.log(level, "request", extra={**facts, "seconds": round(seconds, 4)})

    def _attempt(self, job: Job) -> tuple[str, str, bytes | None, str | None]:
        """The request's kind, the outcome, the answer unless it is to be tried again, and why."""
        try:
            if job.delivery > DELIVERIES:
                raise ClusterError(f"it was not finished in {DELIVERIES} deliveries")
            entries.check_size(message := job.fields.get(b"message", b""))
            request = messages.decode_request(message)
        except Exception as error:
            return "unknown", "dead_letter", *_refusal(error)
        try:
            self._check_deadline(job, request)
            answer = messages.encode_answer(request, self._backend.run(request))
        except (InvalidRequest, TimedOut) as error:
            return request.action, "refused", *_refusal(error)
        except Exception as error:
            answer, reason = _refusal(error)
            if job.delivery < DELIVERIES:
                return request.action, "retry", None, reason
            return request.action, "dead_letter", answer, reason
        return request.action, "answered", answer, None

    def _check_deadline(self, job: Job, request: Request[Any]) -> None:
        """A write is carried out however late."""
        waited = time.monotonic() + self._clock_offset - int(job.entry.split(b"-")[0]) / 1000
        with suppress(KeyError, ValueError):
            if waited > float(job.fields[b"deadline"]) and not isinstance(request, Enrol | Delete):
                raise TimedOut(f"the request's deadline passed in the queue, after {waited:.1f} s")

    def _back_off(self, job: Job) -> None:
        """Age the entry, so that a sweep takes it up after a pause that doubles each time."""
        idle = int(1000 * max(0, ABANDONED - 0.25 * 2**job.delivery))
        with suppress(redis.RedisError):
            self._redis.xclaim(REQUESTS, GROUP, self._name, 0, [job.entry], idle=idle, justid=True)


def _refusal(error: Exception) -> tuple[bytes, str]:
    if not isinstance(error, IrisgridError):
        log.error("a request failed", exc_info=error)
        error = ClusterError(f"the cluster failed: {error!r:.200}")
    return messages.encode_error(error), str(error)
