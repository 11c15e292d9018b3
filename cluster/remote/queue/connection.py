"""Connections to Redis."""

from collections.abc import Iterator
from contextlib import contextmanager

import redis

from cluster.addresses import is_loopback, secret
from workers.errors import ClusterError, InvalidRequest

#: Blocking reads must be shorter than this, in seconds.
SOCKET_TIMEOUT = 10
PASSWORD = "IRISGRID_REDIS_PASSWORD"


def connect(url: str) -> redis.Redis:
    """A client that never retries by itself: a repeated write could double a message."""
    try:
        client = redis.from_url(
            url,
            password=None if url.startswith("unix://") else secret(PASSWORD),
            socket_timeout=SOCKET_TIMEOUT,
            max_connections=4096,
        )
    except ValueError:
        raise InvalidRequest("the queue's URL is malformed") from None
    settings = client.get_connection_kwargs()
    if not is_loopback(settings.get("host", "localhost")) and not settings.get("password"):
        raise InvalidRequest(f"a Redis beyond loopback needs a password: set {PASSWORD}[_FILE]")
    return client


@contextmanager
def as_cluster_errors() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        raise ClusterError(f"cannot use the queue: {error}") from None
