"""The record of events, in order and without gaps. It holds no biometric data."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sql

from cluster.model.event import Account, Event, Named, Receipt
from cluster.model.names import ERASED, digest_of_name
from cluster.store.books import ErasedNames
from cluster.store.codec import Row
from cluster.store.database import AT_ONCE, KEYS, insert_rows, rows_for
from cluster.store.schema import event_names, events
from cluster.store.state import read_state
from cluster.store.strangers import add_tallies

#: Every so many events, some of those that have expired are removed.
PRUNE_EVERY = 256

#: The fields of an account that are kept beside its text, if they are given.
_FIGURES = ("cases", "captures", "score", "threshold")

_NUMBER = events.c.number
_FIRST, _LAST = sql.select(sql.func.min(_NUMBER)), sql.select(sql.func.max(_NUMBER))
_NAMING = sql.select(event_names.c.number).where(event_names.c.digest.in_(KEYS))
_NUMBERED = sql.select(events).where(_NUMBER.in_(KEYS)).order_by(_NUMBER)
_EARLIEST = (
    sql.select(_NUMBER).where(events.c.time >= sql.bindparam("time")).order_by(events.c.time)
)
_UNLINK = sql.delete(event_names).where(
    event_names.c.digest == sql.bindparam("own"), event_names.c.number == sql.bindparam("event")
)


class EventLog:
    """It works inside a snapshot, or inside a write if it is to change anything."""

    def __init__(self, connection: sql.Connection, turn: Sequence[str] = ()) -> None:
        self._connection, self._turn = connection, turn

    def take_turn(self) -> None:
        """Keep other transactions from adding events until this one ends."""
        for statement in self._turn:
            self._connection.exec_driver_sql(statement)

    def last_number(self) -> int:
        return self._connection.scalar(_LAST) or 0

    def append(self, receipt: Receipt, account: Account) -> None:
        """A name that has been forgotten is not written again, whoever gives it."""
        words = (*receipt.question, *account.words)
        names = [*(part.name for part in words if isinstance(part, Named)), *account.subjects]
        marks = ErasedNames(self._connection, Counter()).of(names := list(dict.fromkeys(names)))
        forgotten = {name for name, mark in marks.items() if mark.state == "forgotten"}
        text = [names.index(part.name) if isinstance(part, Named) else part for part in words]
        figures = {field: getattr(account, field) for field in _FIGURES}
        details = {"text": text} | {k: v for k, v in figures.items() if v not in (None, ())}
        row = {
            "number": (number := self.last_number() + 1),
            "time": time.time(),
            **{field: getattr(receipt, field) for field in ("caller", "action", "request")},
            "outcome": account.outcome,
            "subjects": [ERASED if name in forgotten else name for name in names],
            "details": details,
        }
        self.insert([row])
        add_tallies(self._connection, receipt.caller, account.strangers)
        if number % PRUNE_EVERY == 0:
            self.prune_some()

    def insert(self, rows: Sequence[Row]) -> None:
        insert_rows(self._connection, events, rows)
        links = [{"digest": d, "number": row["number"]} for row in rows for d in _digests(row)]
        insert_rows(self._connection, event_names, links)

    def after(self, number: int, limit: int, names: Collection[str] | None = None) -> list[Event]:
        """The next events, or those that have one of the names."""
        query = sql.select(events).where(number < _NUMBER)
        if names is not None:
            own = _NAMING.where(event_names.c.number > number).distinct()
            query = query.where(_NUMBER.in_(own.order_by(event_names.c.number).limit(limit)))
        keys = {"keys": list(map(digest_of_name, names or ()))}
        rows = self._connection.execute(query.order_by(_NUMBER).limit(limit), keys)
        return list(map(_event, rows))

    def outcomes(self, action: str, name: str, seconds: float) -> Sequence[str]:
        """Of the events of one kind that have named someone since that time, in order."""
        own = _NAMING.where(event_names.c.number > self.number_before(seconds))
        query = sql.select(events.c.outcome).where(_NUMBER.in_(own), events.c.action == action)
        keys = {"keys": [digest_of_name(name)]}
        return self._connection.scalars(query.order_by(_NUMBER), keys).all()

    def number_before(self, seconds: float) -> int:
        """The number after which the events of that time and later begin."""
        # Schedulers' clocks differ a little, so the earliest need not be the first.
        numbers = self._connection.scalars(_EARLIEST.limit(64), {"time": seconds}).all()
        return min(numbers) - 1 if numbers else self.last_number()

    def forget(self, digests: Collection[int]) -> int:
        """Put a placeholder wherever one of these names stands, and say how many events had one."""
        self.take_turn()
        numbers = {number for (number,) in rows_for(self._connection, _NAMING, digests)}
        for row in rows_for(self._connection, _NUMBERED, numbers):
            others = [ERASED if digest_of_name(n) in digests else n for n in row.subjects]
            self._connection.execute(
                sql.update(events).where(row.number == _NUMBER).values(subjects=others)
            )
        self._connection.execute(sql.delete(event_names).where(event_names.c.digest.in_(digests)))
        return len(numbers)

    def prune_some(self) -> bool:
        """Remove some expired events, and say if there were any. The last keeps the count going."""
        if not (days := read_state(self._connection).policy.keep_events_days):
            return False
        first = self._connection.scalar(_FIRST) or 0
        upto = min(self.number_before(time.time() - 86400 * days), self.last_number() - 1)
        expired = min(upto, first + 4 * PRUNE_EVERY) >= _NUMBER
        rows = self._connection.execute(sql.select(events).where(expired)).all()
        if links := [{"own": d, "event": r.number} for r in rows for d in _digests(r._asdict())]:
            self._connection.execute(_UNLINK, links)
        self._connection.execute(sql.delete(events).where(expired))
        return bool(rows)

    def missing(self) -> list[int]:
        """The numbers that no event has, from the first event to the last that has left a trace."""
        last_naming = self._connection.scalar(sql.select(sql.func.max(event_names.c.number))) or 0
        first, last = self._connection.scalar(_FIRST) or 1, max(self.last_number(), last_naming)
        if self._connection.scalar(sql.select(sql.func.count(_NUMBER))) == last - first + 1:
            return []
        held = set(self._connection.scalars(sql.select(_NUMBER)))
        # Damage can give an event any number, however high.
        last = min(last, first + 2 * len(held) + AT_ONCE)
        return [number for number in range(first, last + 1) if number not in held]

    def fill_gaps(self) -> None:
        lost = {"time": time.time(), "caller": "irisgrid", "action": "repair", "request": ""}
        lost |= {"outcome": "lost", "subjects": [], "details": {"text": ["This event was lost."]}}
        self.insert([{"number": number, **lost} for number in self.missing()])


def _digests(row: Row) -> Iterable[int]:
    return {digest_of_name(name) for name in row["subjects"] if name != ERASED}


def _event(row: Any) -> Event:
    details = dict(row.details)
    parts = details.pop("text")
    text = "".join(part if isinstance(part, str) else row.subjects[part] for part in parts)
    listed: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in details.items()}
    moment = datetime.fromtimestamp(row.time, UTC).isoformat(timespec="milliseconds")
    return Event(
        moment,
        row.caller,
        row.action,
        row.request,
        row.subjects,
        row.number,
        row.outcome,
        text,
        **listed,
    )
