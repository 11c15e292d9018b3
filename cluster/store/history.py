"""The recent writes: what makes a repeat harmless, and lets shards follow the store."""

import secrets
import time
import uuid
from dataclasses import replace
from typing import Any

import sqlalchemy as sql

from cluster.model.event import Receipt, Words
from cluster.store.codec import cipher_of
from cluster.store.schema import history, tombstones
from cluster.store.state import GalleryState, save_state
from workers.errors import InvalidRequest

#: A write is forgotten only once it is both this old and this many writes back. However long a
#: cluster is stopped, the write that it had in hand is still remembered when it starts again.
KEPT_SECONDS, KEPT_WRITES = 30 * 24 * 3600, 10_000
#: Every so many writes, up to four times as many are forgotten.
PRUNE_EVERY = 256

_INSERT = sql.insert(history)
_EARLIER = sql.select(history.c.fingerprint, history.c.answer).where(
    history.c.request == sql.bindparam("request")
)
_STAMP = sql.select(history.c.stamp).where(history.c.stamp == sql.bindparam("stamp"))


def own_receipt(action: str, question: Words = ()) -> Receipt:
    """For what the store does by itself."""
    return Receipt(uuid.uuid4().hex, "irisgrid", action, question)


def earlier_answer(connection: sql.Connection, receipt: Receipt) -> list[Any] | None:
    """The answer in a list of one, if the write has been carried out."""
    # One that an earlier release carried out has no fingerprint.
    row = connection.execute(_EARLIER, {"request": receipt.request}).first()
    if row and row.fingerprint not in (None, _fingerprint(connection, receipt)):
        raise InvalidRequest(f"the request id {receipt.request!r} was used for a different write")
    if row:
        renew(connection, receipt.request)
    return row.answer if row else None


def renew(connection: sql.Connection, request: str) -> None:
    """Have this transaction's commit wait as that write's did, before it is acknowledged again.

    The write may be on PostgreSQL's primary alone, and only a commit that has written something
    waits for a synchronous standby.
    """
    own = sql.update(history).where(history.c.request == request)
    connection.execute(own.values(time=history.c.time))


def has_stamp(connection: sql.Connection, stamp: str) -> bool:
    """Whether the write with this stamp is among those remembered."""
    return bool(connection.scalar(_STAMP, {"stamp": stamp}))


def first_stamp(connection: sql.Connection) -> str | None:
    """That of the gallery's first write, unless it has been forgotten."""
    query = sql.select(history.c.stamp).where(history.c.number == 1)
    stamp: str | None = connection.scalar(query)
    return stamp


def conclude(
    connection: sql.Connection, state: GalleryState, receipt: Receipt, answer: Any
) -> None:
    """Note a write, and save the state that it leaves."""
    state = replace(state, writes=state.writes + 1, stamp=secrets.token_hex(8))
    row = {
        "number": state.writes,
        "request": receipt.request,
        "fingerprint": _fingerprint(connection, receipt),
        "stamp": state.stamp,
        "time": int(time.time()),
        "newest": state.newest,
        "answer": [answer],
    }
    connection.execute(_INSERT, row)
    save_state(connection, state)
    if state.writes % PRUNE_EVERY == 0:
        _prune(connection, state)


def _fingerprint(connection: sql.Connection, receipt: Receipt) -> bytes:
    """Without a key, a corrected measurement could be found from it by trying each value."""
    return cipher_of(connection).keyed(receipt.fingerprint)


def _prune(connection: sql.Connection, state: GalleryState) -> None:
    """Tombstones go with their writes. A shard that lacks one has a stamp that is forgotten too."""
    oldest = sql.select(history).order_by(history.c.number).limit(4 * PRUNE_EVERY).subquery()
    stale = sql.select(oldest.c.number, oldest.c.newest).where(
        oldest.c.number <= state.writes - KEPT_WRITES, oldest.c.time < time.time() - KEPT_SECONDS
    )
    if last := connection.execute(stale.order_by(oldest.c.number.desc()).limit(1)).first():
        connection.execute(sql.delete(history).where(history.c.number <= last.number))
        connection.execute(sql.delete(tombstones).where(tombstones.c.number <= last.newest))
