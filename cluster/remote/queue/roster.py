"""Which schedulers are alive, and into how many shards they are to divide the gallery."""

import json
from collections.abc import Sequence
from typing import Any

import redis

from cluster.records import BUCKETS
from cluster.remote.queue.lanes import when_full_too
from workers.errors import InvalidRequest

SCHEDULERS = "irisgrid:roster"
SHARDS = "irisgrid:shards"
#: A scheduler that has not reported for this many seconds is gone.
SILENCE = 10


def report(client: redis.Redis, name: str, counts: Sequence[int]) -> None:
    """`counts` are those of the divisions that the scheduler needs, the one it searches first."""
    when_full_too(client, "HSET", SCHEDULERS, name, json.dumps([_now(client), counts]))


def leave(client: redis.Redis, name: str) -> None:
    client.hdel(SCHEDULERS, name)


def alive(client: redis.Redis) -> dict[str, list[int]]:
    reports: Any = client.hgetall(SCHEDULERS)
    since, read = _now(client) - SILENCE, {n: json.loads(r) for n, r in reports.items()}
    return {name.decode(): counts for name, (time, counts) in read.items() if time > since}


def tidy(client: redis.Redis) -> None:
    """Forget the schedulers that are gone. One that was only slow reports again in a second."""
    listed: Any = client.hkeys(SCHEDULERS)
    if gone := {name.decode() for name in listed} - alive(client).keys():
        client.hdel(SCHEDULERS, *gone)


def want_shards(client: redis.Redis, count: int) -> None:
    if not 0 < count <= BUCKETS:
        raise InvalidRequest(f"the number of shards must be from 1 to {BUCKETS}")
    when_full_too(client, "SET", SHARDS, count)


def wanted_shards(client: redis.Redis, default: int) -> int:
    """The first scheduler's default holds for all."""
    held = client.get(SHARDS) or when_full_too(client, "SET", SHARDS, default, "NX", "GET")
    return int(held or default)


def _now(client: redis.Redis) -> float:
    """Redis's clock, so that no two machines' clocks are ever compared."""
    seconds, microseconds = client.time()
    return seconds + microseconds / 1e6
