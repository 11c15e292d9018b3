"""Cases, the captures that wait with them, and the marks that erased subjects leave."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

import sqlalchemy as sql

from cluster.model.case import CaseParty, StoredCase
from cluster.model.names import digest_of_name
from cluster.model.records import DatedRecord, Record
from cluster.store import codec
from cluster.store.cipher import Cipher
from cluster.store.codec import Corruption
from cluster.store.database import KEYS, delete_rows, insert_rows, rows_for
from cluster.store.schema import case_names, cases, erased_names, waiting_captures
from workers.template.template import Template

_NAMING = (
    sql.select(case_names.c.case_number, cases)
    .outerjoin(cases, cases.c.number == case_names.c.case_number)
    .where(case_names.c.name.in_(KEYS))
)
_NUMBERED = sql.select(cases).where(cases.c.number == sql.bindparam("number"))
_LAST = sql.select(sql.func.max(cases.c.number))
#: The columns of a waiting capture that are encrypted.
_SECRET = ("digest", "measurements", "pixels")
_MARKS = sql.select(erased_names).where(erased_names.c.digest.in_(KEYS))


class Casebook:
    """It works inside a snapshot, or inside a write if it is to change anything."""

    def __init__(self, connection: sql.Connection) -> None:
        self._connection, self._cipher = connection, codec.cipher_of(connection)

    def numbered(self, number: int) -> StoredCase | None:
        row = self._connection.execute(_NUMBERED, {"number": number}).first()
        return decode_case(row) if row else None

    def naming(self, names: Collection[str]) -> list[StoredCase]:
        """Every case in which any of these exact names stands, oldest first."""
        rows = {row[0]: row[1:] for row in rows_for(self._connection, _NAMING, names)}
        if lost := [number for number, row in rows.items() if row[0] is None]:
            raise Corruption(f"case {lost[0]} is missing")
        return [decode_case(rows[number]) for number in sorted(rows)]

    def page(self, settled: bool, after: int, limit: int) -> list[StoredCase]:
        query = sql.select(cases).where(cases.c.is_settled == int(settled), cases.c.number > after)
        rows = self._connection.execute(query.order_by(cases.c.number).limit(limit))
        return [decode_case(row) for row in rows.all()]

    def last_number(self) -> int:
        return self._connection.scalar(_LAST) or 0

    def waiting(self, case: StoredCase) -> list[DatedRecord]:
        query = sql.select(waiting_captures).where(waiting_captures.c.case_number == case.number)
        rows = self._connection.execute(query.order_by(waiting_captures.c.number)).all()
        return decode_waiting(self._cipher, case, rows)

    def add(self, case: StoredCase, waiting: Sequence[DatedRecord] = ()) -> None:
        case = replace(case, waiting=len(waiting))
        self._insert(case)
        rows = [
            _encode_waiting(self._cipher, case, *numbered) for numbered in enumerate(waiting, 1)
        ]
        insert_rows(self._connection, waiting_captures, rows)

    def update(self, case: StoredCase) -> None:
        """If it now counts no waiting captures, those that it had are deleted."""
        self.discard([case.number], with_captures=not case.waiting)
        self._insert(case)

    def discard(self, numbers: Sequence[int], with_captures: bool = True) -> None:
        delete_rows(self._connection, cases.c.number, numbers)
        delete_rows(self._connection, case_names.c.case_number, numbers)
        if with_captures:
            delete_rows(self._connection, waiting_captures.c.case_number, numbers)

    def drop_measure(self, name: str) -> None:
        """Take a measurement out of every waiting capture."""
        query = sql.select(waiting_captures.c.case_number).distinct()
        for case in filter(None, map(self.numbered, self._connection.scalars(query).all())):
            waiting = self.waiting(case)
            if any(name in dated.record.measurements for dated in waiting):
                for dated in waiting:
                    dated.record.measurements.pop(name, None)
                self.discard([case.number])
                self.add(case, waiting)

    def was_erased(self, name: str) -> bool:
        rows = rows_for(self._connection, _MARKS, [digest_of_name(name)])
        return bool([decode_mark(row) for row in rows])

    def mark_erased(self, names: Iterable[str], erased: bool = True) -> None:
        digests = set(map(digest_of_name, names))
        delete_rows(self._connection, erased_names.c.digest, digests)
        marks = [codec.encode_row(erased_names, digest) for digest in digests if erased]
        insert_rows(self._connection, erased_names, marks)

    def _insert(self, case: StoredCase) -> None:
        insert_rows(self._connection, cases, [encode_case(case)])
        insert_rows(self._connection, case_names, encode_names(case))


def encode_case(case: StoredCase) -> codec.Row:
    return codec.encode_row(cases, case.number, int(bool(case.outcome)), json.dumps(asdict(case)))


def decode_case(row: Sequence[Any]) -> StoredCase:
    fields = json.loads(codec.decode_row(row, f"case {row[0]!r:.20}")[2])
    return StoredCase(**fields | {"parties": tuple(CaseParty(**one) for one in fields["parties"])})


def encode_names(case: StoredCase) -> list[codec.Row]:
    return [codec.encode_row(case_names, case.number, name) for name in sorted(case.names)]


def decode_waiting(
    cipher: Cipher, case: StoredCase, rows: Sequence[Sequence[Any]]
) -> list[DatedRecord]:
    if len(rows) != case.waiting:
        raise Corruption(f"the captures of case {case.number} are not those that were written")
    decoded = (waiting_values(cipher, row)[2:] for row in rows)
    return [
        DatedRecord(Record(case.parties[0].name, template, eye, json.loads(measured), source), time)
        for eye, digest, time, source, problems, measured, pixels in decoded
        for template in [Template(pixels, digest, tuple(problems.split()))]
    ]


def waiting_row(cipher: Cipher, *values: Any) -> codec.Row:
    """From the plain values of its columns."""
    kept = (
        cipher.encrypt("detail", value, _place(values, name)) if name in _SECRET else value
        for name, value in zip(waiting_captures.c.keys(), values, strict=False)
    )
    return codec.encode_row(waiting_captures, *kept)


def waiting_values(cipher: Cipher, row: Sequence[Any]) -> list[Any]:
    what = f"a capture of case {row[0]!r:.20}"
    return [
        codec.decrypt(cipher, "detail", value, _place(row, name), what)
        if name in _SECRET
        else value
        for name, value in zip(waiting_captures.c.keys(), codec.decode_row(row, what), strict=False)
    ]


def _place(values: Sequence[Any], column: str) -> bytes:
    return f"case {values[0]}, capture {values[1]}, {column}".encode()


def decode_mark(row: Sequence[Any]) -> int:
    return int(codec.decode_row(row, "the mark of an erased subject")[0])


def _encode_waiting(cipher: Cipher, case: StoredCase, number: int, dated: DatedRecord) -> codec.Row:
    record, template = dated.record, dated.record.template
    return waiting_row(
        cipher,
        *(case.number, number, record.eye, template.digest, dated.time, record.source),
        *(" ".join(template.problems), json.dumps(record.measurements).encode(), template.pixels),
    )
