"""The tally of strangers' scores, by day and caller. It holds counts, and nothing of any person."""

import time
from collections.abc import Iterable

import sqlalchemy as sql

from cluster.store.database import insert_rows
from cluster.store.schema import strangers
from scheduler.strangers import StrangerTally

#: Today and the days before it, in UTC.
KEPT_DAYS = 7

_ADD = (
    sql.update(strangers)
    .where(*(column == sql.bindparam(f"own_{column.name}") for column in strangers.primary_key))
    .values({n: strangers.c[n] + sql.bindparam(f"own_{n}") for n in ("seen", "claimed")})
)
_IS_KEPT = strangers.c.day > sql.bindparam("today") - KEPT_DAYS


def add_tallies(connection: sql.Connection, caller: str, tallies: Iterable[StrangerTally]) -> None:
    """The transaction must have the events' turn."""
    for tally in tallies:
        row = {"day": _today(), "caller": caller, **vars(tally)}
        if not connection.execute(_ADD, {f"own_{k}": v for k, v in row.items()}).rowcount:
            connection.execute(sql.delete(strangers).where(~_IS_KEPT), {"today": _today()})
            insert_rows(connection, strangers, [row])


def read_tallies(connection: sql.Connection) -> list[tuple[str, StrangerTally]]:
    """Each is one caller's, of one day."""
    rows = connection.execute(sql.select(strangers).where(_IS_KEPT), {"today": _today()})
    return [(row.caller, StrangerTally(row.score, row.seen, row.claimed)) for row in rows]


def _today() -> int:
    return int(time.time() // 86400)
