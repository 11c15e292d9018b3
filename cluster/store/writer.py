"""The changes that one write can make. Each keeps the counts, the tallies and the model in step."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import sqlalchemy as sql

from cluster.model.records import DatedRecord, Person, Record, StoredCapture, bucket_of
from cluster.store import audit, codec
from cluster.store.database import Database, delete_rows, insert_rows, stretches
from cluster.store.reader import Reader
from cluster.store.schema import (
    captures,
    compared,
    erased_names,
    people,
    strips,
    tallies,
    tombstones,
)
from cluster.store.state import read_state
from workers.ranking.sketch import make_sketch
from workers.template.quality import reach
from workers.template.strip import SHAPE
from workers.template.template import DIGEST_BYTES, Template

_COUNT = (
    sql.update(tallies)
    .where(tallies.c.bucket == sql.bindparam("key"))
    .values(
        records=tallies.c.records + sql.bindparam("more"),
        total=tallies.c.total + sql.bindparam("sum"),
    )
)


@dataclass(frozen=True)
class NewCapture:
    """A record with what is derived from its strip, which is done before any lock is taken."""

    record: Record
    sketch: bytes
    quality: int
    #: When it was first enrolled, in seconds since 1970, if that is known.
    time: int | None
    #: The number that it keeps among its person's captures. None gives it the next.
    number: int | None = None

    @classmethod
    def of(cls, record: Record) -> "NewCapture":
        return cls.moved(DatedRecord(record, int(time.time())))

    @classmethod
    def moved(cls, dated: DatedRecord, number: int | None = None) -> "NewCapture":
        strip = dated.record.template.strip
        return cls(dated.record, make_sketch(strip), int(reach(strip)), dated.time, number)

    @classmethod
    def compile(cls) -> None:
        """Compiling kernels can take longer than PostgreSQL lets a write stand idle."""
        noise = np.random.default_rng(0).bytes(SHAPE[0] * SHAPE[1])
        cls.of(Record("noise", Template(noise, noise[:DIGEST_BYTES])))


class Writer(Reader):
    """It works inside a write's transaction. Whoever began that saves `after` in the end."""

    def __init__(self, database: Database, connection: sql.Connection) -> None:
        super().__init__(database, connection)
        self._transaction, self._execute = connection, connection.execute
        self._insert = partial(insert_rows, connection)
        self._delete = partial(delete_rows, connection)
        #: The state with the changes so far.
        self.after = read_state(connection)

    def declare(self, names: Sequence[str], noise: Sequence[float]) -> None:
        self._change(measures=self.after.measures.declaring(names, noise))

    def add(self, named: Sequence[tuple[str, NewCapture]]) -> None:
        """Add each capture to the person with exactly that name, who is made if need be."""
        numbered = [(n, *pair) for n, pair in enumerate(named, self.after.newest + 1)]
        self._insert(strips, self.adopt(numbered))
        self._change(newest=self.after.newest + len(named))

    def adopt(self, numbered: Sequence[tuple[int, str, NewCapture]]) -> list[codec.Row]:
        """Do all that adding records takes, but for storing the strips, which are returned."""
        found = self.people_named({name for _, name, _ in numbered})
        before = {name: person for name, person in found.items() if person.name == name}
        after, added, rows = dict(before), [], []
        for number, name, new in numbered:
            # A person's id is the number of their first record, so it is never given twice.
            person, record = after.get(name) or Person(number, name, 0, ()), new.record
            capture = StoredCapture(
                number,
                person.id,
                new.number or person.last_capture + 1,
                record.eye,
                record.template.digest,
                new.time,
                record.source,
                new.quality,
                record.template.problems,
                tuple(self.after.measures.vector(record.measurements).tolist()),
            )
            last = max(person.last_capture, capture.number)
            after[name] = Person(person.id, name, last, (*person.captures, capture))
            added.append(capture)
            rows.append(
                codec.encode_capture(self.cipher, capture, new.sketch, record.template.strip)
            )
        self._insert(captures, [row for row, _ in rows])
        self._replace_people(list(before.values()), list(after.values()))
        self._count(added, +1)
        return [strip for _, strip in rows]

    def erase(self, gone: Sequence[Person]) -> None:
        self._erase_records([capture for person in gone for capture in person.captures])
        self._replace_people(gone, [])

    def erase_captures(self, person: Person, gone: Sequence[StoredCapture]) -> None:
        """The person stays, and must have a capture by the end of the write."""
        self._erase_records(gone)
        numbers = {capture.number for capture in gone}
        kept = tuple(capture for capture in person.captures if capture.number not in numbers)
        self._replace_people([person], [person._replace(captures=kept)])

    def count_erasure(self) -> None:
        """Have all copies purged of something that was erased, but was no searched record."""
        self._change(newest=self.after.newest + 1, last_erasure=self.after.newest + 1)

    def rewrap_key(self) -> None:
        self._change(wrapped_key=self.cipher.wrapped())
        self.count_erasure()

    def forget_in_audit(self, name: str) -> int:
        """Take a name out of the audit record, and say how many entries had it."""
        return audit.forget(self._transaction, name)

    def drop_measure(self, name: str) -> None:
        """Take a measurement out of every record."""
        self.after.measures.require([name])
        column = self.after.measures.names.index(name)
        update = sql.update(captures).where(captures.c.record == sql.bindparam("key"))
        for numbers in stretches(self.after.newest):
            changed = []
            for row in self._between(captures.c.record, numbers):
                capture = codec.decode_capture(self.cipher, row)
                kept = capture.measurements[:column] + capture.measurements[column + 1 :]
                recoded = codec.recode_capture(
                    self.cipher, row, capture._replace(measurements=kept)
                )
                changed.append({"key": recoded.pop("record"), **recoded})
            if changed:
                self._execute(update, changed)
        self.cases.drop_measure(name)
        self._change(measures=self.after.measures.afresh(without=name))
        self.recount()

    def discard(self, records: Sequence[int], people_ids: Sequence[int] = ()) -> None:
        """Delete rows without reading them. It leaves the counts for the caller to put right."""
        self._delete(captures.c.record, records)
        self._delete(strips.c.number, records)
        self._delete(people.c.id, people_ids)

    def discard_marks(self, digests: Sequence[int]) -> None:
        self._delete(erased_names.c.digest, digests)

    def recount(self) -> None:
        """Work out all counts again from the captures, and make the shards load afresh."""
        self._execute(sql.update(tallies).values(records=0, total=0))
        self._execute(sql.delete(compared))
        self._change(people=0, templates=0, measures=self.after.measures.afresh())
        for ids in stretches(self.after.newest):
            own: dict[int, list[StoredCapture]] = {}
            rows = self._between(captures.c.person, ids)
            for capture in sorted(codec.decode_capture(self.cipher, row) for row in rows):
                own.setdefault(capture.person, []).append(capture)
            listed = [codec.decode_person(self.cipher, r) for r in self._between(people.c.id, ids)]
            self._delete(people.c.id, [row[0] for row in listed])
            kept = [Person(n, name, last, (*own[n],)) for n, name, _, last in listed if n in own]
            self._replace_people([], kept)
            self._count([capture for person in kept for capture in person.captures], +1)
        self._change(revision=self.after.revision + 1)
        self.count_erasure()

    def _erase_records(self, erased: Sequence[StoredCapture]) -> None:
        self.discard([capture.record for capture in erased])
        marks = [
            codec.encode_row(tombstones, number, bucket_of(capture.person), capture.record)
            for number, capture in enumerate(erased, self.after.newest + 1)
        ]
        self._insert(tombstones, marks)
        self._count(erased, -1)
        if erased:
            newest = self.after.newest + len(erased)
            self._change(newest=newest, last_erasure=newest)

    def _replace_people(self, old: Sequence[Person], new: Sequence[Person]) -> None:
        self._delete(people.c.id, [person.id for person in old])
        self._insert(people, [codec.encode_person(self.cipher, person) for person in new])
        measures = self.after.measures.replacing(
            (person.captures for person in old), (person.captures for person in new)
        )
        self._change(people=self.after.people - len(old) + len(new), measures=measures)

    def _count(self, changed: Sequence[StoredCapture], sign: int) -> None:
        counts, totals = Counter[int](), Counter[int]()
        for capture in changed:
            counts[bucket := bucket_of(capture.person)] += sign
            totals[bucket] += sign * capture.record
        if changed:
            self._execute(_COUNT, [{"key": b, "more": counts[b], "sum": totals[b]} for b in counts])
        self._change(templates=self.after.templates + sign * len(changed))

    def _between(self, column: sql.Column[int], numbers: range) -> Sequence[sql.Row[Any]]:
        query = sql.select(column.table).where(column.between(numbers[0], numbers[-1]))
        return self._execute(query).all()

    def _change(self, **changes: Any) -> None:
        self.after = replace(self.after, **changes)
