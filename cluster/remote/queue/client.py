"""A client of a running cluster: requests go onto the queue, and answers come back in Redis."""

import time
from typing import Any, cast

import redis

from cluster.remote.queue import entries, messages, roster
from cluster.remote.queue.connection import as_cluster_errors, connect
from cluster.requests import Answer, Describe, Request
from workers.errors import ClusterError, TimedOut

#: How long a request waits for Redis or a scheduler to come back, in seconds.
PATIENCE = 30


class QueueClient:
    """`timeout` is how long to wait for an answer. A search not begun by then is dropped."""

    def __init__(self, url: str, timeout: float) -> None:
        self.redis, self._timeout = connect(url), timeout
        with as_cluster_errors():
            if not roster.alive(self.redis):
                raise ClusterError("no cluster is reading this queue; `irisgrid serve` starts one")

    def run(self, request: Request[Answer]) -> Answer:
        """A request or an answer that a broken connection swallowed is asked for again."""
        entry, trouble = None, "no scheduler is running"
        began = served = time.monotonic()
        while (left := began + self._timeout - time.monotonic()) > 0:
            try:
                entry = entry or self.submit(request, left)
                # A timeout that rounds to zero would wait for ever.
                wait = max(0.01, min(1, left))
                if reply := self.redis.blpop([entries.answer_key(request.id)], wait):
                    return messages.decode_answer(request, cast(bytes, reply[1]))
                if not any(entries.look_up(self.redis, entry, request.id)):
                    entry = None
                if roster.alive(self.redis):
                    served = time.monotonic()
            except redis.RedisError as error:
                trouble = str(error)
                time.sleep(0.2)
            if time.monotonic() - served > PATIENCE:
                raise ClusterError(f"the cluster has stopped ({trouble}){_FATE}")
        raise TimedOut(f"no answer came within {self._timeout:g} s{_FATE}")

    def submit(self, request: Request[Any], deadline: float) -> bytes:
        """Once this returns, the request is accepted."""
        message, exempt = messages.encode_request(request), isinstance(request, Describe)
        return entries.submit(self.redis, request.id, message, deadline, exempt)

    def reshard(self, count: int) -> None:
        """Return once every scheduler searches the new shards."""
        deadline = time.monotonic() + self._timeout
        with as_cluster_errors():
            roster.want_shards(self.redis, count)
            while {counts[0] for counts in roster.alive(self.redis).values()} != {count}:
                if time.monotonic() > deadline:
                    raise TimedOut(
                        "the new shards are still loading; `status` shows when they serve"
                    )
                time.sleep(0.2)

    def close(self) -> None:
        self.redis.close()


_FATE = "; an accepted enrolment or deletion waits in the queue, and is still carried out"
