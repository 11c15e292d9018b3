"""Searches that are submitted now and collected later, and the keys that make repeats harmless."""

import json
from typing import Any

from cluster.remote.queue import entries, messages
from cluster.remote.queue.client import QueueClient
from cluster.remote.queue.connection import as_cluster_errors
from cluster.requests import Identify
from scheduler.options import DEFAULT_TIMEOUT
from scheduler.results import Found
from workers.errors import InvalidRequest

#: How long a key is remembered, in seconds.
KEY_LIFETIME = 24 * 3600


class Jobs:
    def __init__(self, client: QueueClient) -> None:
        self._client, self._redis = client, client.redis

    def reserve(self, key: str, request: str) -> None:
        """Tie a key to one request."""
        with as_cluster_errors():
            held = self._redis.set(f"irisgrid:key:{key}", request, KEY_LIFETIME, nx=True, get=True)
        if held not in (None, request.encode()):
            raise InvalidRequest("this Idempotency-Key was used for a different request")

    def submit(self, request: Identify, notes: dict[str, Any]) -> None:
        """Queue the search, unless it is a job already."""
        if self.look_up(request.id) is None:
            with as_cluster_errors():
                entry = self._client.submit(request, DEFAULT_TIMEOUT).decode()
                lifetime = int(DEFAULT_TIMEOUT) + entries.ANSWER_LIFETIME
                self._redis.set(_key(request.id), json.dumps([entry, notes]), lifetime)

    def look_up(self, job: str) -> tuple[dict[str, Any], bytes | None] | None:
        """The notes, and the answer once there is one. None if the job is unknown or expired."""
        with as_cluster_errors():
            if not (saved := self._redis.get(_key(job))):
                return None
            entry, notes = json.loads(saved)
            waiting, answer = entries.look_up(self._redis, entry, job)
        return (notes, answer) if waiting or answer else None

    @staticmethod
    def read(answer: bytes) -> Found:
        """What was found, or else raise the job's error."""
        return messages.decode_found(answer)


def _key(job: str) -> str:
    return f"irisgrid:job:{job}"
