"""From earlier formats' audit records and remembered writes to today's events and history."""

import itertools
import json
from contextlib import suppress
from typing import Any

import sqlalchemy as sql

from cluster.model.names import canonical, digest_of_name
from cluster.store import schema
from cluster.store.database import AT_ONCE
from cluster.store.events import EventLog
from cluster.store.upgrade import format_2
from cluster.store.upgrade.old_people import set_aside

AUDIT = set_aside(format_2.audit)

_OF_WRITE = schema.history.c.request == sql.bindparam("write")


def move_audit(connection: sql.Connection) -> None:
    # No request has this fingerprint. So a write whose answer cannot be converted, since its entry
    # has been removed, is refused if it comes again, and is not redone.
    connection.execute(sql.update(schema.history).values(fingerprint=b""))
    # The JSON is parsed here, so that one damaged entry does not stop the rest.
    unparsed = sql.cast(AUDIT.c.subjects, sql.Text().with_variant(sql.LargeBinary(), "sqlite"))
    query = sql.select(*list(AUDIT.c)[:-1], unparsed).order_by(AUDIT.c.time)
    numbers = itertools.count(1)
    for entries in connection.execute(query.execution_options(yield_per=AT_ONCE)).partitions():
        rows = [_event(next(numbers), entry) for entry in entries]
        EventLog(connection).insert(rows)
        _convert_answers(connection, {row["request"]: row["action"] for row in rows})


def deleted_names(connection: sql.Connection) -> set[int]:
    """Their digests. Format 1 kept no marks of erasure."""
    query = sql.select(schema.events.c.subjects).where(schema.events.c.action == "delete")
    return {digest_of_name(name) for names in connection.scalars(query) for name in names}


def _event(number: int, entry: Any) -> Any:
    time, caller, action, request, names = entry
    subjects = []
    with suppress(ValueError, TypeError):
        subjects = [name for name in json.loads(names) if canonical(name)]
    text = f"Asked to {action!r}. An earlier release recorded this, and not what came of it."
    who = {"caller": caller, "action": action, "request": request, "subjects": subjects}
    return {
        "number": number,
        "time": time,
        **who,
        "outcome": "unknown",
        "details": {"text": [text]},
    }


def _convert_answers(connection: sql.Connection, actions: dict[str, str]) -> None:
    """So that a write which is delivered again is still not redone."""
    columns = schema.history.c
    query = sql.select(columns.request, columns.answer).where(columns.request.in_(actions))
    unconverted = connection.execute(query.where(columns.fingerprint.is_not(None))).all()
    rows = [{"write": key, "answer": [_answer(actions[key], old)]} for key, old in unconverted]
    if rows:
        connection.execute(
            sql.update(schema.history).where(_OF_WRITE).values(fingerprint=None), rows
        )


def _answer(action: str, old: Any) -> Any:
    match action:
        case "enrol":
            return [
                {"status": "error", "objection": one.replace("{subject}", "that name")}
                if isinstance(one, str)
                else {"status": "enrolled" if one else "already_enrolled"}
                for one in old
            ]
        case "delete":
            return [{"deleted": count} for count in old]
        case "forget":
            return [{"deleted": count, "events": events} for count, events in old]
        case "register":
            return dict(zip(("status", "reason", "case"), old, strict=True))
        case "import":
            return [{"reason" if isinstance(one, str) else "templates": one} for one in old]
        case "noteunchecked":
            return {"decision": old[0], "problem": old[1]}
        case "opencases":
            return old
        case "forgetunchecked":
            return old[0]
    return None
