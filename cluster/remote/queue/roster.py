"""Which schedulers are alive, and into how many shards they are to divide the gallery."""

import json
from collections.abc import Sequence
from typing import Any

import redis

from cluster.remote.queue import entries
from cluster.store.schema import BUCKETS
from workers.errors import InvalidRequest

SCHEDULERS = "irisgrid:schedulers"
SHARDS = "irisgrid:shards"
#: A scheduler that has not reported for this many seconds is gone.
SILENCE = 10


def report(client: redis.Redis, name: str, counts: Sequence[int]) -> None:
    """`counts` are those of the divisions that the scheduler needs, the one it searches first."""
    client.hset(SCHEDULERS, name, json.dumps([entries.now(client), counts]))


def leave(client: redis.Redis, name: str) -> None:
    client.hdel(SCHEDULERS, name)


def alive(client: redis.Redis) -> dict[str, list[int]]:
    reports: Any = client.hgetall(SCHEDULERS)
    since, read = entries.now(client) - SILENCE, {n: json.loads(r) for n, r in reports.items()}
    return {name.decode(): counts for name, (time, counts) in read.items() if time > since}


def tidy(client: redis.Redis) -> None:
    """Forget the schedulers that are gone, once others have taken over their requests."""
    living = alive(client)
    for consumer in client.xinfo_consumers(entries.REQUESTS, entries.GROUP):
        # Deleting a consumer drops its pending entries, so the check and the deletion are one step.
        if (name := consumer["name"].decode()) not in living and consumer["idle"] > 1000 * SILENCE:
            client.eval(_FORGET, 2, entries.REQUESTS, SCHEDULERS, entries.GROUP, name)


_FORGET = """
if #redis.call('XPENDING', KEYS[1], ARGV[1], '-', '+', 1, ARGV[2]) == 0 then
  redis.call('XGROUP', 'DELCONSUMER', KEYS[1], ARGV[1], ARGV[2])
  redis.call('HDEL', KEYS[2], ARGV[2])
end
"""


def want_shards(client: redis.Redis, count: int) -> None:
    if not 0 < count <= BUCKETS:
        raise InvalidRequest(f"the number of shards must be from 1 to {BUCKETS}")
    client.set(SHARDS, count)


def wanted_shards(client: redis.Redis, default: int) -> int:
    """The first scheduler's default holds for all."""
    return int(client.get(SHARDS) or client.set(SHARDS, default, nx=True, get=True) or default)
