"""Connections to Redis."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import redis

from workers.errors import ClusterError, InvalidRequest

#: Blocking reads must be shorter than this, in seconds.
SOCKET_TIMEOUT = 30


def connect(url: str) -> redis.Redis:
    """A client that never retries by itself: a repeated write could double a message."""
    try:
        return redis.from_url(url, socket_timeout=SOCKET_TIMEOUT, max_connections=4096)
    except ValueError as error:
        raise InvalidRequest(f"the queue's URL is wrong: {error}") from None


@contextmanager
def as_cluster_errors() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        raise ClusterError(f"cannot use the queue: {error}") from None


def without_password(url: str) -> str:
    """The URL as it may be shown."""
    return re.sub(r"(?<=[?&]password=)[^&]*", "***", re.sub(r"(//[^:/@]*:).*@", r"\1***@", url))
