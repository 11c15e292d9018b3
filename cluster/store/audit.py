"""Who enrolled, searched for or deleted whom, and when. It holds no biometric data."""

import json
import math
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sql

from cluster.model.names import ERASED, canonical, digest_of_name
from cluster.model.records import Receipt
from cluster.store.database import AT_ONCE, Database, insert_rows
from cluster.store.schema import audit, audit_names

#: Entries in one read.
PAGE = 1000

_INSERT, _INSERT_NAMES = sql.insert(audit), sql.insert(audit_names)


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
class EntriesPage:
    entries: tuple[AuditEntry, ...]
    #: Where the next page starts, in seconds since 1970. None if this is the last.
    next: float | None


def record(connection: sql.Connection, receipt: Receipt, subjects: Iterable[str]) -> None:
    now, names = time.time(), list(dict.fromkeys(subjects))
    entry = {"time": now, "caller": receipt.caller, "request": receipt.request}
    connection.execute(_INSERT, {**entry, "action": receipt.action, "subjects": names})
    if names:
        connection.execute(_INSERT_NAMES, _name_rows(now, names))


def index_all(connection: sql.Connection) -> None:
    """Fill an empty `audit_names` from the entries that a migration or a copy has brought."""
    # The JSON is parsed here, so that one damaged entry does not stop the rest.
    unparsed = sql.cast(audit.c.subjects, sql.Text().with_variant(sql.LargeBinary(), "sqlite"))
    query = sql.select(audit.c.time, unparsed).execution_options(yield_per=10 * AT_ONCE)
    for entries in connection.execute(query).partitions():
        rows = []
        for seconds, subjects in entries:
            with suppress(ValueError, TypeError, AttributeError):
                rows += _name_rows(float(seconds), json.loads(subjects))
        insert_rows(connection, audit_names, rows)


def read(database: Database, start: float, subject: str | None) -> Iterator[EntriesPage]:
    """A page at a time, since a read left open would keep deleted strips in SQLite's files."""
    times = _times_of(subject) if subject else sql.select(audit.c.time)
    (when,) = times.selected_columns
    following: float | None = start
    while following is not None:
        page = times.where(when >= following)
        with database.reading() as connection:
            # A page ends between two times, so that entries of one moment stay together.
            last = connection.scalar(page.order_by(when).offset(PAGE).limit(1))
            page = page if last is None else page.where(when <= last)
            if subject:
                rows = _entries_naming(connection, subject, page)
            else:
                rows = list(connection.execute(page.with_only_columns(audit).order_by(when)))
        following = None if last is None else math.nextafter(last, math.inf)
        yield EntriesPage(tuple(_entry(*row) for row in rows), following)


def forget(connection: sql.Connection, name: str) -> int:
    """Put a placeholder wherever the name stands, and say how many entries had it."""
    rows, spelling = _entries_naming(connection, name, _times_of(name)), canonical(name)
    for row in rows:
        others = [ERASED if canonical(one) == spelling else one for one in row.subjects]
        entry = sql.update(audit).where(audit.c.time == row.time, audit.c.request == row.request)
        connection.execute(entry.values(subjects=others))
    own = sql.update(audit_names).where(audit_names.c.digest == digest_of_name(name))
    connection.execute(own.values(digest=digest_of_name(ERASED)))
    return len(rows)


def _name_rows(seconds: float, names: Iterable[str]) -> list[dict[str, Any]]:
    return [{"digest": digest_of_name(name), "time": seconds} for name in names]


def _times_of(name: str) -> sql.Select[Any]:
    return sql.select(audit_names.c.time).where(audit_names.c.digest == digest_of_name(name))


def _entries_naming(connection: sql.Connection, name: str, times: sql.Select[Any]) -> list[Any]:
    """In order of time. Other subjects' entries may have been made at the same moments."""
    query = sql.select(audit).where(audit.c.time.in_(times)).order_by(audit.c.time)
    spelling = canonical(name)
    return [row for row in connection.execute(query) if spelling in map(canonical, row.subjects)]


def _entry(seconds: float, *rest: Any) -> AuditEntry:
    moment = datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
    return AuditEntry(moment, *rest)
