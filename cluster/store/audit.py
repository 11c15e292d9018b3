"""Who enrolled, searched for or deleted whom, and when. It holds no biometric data."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sql

from cluster.records import Receipt
from cluster.store.database import Database
from cluster.store.schema import audit

PAGE = 1000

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


def record(connection: sql.Connection, receipt: Receipt, subjects: Iterable[str]) -> None:
    entry = {"time": time.time(), "caller": receipt.caller, "request": receipt.request}
    names = list(dict.fromkeys(subjects))
    connection.execute(_INSERT, {**entry, "action": receipt.action, "subjects": names})


def read(database: Database, since: datetime | None) -> Iterator[AuditEntry]:
    """A page at a time, since a read left open would keep deleted strips in SQLite's files."""
    start: float | None = since.timestamp() if since else 0
    while start is not None:
        later = sql.select(audit).where(audit.c.time >= start).order_by(audit.c.time)
        with database.reading() as connection:
            # A page ends between two times, so that entries of one moment stay together.
            last = connection.scalar(later.offset(PAGE).limit(1))
            page = later if last is None else later.where(audit.c.time <= last)
            rows = connection.execute(page).all()
        start = None if last is None else math.nextafter(last, math.inf)
        for seconds, *rest in rows:
            moment = datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
            yield AuditEntry(moment, *rest)
