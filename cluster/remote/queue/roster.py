"""Which schedulers are alive, what is asked of the shards, and their map."""

import json
from typing import Any

import redis

from cluster.model.buckets import BUCKETS
from cluster.remote.queue import scripts
from cluster.remote.queue.lanes import when_full_too
from cluster.shards.ranges.shard_map import Shard, ShardMap
from workers.errors import InvalidRequest

SCHEDULERS = "irisgrid:roster"
SHARDS, COPIES, MAP = "irisgrid:shards", "irisgrid:copies", "irisgrid:map"
#: A scheduler that has not reported for this many seconds is gone.
SILENCE = 10


def report(client: redis.Redis, name: str, parts: int) -> None:
    """`parts` is how many shards were asked for, once the scheduler has seen them held."""
    when_full_too(client, "HSET", SCHEDULERS, name, json.dumps([_now(client), parts]))


def leave(client: redis.Redis, name: str) -> None:
    client.hdel(SCHEDULERS, name)


def alive(client: redis.Redis) -> dict[str, int]:
    reports: Any = client.hgetall(SCHEDULERS)
    since, read = _now(client) - SILENCE, {n: json.loads(r) for n, r in reports.items()}
    return {name.decode(): parts for name, (time, parts) in read.items() if time > since}


def tidy(client: redis.Redis) -> None:
    """Forget the schedulers that are gone. One that was only slow reports again in a second."""
    listed: Any = client.hkeys(SCHEDULERS)
    if gone := {name.decode() for name in listed} - alive(client).keys():
        client.hdel(SCHEDULERS, *gone)


def want_shards(client: redis.Redis, count: int) -> None:
    if not 0 < count <= BUCKETS:
        raise InvalidRequest(f"the number of shards must be from 1 to {BUCKETS}")
    when_full_too(client, "SET", SHARDS, count)


def want_copies(client: redis.Redis, count: int) -> None:
    when_full_too(client, "SET", COPIES, count)


def wanted(client: redis.Redis, default_shards: int) -> tuple[int, int]:
    """The number of shards and of copies. The first scheduler's default holds for all."""
    held: Any = client.mget(SHARDS, COPIES)
    shards = held[0] or when_full_too(client, "SET", SHARDS, default_shards, "NX", "GET")
    return int(shards or default_shards), int(held[1] or 1)


def read_map(client: redis.Redis) -> ShardMap:
    stored: Any = client.get(MAP)
    return ShardMap.from_json(stored) if stored else ShardMap()


def change_map(
    client: redis.Redis, old: ShardMap, parts: int, shards: tuple[Shard, ...]
) -> ShardMap:
    """Return the map that then holds, which is another's if that was changed first.

    A version is the time in milliseconds, so that they go on rising if Redis loses the map.
    """
    new = ShardMap(max(old.version + 1, round(1000 * _now(client))), parts, shards)
    expected = old.to_json() if old.version else ""
    stored: Any = client.eval(scripts.REPLACE, 1, MAP, expected, new.to_json())
    return ShardMap.from_json(stored)


def _now(client: redis.Redis) -> float:
    """Redis's clock, so that no two machines' clocks are ever compared."""
    seconds, microseconds = client.time()
    return seconds + microseconds / 1e6
