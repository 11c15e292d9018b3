"""Who enrolled, searched for or deleted whom, and when. It holds no biometric data."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from cluster.requests import Request
from cluster.store.database import Database
from cluster.store.schema import audit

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


def record(connection: sql.Connection, request: Request[Any], subjects: Iterable[str]) -> None:
    entry = {"time": time.time(), "caller": request.caller, "request": request.id}
    names = list(dict.fromkeys(subjects))
    connection.execute(_INSERT, {**entry, "action": request.action, "subjects": names})


def read_audit(location: str | Path, since: datetime | None = None) -> Iterator[AuditEntry]:
    """The entries in order of time."""
    query = sql.select(audit).where(audit.c.time >= (since.timestamp() if since else 0))
    query = query.order_by(audit.c.time).execution_options(yield_per=1000)
    with closing(Database(location)) as database, database.snapshot() as connection:
        for seconds, *rest in connection.execute(query):
            moment = datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
            yield AuditEntry(moment, *rest)
