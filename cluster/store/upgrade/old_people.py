"""Reading the people of an earlier format, from the tables that a migration has set aside."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import sqlalchemy as sql

from cluster.model.capture import DatedRecord, NewCapture, Record
from cluster.model.person import Person
from cluster.store import codec, schema
from cluster.store.codec import Corruption
from cluster.store.database import AT_ONCE, Database
from cluster.store.upgrade import format_1, format_2
from workers.errors import IrisgridError
from workers.ranking.sketch import SKETCH_BYTES
from workers.template.template import Template

#: In a damaged row, any value may have any type.
_DAMAGED = (Corruption, IrisgridError, AttributeError, TypeError, ValueError, struct.error)


def set_aside(table: sql.Table, name: str | None = None) -> sql.Table:
    return table.to_metadata(sql.MetaData(), name=name or f"old_{table.name}")


#: Release 0.2.0 gave these the same name, in case its own migration was interrupted.
RECORDS = set_aside(format_1.records, "unmigrated_records")
PEOPLE, CAPTURES = set_aside(format_2.people), set_aside(format_2.captures)


class OldPerson(NamedTuple):
    person: Person
    #: By record number. None is one that is damaged.
    captures: dict[int, NewCapture | None]


@dataclass(frozen=True)
class OldPeople:
    """It reads in a snapshot of its own: after damage, SQLite lets a transaction write no more."""

    database: Database
    reading: sql.Connection
    measures: Sequence[str]
    is_format_1: bool

    def has_name(self, name: str) -> bool:
        column = RECORDS.c.subject if self.is_format_1 else PEOPLE.c.name
        return bool(self.reading.scalar(sql.select(column).where(column == name).limit(1)))

    def with_ids(self, ids: range) -> Iterator[OldPerson]:
        """A person's id is the number of their first record."""
        return self._of_format_1(ids) if self.is_format_1 else self._of_format_2(ids)

    def _of_format_1(self, ids: range) -> Iterator[OldPerson]:
        rows = self.database.read_each(self.reading, RECORDS.c.number, ids).values()
        names = [name for row in rows if isinstance(name := getattr(row, "subject", 0), str)]
        own = self._records_of(RECORDS.c.subject, RECORDS.c.number, names)
        starting = {name: numbers for name, numbers in own.items() if numbers[0] in ids}
        read = self._read(RECORDS.c.number, starting.values(), self._capture_of_format_1)
        for name, numbers in starting.items():
            yield OldPerson(Person(numbers[0], name), {number: read[number] for number in numbers})

    def _of_format_2(self, ids: range) -> Iterator[OldPerson]:
        own = self._records_of(CAPTURES.c.person, CAPTURES.c.record, ids)
        read = self._read(CAPTURES.c.record, own.values(), self._capture_of_format_2)
        for _, row in sorted(self.database.read_each(self.reading, PEOPLE.c.id, ids).items()):
            with suppress(*_DAMAGED):
                key, name, _, last = codec.decode_row(present(row), "", self.database.cipher)
                yield OldPerson(Person(key, name, last), {n: read[n] for n in own[key]})

    def _records_of(
        self, owner: sql.Column[Any], number: sql.Column[int], owners: Sequence[Any]
    ) -> defaultdict[Any, list[int]]:
        own = defaultdict(list)
        query = sql.select(owner, number).where(owner.in_(owners)).order_by(number)
        with suppress(Corruption), self.database.attempt(self.reading):
            for key, record in self.reading.execute(query).all():
                own[key].append(record)
        return own

    def _read(
        self, key: sql.Column[int], owned: Iterable[Sequence[int]], decode: Any
    ) -> dict[int, NewCapture | None]:
        numbers = [number for own in owned for number in own]
        captures = dict.fromkeys(numbers)
        for start in range(0, len(numbers), AT_ONCE):
            some = numbers[start : start + AT_ONCE]
            rows, strips = (
                self.database.read_each(self.reading, column, some)
                for column in (key, schema.strips.c.number)
            )
            for n in some:
                with suppress(*_DAMAGED):
                    captures[n] = decode(present(rows.get(n)), present(strips.get(n)))
        return captures

    def _capture_of_format_1(self, row: Any, strip: Any) -> NewCapture:
        if not format_1.is_consistent(row):
            raise Corruption
        values = (value for (value,) in struct.iter_unpack("<d", row.measurements))
        return self._capture(Template(strip.pixels, row.digest), row.eye, list(values), "", None)

    def _capture_of_format_2(self, row: Any, strip: Any) -> NewCapture:
        cipher, whose = self.database.cipher, (row.record, row.person)
        codec.decode_row(row, "", cipher)
        pixels = codec.decode_strip(
            cipher, *whose, row.strip_checksum, None, strip.pixels
        ).tobytes()
        digest = codec.decrypt(cipher, "detail", row.digest, codec.place_of(*whose), "")
        template = Template(pixels, digest, tuple(row.problems.split()))
        values = codec.measurements_in(cipher, row, SKETCH_BYTES)
        capture = self._capture(template, row.eye, values, row.source, row.time)
        return replace(capture, number=row.number)

    def _capture(
        self, template: Template, eye: Any, values: Sequence[float], source: str, time: int | None
    ) -> NewCapture:
        measured = dict(zip(self.measures, values, strict=False))
        return NewCapture.moved(
            DatedRecord(Record("migrated", template, eye, measured, source), time)
        )


def present(row: Any) -> Any:
    if row is None or isinstance(row, Corruption):
        raise Corruption
    return row
