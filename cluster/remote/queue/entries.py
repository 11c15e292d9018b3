"""The request queue in Redis: its keys, its limits, and what is done to them in one step."""

from typing import Any, cast

import redis

from workers.errors import Busy, ClusterError, InvalidRequest

REQUESTS = "irisgrid:requests"
GROUP = "schedulers"
DEAD_LETTERS = "irisgrid:dead"
#: Names the gallery that this Redis database serves.
GALLERY = "irisgrid:gallery"
LIMIT = "irisgrid:limit"

MAX_MESSAGE_BYTES = 8 * 2**20
KEPT_DEAD_LETTERS = 10_000
#: An answer that no one collects is dropped after this many seconds.
ANSWER_LIFETIME = 3600

_SUBMIT = """
local limit = tonumber(redis.call('GET', KEYS[2]))
if limit and ARGV[4] == '' and redis.call('XLEN', KEYS[1]) >= limit then return limit end
return redis.call('XADD', KEYS[1], '*', 'id', ARGV[1], 'message', ARGV[2], 'deadline', ARGV[3])
"""


def answer_key(request: str) -> str:
    return f"irisgrid:answer:{request}"


def check_size(message: bytes) -> None:
    if len(message) > MAX_MESSAGE_BYTES:
        raise InvalidRequest(
            f"the message has {len(message):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}"
        )


def claim(client: redis.Redis, epoch: str, limit: int) -> None:
    """Make this Redis database the queue of one gallery."""
    if client.set(GALLERY, epoch, nx=True, get=True) not in (None, epoch.encode()):
        raise ClusterError(
            "this Redis database is the queue of another gallery: use another database number, "
            "or delete its irisgrid:* keys"
        )
    client.set(LIMIT, limit)
    try:
        client.xgroup_create(REQUESTS, GROUP, id="0", mkstream=True)
    except redis.ResponseError as error:
        if "BUSYGROUP" not in str(error):
            raise


def submit(
    client: redis.Redis, request: str, message: bytes, deadline: float, exempt: bool
) -> bytes:
    """Add a request, unless the queue is full and it is not `exempt`. Return its entry's id."""
    check_size(message)
    arguments = (request, message, deadline, "exempt" if exempt else "")
    entry = client.eval(_SUBMIT, 2, REQUESTS, LIMIT, *arguments)
    if isinstance(entry, int):
        raise Busy(f"busy: the queue holds its limit of {entry:,} requests; try again shortly")
    return cast(bytes, entry)


def finish(
    client: redis.Redis, entry: bytes, request: str, answer: bytes, failure: str | None = None
) -> None:
    """An entry leaves the stream only together with its answer, so a crash loses none.

    A dead letter has the request's id and the reason, and not the templates.
    """
    with client.pipeline() as atomically:
        atomically.rpush(answer_key(request), answer)
        atomically.expire(answer_key(request), ANSWER_LIFETIME)
        if failure:
            letter: Any = {"id": request, "reason": failure}
            atomically.xadd(DEAD_LETTERS, letter, maxlen=KEPT_DEAD_LETTERS)
        atomically.xack(REQUESTS, GROUP, entry)
        atomically.xdel(REQUESTS, entry)
        atomically.execute()


def look_up(client: redis.Redis, entry: bytes, request: str) -> tuple[bool, bytes | None]:
    """Whether the entry still waits, and the answer, which stays for others to read."""
    with client.pipeline() as atomically:
        atomically.xrange(REQUESTS, entry, entry)
        atomically.lindex(answer_key(request), 0)
        waiting, answer = atomically.execute()
    return bool(waiting), answer


def now(client: redis.Redis) -> float:
    """Redis's clock, so that no two machines' clocks are ever compared."""
    seconds, microseconds = client.time()
    return seconds + microseconds / 1e6
