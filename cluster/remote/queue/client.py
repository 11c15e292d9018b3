"""A client of a running cluster: requests go onto the queue, and answers come back in Redis."""

import math
import threading
import time
import uuid
from contextlib import suppress
from typing import Any

import redis

from cluster.control import RequestControl
from cluster.remote.queue import messages, roster
from cluster.remote.queue.connection import as_cluster_errors, connect
from cluster.remote.queue.lanes import WRAPPED_KEY, Lanes
from cluster.request import Answer, Request
from cluster.store.cipher import unwrap
from workers.errors import Cancelled, ClusterError, TimedOut

#: How long a request waits for Redis or a scheduler to come back, in seconds.
PATIENCE = 30

_STILL_DONE = "; an accepted write waits in the queue, and is still carried out"


class QueueClient:
    """`timeout` is how long to wait for an answer. A search that is not over by then is ended."""

    def __init__(self, url: str, timeout: float) -> None:
        self.redis, self._timeout = connect(url), timeout
        self._closed = threading.Event()
        with as_cluster_errors():
            if not roster.alive(self.redis):
                raise ClusterError(
                    "no cluster is reading this queue; `irisgrid serve` of this release starts one"
                )
            wrapped: Any = self.redis.get(WRAPPED_KEY)
        self.lanes = Lanes(self.redis, unwrap(wrapped, "this cluster's gallery"))

    def run(self, request: Request[Answer], control: RequestControl | None = None) -> Answer:
        ticket = uuid.uuid4().hex
        try:
            answer = self._await(request, ticket)
        except BaseException:
            # No one will read the answer, so there is no use in going on with a search.
            if not request.is_write:
                with suppress(redis.RedisError):
                    self.cancel(ticket, lifetime=1)
            raise
        return messages.decode_answer(type(request), answer)

    def submit(self, request: Request[Any], ticket: str, timeout: float) -> None:
        """Once this returns, the request is accepted."""
        message = messages.encode_request(request)
        deadline = math.inf if request.is_write else timeout
        self.lanes.submit(
            ticket, message, request.caller, deadline, request.keeps_order, request.is_urgent
        )

    def cancel(self, ticket: str, lifetime: int) -> None:
        """Answer it ourselves. Its scheduler notices within a second, and stops work on it."""
        self.lanes.finish(ticket, messages.encode_error(Cancelled("it was cancelled")), lifetime)

    def reshard(self, count: int) -> None:
        """Return once every scheduler searches the new shards."""
        deadline = time.monotonic() + self._timeout
        with as_cluster_errors():
            roster.want_shards(self.redis, count)
            while set(roster.alive(self.redis).values()) != {count}:
                if time.monotonic() > deadline:
                    raise TimedOut(
                        "the new shards are still loading; `status` shows when they serve"
                    )
                time.sleep(0.2)

    def close(self) -> None:
        """Requests that other threads are waiting for end with an error."""
        self._closed.set()
        self.redis.close()

    def _await(self, request: Request[Any], ticket: str) -> bytes:
        """A request or an answer that a broken connection swallowed is asked for again."""
        accepted, trouble = False, "no scheduler is running"
        began = served = time.monotonic()
        fate = _STILL_DONE if request.is_write else ""
        while (left := began + self._timeout - time.monotonic()) > 0:
            if self._closed.is_set():
                raise ClusterError(f"the gallery was closed before the answer came{fate}")
            try:
                if not accepted:
                    self.submit(request, ticket, left)
                if answer := self.lanes.collect(ticket, min(1, left)):
                    return answer
                accepted = any(self.lanes.look_up(ticket))
                if roster.alive(self.redis):
                    served = time.monotonic()
            except redis.RedisError as error:
                trouble = str(error)
                time.sleep(0.2)
            if time.monotonic() - served > PATIENCE:
                raise ClusterError(f"the cluster has stopped ({trouble}){fate}")
        raise TimedOut(f"no answer came within {self._timeout:g} s{fate}")
