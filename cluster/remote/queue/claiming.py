"""Making a Redis database the queue of one gallery."""

from contextlib import suppress
from typing import Any, cast

import msgpack
import redis

from cluster.registry.enrolling import Enrol
from cluster.registry.erasing import Delete
from cluster.remote.queue import lanes, messages
from cluster.remote.queue.lanes import Lanes, when_full_too
from workers.errors import ClusterError, IrisgridError

#: Names the gallery that this Redis database serves.
GALLERY = "irisgrid:gallery"
#: Where release 0.1.0 kept its requests.
OLD_STREAM = "irisgrid:requests"

_NEEDED = {"appendonly": "yes", "appendfsync": "always", "no-appendfsync-on-rewrite": "no"}


def claim(
    client: redis.Redis, epoch: str, limit: int, is_embedded: bool, wrapped_key: bytes | None = None
) -> None:
    """An embedded queue belongs to its directory, even once the gallery there has been restored."""
    require_durable(client)
    unless_taken = () if is_embedded else ("NX",)
    owner = when_full_too(client, "SET", GALLERY, epoch, *unless_taken, "GET")
    if not is_embedded and owner not in (None, epoch.encode()):
        raise ClusterError(
            "this Redis database is the queue of another gallery: use another database number, "
            "or delete its irisgrid:* keys"
        )
    when_full_too(client, "SET", lanes.LIMIT, limit)
    publish_key(client, wrapped_key)
    _adopt_old_writes(client)


def publish_key(client: redis.Redis, wrapped_key: bytes | None) -> None:
    when_full_too(client, "SET", lanes.WRAPPED_KEY, wrapped_key or b"")


def require_durable(client: redis.Redis) -> None:
    """Hosted services often forbid CONFIG, and INFO then tells part of the same."""
    settings: dict[Any, Any] = {}
    with suppress(redis.ResponseError):
        info = client.info()
        settings = {"maxmemory": info.get("maxmemory"), "policy": info.get("maxmemory_policy")}
        settings["appendonly"] = "no" if info.get("aof_enabled") == 0 else "yes"
    with suppress(redis.ResponseError):
        settings |= client.config_get(*_NEEDED)
    wrong = [
        f"{name} {value}" for name, value in _NEEDED.items() if settings.get(name, value) != value
    ]
    if settings.get("maxmemory") and settings["policy"] not in (None, "noeviction"):
        wrong.append("maxmemory-policy noeviction")
    if wrong:
        raise ClusterError(f"this Redis may lose accepted requests: set {', '.join(wrong)}")


def _adopt_old_writes(client: redis.Redis) -> None:
    """Writes that release 0.1.0 accepted, and had not carried out when it was stopped for good."""
    while entries := cast(Any, client.xrange(OLD_STREAM, count=1)):
        ((entry, fields),) = entries
        with suppress(IrisgridError, LookupError, TypeError, ValueError):
            body = msgpack.unpackb(fields[b"message"])["body"]
            body["policy"] = {"force": True, "allow_erased": True}
            body["policy"]["only_new_subjects"] = body.get("only_new", False)
            request = messages.validate({"enrol": Enrol, "delete": Delete}[body["kind"]], body)
            message = messages.encode_request(request)
            Lanes(client).submit(entry.decode(), message, request.caller, 0, True, is_urgent=True)
        client.xdel(OLD_STREAM, entry)
    client.delete(OLD_STREAM)
