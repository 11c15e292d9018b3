"""Searches that are submitted now and collected later, and the keys that make repeats harmless."""

import json
from typing import Any

from cluster.defaults import DEFAULT_TIMEOUT
from cluster.registry.identifying import Identify
from cluster.remote.queue.client import QueueClient
from cluster.remote.queue.connection import as_cluster_errors
from cluster.remote.queue.lanes import ANSWER_LIFETIME
from workers.errors import Busy, InvalidRequest

#: How long a key is remembered, in seconds.
KEY_LIFETIME = 24 * 3600


class Jobs:
    """A job's ticket is its request's id."""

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
        lifetime = int(DEFAULT_TIMEOUT) + ANSWER_LIFETIME
        with as_cluster_errors():
            # The notes go first, so that no job runs which its owner cannot see or cancel.
            self._redis.set(_key(request.id), json.dumps(notes), lifetime)
            try:
                self._client.submit(request, request.id, DEFAULT_TIMEOUT)
            except Busy:
                self._redis.delete(_key(request.id))
                raise

    def look_up(self, job: str) -> tuple[dict[str, Any], bytes | None] | None:
        """The notes, and the answer once there is one. None if the job is unknown or expired."""
        with as_cluster_errors():
            if not (notes := self._redis.get(_key(job))):
                return None
            waiting, answer = self._client.lanes.look_up(job)
        return (json.loads(notes), answer) if waiting or answer else None

    def cancel(self, job: str) -> None:
        """A job that has ended keeps its answer."""
        with as_cluster_errors():
            self._client.cancel(job, ANSWER_LIFETIME)


def _key(job: str) -> str:
    return f"irisgrid:job:{job}"
