"""Who enrolled, searched for or deleted whom, and when. It holds no biometric data."""

import json
import math
import time
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sql

from cluster.names import ERASED, canonical
from cluster.records import Receipt
from cluster.store.database import Database
from cluster.store.schema import audit

#: Entries looked at in one read: of all subjects, and in a search for one subject's.
PAGE, SEARCHED_PAGE = 1000, 50_000

_INSERT = sql.insert(audit)


@dataclass(frozen=True)
class AuditEntry:
    #: ISO 8601, in UTC.
    time: str
    caller: str
    action: str
    request: str
    #: Those enrolled, deleted, compared or found.
    subjects: list[str]


@dataclass(frozen=True)
class Page:
    entries: tuple[AuditEntry, ...]
    #: Where the next page starts, in seconds since 1970. None if this is the last.
    next: float | None


def record(connection: sql.Connection, receipt: Receipt, subjects: Iterable[str]) -> None:
    entry = {"time": time.time(), "caller": receipt.caller, "request": receipt.request}
    names = list(dict.fromkeys(subjects))
    connection.execute(_INSERT, {**entry, "action": receipt.action, "subjects": names})


def read(database: Database, start: float, subject: str | None) -> Iterator[Page]:
    """A page at a time, since a read left open would keep deleted strips in SQLite's files."""
    following: float | None = start
    while following is not None:
        later = sql.select(audit).where(audit.c.time >= following).order_by(audit.c.time)
        times = later.with_only_columns(audit.c.time).offset(SEARCHED_PAGE if subject else PAGE)
        with database.reading() as connection:
            # A page ends between two times, so that entries of one moment stay together.
            last = connection.scalar(times.limit(1))
            page = later if last is None else later.where(audit.c.time <= last)
            rows = _naming(connection, page, subject) if subject else connection.execute(page).all()
        following = None if last is None else math.nextafter(last, math.inf)
        yield Page(tuple(_entry(*row) for row in rows), following)


def forget(connection: sql.Connection, name: str) -> int:
    """Put a placeholder wherever the name stands, and say how many entries had it."""
    rows, spelling = _naming(connection, sql.select(audit), name), canonical(name)
    for row in rows:
        others = [ERASED if canonical(one) == spelling else one for one in row.subjects]
        entry = sql.update(audit).where(audit.c.time == row.time, audit.c.request == row.request)
        connection.execute(entry.values(subjects=others))
    return len(rows)


def _naming(connection: sql.Connection, query: Any, name: str) -> list[Any]:
    """The database narrows the rows down by their text, in which a name may be spelt either way."""
    spelling, text = canonical(name), sql.cast(audit.c.subjects, sql.Text)
    forms = {spelling, unicodedata.normalize("NFD", spelling), name}
    likely = sql.or_(*(text.contains(json.dumps(form)[1:-1], autoescape=True) for form in forms))
    rows = connection.execute(query.where(likely))
    return [row for row in rows if spelling in map(canonical, row.subjects)]


def _entry(seconds: float, *rest: Any) -> AuditEntry:
    moment = datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
    return AuditEntry(moment, *rest)
