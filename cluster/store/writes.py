"""Enrolling and deleting. Each request is one transaction, which also records its id."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import sqlalchemy as sql

from cluster.requests import Delete, Enrol, Request
from cluster.store import audit, schema
from cluster.store.database import Database
from cluster.store.reads import State, read_state
from cluster.store.schema import BUCKETS, ENTRY, records, strips, subject_key, tombstones, writes
from workers.sketch import make_sketch

Change = Callable[[sql.Connection, State], tuple[State, list[Any]]]


def enrol(database: Database, request: Enrol) -> tuple[bool, ...]:
    sketches = [make_sketch(record.template.strip) for record in request.records]

    def change(connection: sql.Connection, state: State) -> tuple[State, list[bool]]:
        measures = state.measures.declaring(request.measures, request.noise)
        held: dict[str, dict[bytes, bytes]] = defaultdict(dict)
        for row in _records_of(connection, {record.subject for record in request.records}):
            held[row.subject][row.digest] = row.measurements
        before = [list(known.values()) for known in held.values()]
        closed = set(held) if request.only_new else set()
        rows: list[dict[str, Any]] = []
        answer = []
        for record, sketch in zip(request.records, sketches, strict=True):
            vector, known = measures.vector(record.measurements).tobytes(), held[record.subject]
            answer.append(record.template.digest not in known and record.subject not in closed)
            if not answer[-1]:
                continue
            known[record.template.digest] = vector
            number, key = state.newest + len(rows) + 1, subject_key(record.subject)
            entry = (number, key, len(measures.names), np.frombuffer(sketch, np.uint8))
            rows.append(
                {
                    "number": number,
                    "bucket": key % BUCKETS,
                    "subject": record.subject,
                    "eye": record.eye,
                    "digest": record.template.digest,
                    "measurements": vector,
                    "entry": np.array(entry, ENTRY).tobytes(),
                    "pixels": record.template.pixels,
                }
            )
        for table in (records, strips) if rows else ():
            connection.execute(sql.insert(table), rows)
        measures = measures.replacing(before, [list(known.values()) for known in held.values()])
        subjects = state.subjects + len(held) - len(before)
        return _after(state, len(rows), subjects=subjects, measures=measures), answer

    return _once(database, request, change, [record.subject for record in request.records])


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
            measures = state.measures.replacing([[row.measurements for row in rows]], [])
            state = _after(state, -len(rows), subjects=state.subjects - 1, measures=measures)
        return state, answer

    answer = _once(database, request, change, request.subjects)
    database.purge()
    return answer


def _after(state: State, added: int, **changes: Any) -> State:
    """Each record added or removed takes a number."""
    newest, templates = state.newest + abs(added), state.templates + added
    return replace(state, newest=newest, templates=templates, **changes)


def _records_of(connection: sql.Connection, subjects: Iterable[str]) -> list[sql.Row[Any]]:
    query = sql.select(records).where(records.c.subject.in_(subjects)).order_by(records.c.number)
    return list(connection.execute(query))


def answer_to(connection: sql.Connection, request: str) -> Any:
    """None unless the write with this id has been carried out."""
    return connection.scalar(sql.select(writes.c.answer).where(writes.c.request == request))


def _once(
    database: Database, request: Request[Any], change: Change, subjects: Iterable[str]
) -> tuple[Any, ...]:
    with database.writing() as connection:
        if (answer := answer_to(connection, request.id)) is None:
            state, answer = change(connection, read_state(connection))
            stamp = secrets.token_hex(8)
            done = {"request": request.id, "stamp": stamp, "answer": answer}
            connection.execute(sql.insert(writes), done)
            connection.execute(
                sql.update(schema.gallery),
                {
                    "newest": state.newest,
                    "stamp": stamp,
                    "subjects": state.subjects,
                    "templates": state.templates,
                    "measures": state.measures.to_json(),
                },
            )
            audit.record(connection, request, subjects)
    return tuple(answer)
