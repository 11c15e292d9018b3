"""A scheduler's end of the request queue: a Redis stream, read in a consumer group."""

import logging
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

import redis

from cluster.remote import messages
from cluster.requests import Backend
from workers.errors import ClusterError, IrisgridError

#: Requests under way at once. Their calls to Ray are batched.
CONCURRENCY = 32
#: A request that its scheduler has not touched for this many seconds is taken over.
ABANDONED = 6
#: An answer that no one collects is dropped after this many seconds.
ANSWER_LIFETIME = 3600

log = logging.getLogger("irisgrid")
Entry = tuple[bytes, dict[bytes, bytes]]


def claim_queue(client: redis.Redis, epoch: str) -> None:
    """Make this Redis database the queue of one gallery."""
    if client.set(messages.GALLERY, epoch, nx=True, get=True) not in (None, epoch.encode()):
        raise ClusterError(
            "this Redis database is the queue of another gallery: use another database number, "
            "or delete its irisgrid:* keys"
        )
    try:
        client.xgroup_create(messages.REQUESTS, messages.GROUP, id="0", mkstream=True)
    except redis.ResponseError as error:
        if "BUSYGROUP" not in str(error):
            raise


class Consumer:
    """An entry leaves the stream only together with its answer, so a crash loses none."""

    def __init__(self, client: redis.Redis, backend: Backend) -> None:
        self._redis, self._backend = client, backend
        self._reader = (messages.GROUP, uuid.uuid4().hex)
        self._active: set[bytes] = set()
        self._changed = threading.Condition()
        self._next_sweep = 0.0

    def run(self, stop: threading.Event) -> None:
        """Answer requests until `stop` is set, then finish those under way."""
        with ThreadPoolExecutor(CONCURRENCY, "request") as pool:
            while not stop.is_set():
                with self._changed:
                    self._changed.wait_for(lambda: len(self._active) < CONCURRENCY, timeout=0.2)
                    active = list(self._active)
                for entry in self._sweep(active) or self._read(CONCURRENCY - len(active)):
                    self._active.add(entry[0])
                    pool.submit(self._handle, entry)

    def _read(self, count: int) -> list[Entry]:
        streams = count and self._redis.xreadgroup(
            *self._reader, {messages.REQUESTS: ">"}, count=count, block=200
        )
        return list(cast(Any, streams)[0][1]) if streams else []

    def _sweep(self, active: list[bytes]) -> list[Entry]:
        """Once a second, mark our own requests as alive, and take over abandoned ones."""
        if time.monotonic() < self._next_sweep:
            return []
        self._next_sweep = time.monotonic() + 1
        if active:
            self._redis.xclaim(messages.REQUESTS, *self._reader, 0, [*active], justid=True)
        if not (room := CONCURRENCY - len(active)):
            return []
        claimed = self._redis.xautoclaim(
            messages.REQUESTS, *self._reader, 1000 * ABANDONED, count=room
        )
        return cast(list[Entry], claimed[1])

    def _handle(self, entry: Entry) -> None:
        number, fields = entry
        key = messages.answer_key(fields.get(b"id", b"").decode(errors="replace"))
        try:
            with self._redis.pipeline() as atomically:
                atomically.rpush(key, self._answer(fields.get(b"message", b"")))
                atomically.expire(key, ANSWER_LIFETIME)
                atomically.xack(messages.REQUESTS, messages.GROUP, number)
                atomically.xdel(messages.REQUESTS, number)
                atomically.execute()
        except redis.RedisError as error:
            log.warning("an answer was lost, and its request will run again: %s", error)
        finally:
            with self._changed:
                self._active.discard(number)
                self._changed.notify()

    def _answer(self, message: bytes) -> bytes:
        try:
            request = messages.decode_request(message)
            return messages.encode_answer(request, self._backend.run(request))
        except IrisgridError as error:
            return messages.encode_error(error)
        except Exception as error:
            log.exception("a request failed")
            return messages.encode_error(ClusterError(f"the cluster failed: {error!r:.200}"))
