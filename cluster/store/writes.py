"""Enrolling and deleting. Each request is one transaction, which also records its id."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import sqlalchemy as sql

from cluster.requests import Delete, Enrol
from cluster.store import schema
from cluster.store.database import Database
from cluster.store.reads import State, read_state
from cluster.store.schema import BUCKETS, records, strips, subject_key, tombstones, writes
from workers.sketch import make_sketch

Change = Callable[[sql.Connection, State], tuple[State, list[Any]]]


def enrol(database: Database, request: Enrol) -> tuple[bool, ...]:
    sketches = [make_sketch(record.template.strip) for record in request.records]

    def change(connection: sql.Connection, state: State) -> tuple[State, list[bool]]:
        measures = state.measures.declaring(request.measures, request.noise)
        held: dict[str, dict[bytes, bytes]] = defaultdict(dict)
        for row in _records_of(connection, {record.subject for record in request.records}):
            held[row.subject][row.digest] = row.measurements
        subjects = state.subjects - len(held)
        rows: list[dict[str, Any]] = []
        answer = []
        for record, sketch in zip(request.records, sketches, strict=True):
            vector, known = measures.vector(record.measurements).tobytes(), held[record.subject]
            answer.append(record.template.digest not in known)
            if not answer[-1]:
                continue
            measures = measures.replacing([*known.values()], [*known.values(), vector])
            known[record.template.digest] = vector
            key = subject_key(record.subject)
            rows.append(
                {
                    "number": state.newest + len(rows) + 1,
                    "bucket": key % BUCKETS,
                    "subject_key": key,
                    "subject": record.subject,
                    "eye": record.eye,
                    "digest": record.template.digest,
                    "measurements": vector,
                    "sketch": sketch,
                    "pixels": record.template.pixels,
                }
            )
        for table in (records, strips) if rows else ():
            connection.execute(sql.insert(table), rows)
        return _after(state, len(rows), subjects=subjects + len(held), measures=measures), answer

    return _once(database, request.id, change)


def delete(database: Database, request: Delete) -> tuple[int, ...]:
    def change(connection: sql.Connection, state: State) -> tuple[State, list[int]]:
        answer = []
        for subject in request.subjects:
            rows = _records_of(connection, [subject])
            answer.append(len(rows))
            if not rows:
                continue
            for table in (records, strips):
                gone = sql.delete(table).where(table.c.number == sql.bindparam("record"))
                connection.execute(gone, [{"record": row.number} for row in rows])
            connection.execute(
                sql.insert(tombstones),
                [
                    {"number": number, "bucket": row.bucket, "record": row.number}
                    for number, row in enumerate(rows, state.newest + 1)
                ],
            )
            measures = state.measures.replacing([row.measurements for row in rows], [])
            state = _after(state, -len(rows), subjects=state.subjects - 1, measures=measures)
        return state, answer

    answer = _once(database, request.id, change)
    database.purge_log()
    return answer


def _after(state: State, added: int, **changes: Any) -> State:
    """Each record added or removed takes a number."""
    newest, templates = state.newest + abs(added), state.templates + added
    return replace(state, newest=newest, templates=templates, **changes)


def _records_of(connection: sql.Connection, subjects: Iterable[str]) -> list[sql.Row[Any]]:
    query = sql.select(records).where(records.c.subject.in_(subjects)).order_by(records.c.number)
    return list(connection.execute(query))


def _once(database: Database, request: str, change: Change) -> tuple[Any, ...]:
    with database.writing() as connection:
        answer = connection.scalar(sql.select(writes.c.answer).where(writes.c.request == request))
        if answer is None:
            state, answer = change(connection, read_state(connection))
            connection.execute(sql.insert(writes), {"request": request, "answer": answer})
            connection.execute(
                sql.update(schema.gallery),
                {
                    "newest": state.newest,
                    "subjects": state.subjects,
                    "templates": state.templates,
                    "measures": state.measures.to_json(),
                },
            )
    return tuple(answer)
