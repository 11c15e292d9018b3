"""The request queue in Redis: one lane for all writes, and one for each caller's other requests.

| Key, after `irisgrid:` | Holds |
|---|---|
| `request:TICKET` | An accepted request, until it is answered |
| `answer:TICKET` | Its answer, until that is collected or expires |
| `lane:NAME` | A lane's tickets, in order of arrival |
| `lanes` | The lanes that are not empty, with when each was last served |
| `counts` | How many reads and writes there are, in all and of each caller |

A scheduler takes a request on a lease, which it keeps renewing. When a lease runs out, the request
is due again. Writes are taken from the front of their lane alone, which keeps them in order.
A write that scans first, such as a registration, goes in its caller's lane, with no deadline.
"""

import json
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import redis

from cluster.remote.queue import scripts
from cluster.remote.queue.connection import FULL
from cluster.store.cipher import PLAIN, Cipher, DecryptionFailed
from workers.errors import Busy, InvalidRequest

WRITES = "writes"
DEAD_LETTERS = "irisgrid:dead"
LIMIT = "irisgrid:limit"
#: The gallery's key as the store keeps it, from which clients get the queue's. It may be empty.
WRAPPED_KEY = "irisgrid:wrapped-key"

MAX_MESSAGE_BYTES = 8 * 2**20
KEPT_DEAD_LETTERS = 10_000
#: An answer that no one collects is dropped after this many seconds.
ANSWER_LIFETIME = 3600
#: A request that its scheduler has not renewed for this many seconds is taken over.
LEASE = 5
WRITES_AT_ONCE = 16
#: The first byte of an encrypted message, and of one that release 0.2.0 left in the queue. A plain
#: message is a msgpack map, which begins with neither.
_ENCRYPTED, _ENCRYPTED_BY_0_2 = b"\xc2", b"\xc1"
#: Stands for no deadline: ten years, in seconds.
_LONGEST = 10 * 365 * 24 * 3600


class Delivery(NamedTuple):
    ticket: str
    lane: str
    #: As it is kept, and so perhaps encrypted.
    message: bytes
    #: How often it has been taken, not counting attempts that were forgiven.
    attempt: int
    seconds_left: float


class Lanes:
    def __init__(self, client: redis.Redis, cipher: Cipher = PLAIN) -> None:
        self.redis, self._cipher = client, cipher
        #: A message here says that a request has arrived. All databases share their channels.
        self.arrivals = f"irisgrid:arrivals:{client.get_connection_kwargs().get('db', 0)}"

    def submit(
        self,
        ticket: str,
        message: bytes,
        caller: str,
        timeout: float,
        is_write: bool = False,
        is_urgent: bool = False,
    ) -> None:
        """Once this returns, the request is accepted. Submitting a ticket again adds nothing.

        A caller may have only as many requests there as places are left, so others always fit.
        """
        check_size(message)
        kind, milliseconds = WRITES if is_write else "reads", int(1000 * min(timeout, _LONGEST))
        # Urgent requests have a lane of their own, under the one name that no caller can have.
        arguments = (
            ticket,
            self._encrypt(ticket, message),
            kind,
            "" if is_urgent else caller,
            milliseconds,
            self.arrivals,
        )
        try:
            refusal = self._run(scripts.SUBMIT_URGENT if is_urgent else scripts.SUBMIT, *arguments)
        except redis.OutOfMemoryError:
            raise Busy(FULL) from None
        if refusal:
            raise Busy(
                "busy: this caller has {:,} of the {:,} requests in the queue, which is its share "
                "under the limit of {:,}; try again shortly".format(*refusal)
            )

    def take(
        self, scheduler: str, held: Mapping[str, int], concurrency: int, room: int
    ) -> list[Delivery]:
        """The next writes, and up to `room` others. Callers share `concurrency` equally."""
        arguments = (scheduler, 1000 * LEASE, json.dumps(held), concurrency, room, WRITES_AT_ONCE)
        return [
            Delivery(ticket.decode(), lane.decode(), message, count, left / 1000)
            for ticket, lane, message, count, left in self._run(scripts.TAKE, *arguments)
        ]

    def postpone(
        self, scheduler: str, tickets: Collection[str], seconds: float, forgive: bool = False
    ) -> list[str]:
        """Renew leases, or give requests back. Return those that were answered or taken over."""
        arguments = (scheduler, int(1000 * seconds), "forgive" if forgive else "", *tickets)
        return [ticket.decode() for ticket in self._run(scripts.POSTPONE, *arguments)]

    def finish(
        self,
        ticket: str,
        answer: bytes,
        lifetime: int = ANSWER_LIFETIME,
        dead_letter: tuple[str, str] = ("", ""),
    ) -> None:
        """A dead letter has the request's id and the reason, and not the templates."""
        self._run(
            scripts.FINISH,
            ticket,
            self._encrypt(ticket, answer),
            lifetime,
            *dead_letter,
            KEPT_DEAD_LETTERS,
        )

    def collect(self, ticket: str, seconds: float) -> bytes | None:
        """Wait for the answer, and remove it."""
        # A timeout that rounds to zero would wait for ever.
        reply: Any = self.redis.blpop([f"irisgrid:answer:{ticket}"], max(0.01, seconds))
        return self.decrypt(ticket, reply[1]) if reply else None

    def look_up(self, ticket: str) -> tuple[bool, bytes | None]:
        """Whether the request is still unanswered, and the answer, which stays."""
        waiting, answer = self._run(scripts.LOOK_UP, ticket)
        return bool(waiting), answer and self.decrypt(ticket, answer)

    def depth(self) -> int:
        """Requests accepted and not yet answered."""
        counts: Any = self.redis.hmget("irisgrid:counts", [WRITES, "reads"])
        return sum(int(count or 0) for count in counts)

    def ever_accepted(self) -> int:
        return int(self.redis.hget("irisgrid:counts", "ever") or 0)

    def decrypt(self, ticket: str, message: bytes) -> bytes:
        """One that was accepted before the gallery was encrypted is given as it is."""
        if not (self._cipher and message.startswith((_ENCRYPTED, _ENCRYPTED_BY_0_2))):
            return message
        try:
            if message.startswith(_ENCRYPTED_BY_0_2):
                return self._cipher.decrypt("message", message[1:], ticket.encode())
            return self._cipher.decrypt_message(message[1:], ticket.encode())
        except DecryptionFailed:
            raise InvalidRequest(
                "the message has been altered, or is for another gallery"
            ) from None

    def _encrypt(self, ticket: str, message: bytes) -> bytes:
        encrypted = self._cipher.encrypt_message(message, ticket.encode())
        return _ENCRYPTED + encrypted if self._cipher else message

    def _run(self, script: str, *arguments: Any) -> Any:
        return self.redis.eval(script, 0, *arguments)


def when_full_too(client: redis.Redis, *command: Any) -> Any:
    """Run a small write that a scheduler needs in order to empty a full Redis."""
    return client.eval(scripts.WHEN_FULL_TOO, 0, *command)


def check_size(message: bytes) -> None:
    if len(message) > MAX_MESSAGE_BYTES:
        raise InvalidRequest(
            f"the message has {len(message):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}"
        )
