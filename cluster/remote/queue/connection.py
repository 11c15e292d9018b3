"""Connections to Redis."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import redis

from cluster.addresses import is_loopback, secret
from workers.errors import Busy, ClusterError, InvalidRequest

#: Blocking reads must be shorter than this, in seconds.
SOCKET_TIMEOUT = 10
PASSWORD = "IRISGRID_REDIS_PASSWORD"
FULL = "busy: Redis's memory is full; try again shortly"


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
    except redis.OutOfMemoryError:
        raise Busy(FULL) from None
    except redis.RedisError as error:
        raise ClusterError(f"cannot use the queue: {error}") from None


@contextmanager
def subscribed(
    client: redis.Redis, channel: str, on_message: Callable[[bytes], None]
) -> Iterator[None]:
    """Pass on the channel's messages, from a thread. Some may be missed while Redis is away."""
    subscription: Any = client.pubsub(ignore_subscribe_messages=True)
    subscription.subscribe(**{channel: lambda message: on_message(message["data"])})
    # After an error, the next read connects and subscribes again.
    listener = subscription.run_in_thread(
        sleep_time=0.2, daemon=True, exception_handler=lambda *_: time.sleep(0.2)
    )
    try:
        yield
    finally:
        listener.stop()
        listener.join()
