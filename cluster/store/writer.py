"""The changes that one write can make. Each keeps the counts, the tallies and the model in step."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sqlalchemy as sql

from cluster.records import Person, Record, StoredCapture, bucket_of
from cluster.store import codec
from cluster.store.database import Database, stretches
from cluster.store.reader import Reader
from cluster.store.schema import captures, compared, people, strips, tallies, tombstones
from cluster.store.state import read_state
from workers.quality import reach
from workers.sketch import make_sketch
from workers.strip import SHAPE
from workers.template import DIGEST_BYTES, Template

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

    @classmethod
    def of(cls, record: Record) -> "NewCapture":
        strip = record.template.strip
        return cls(record, make_sketch(strip), int(reach(strip)))

    @classmethod
    def compile(cls) -> None:
        """Compiling kernels can take longer than PostgreSQL lets a write stand idle."""
        noise = np.random.default_rng(0).bytes(SHAPE[0] * SHAPE[1])
        cls.of(Record("noise", Template(noise, noise[:DIGEST_BYTES])))


class Writer(Reader):
    """It works inside a write's transaction. Whoever began that saves `after` in the end."""

    def __init__(self, database: Database, connection: sql.Connection) -> None:
        super().__init__(database, connection)
        self._execute = connection.execute
        #: The state with the changes so far.
        self.after = read_state(connection)

    def declare(self, names: Sequence[str], noise: Sequence[float]) -> None:
        self._change(measures=self.after.measures.declaring(names, noise))

    def add(self, named: Sequence[tuple[str, NewCapture]]) -> None:
        """Add each capture to the person with exactly that name, who is made if need be."""
        numbered = [(n, *pair) for n, pair in enumerate(named, self.after.newest + 1)]
        self._insert(strips, self.adopt(numbered, int(time.time())))
        self._change(newest=self.after.newest + len(named))

    def adopt(
        self, numbered: Sequence[tuple[int, str, NewCapture]], now: int | None
    ) -> list[codec.Row]:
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
                person.last_capture + 1,
                record.eye,
                record.template.digest,
                now,
                record.source,
                new.quality,
                record.template.problems,
                tuple(self.after.measures.vector(record.measurements).tolist()),
            )
            after[name] = Person(person.id, name, capture.number, (*person.captures, capture))
            added.append(capture)
            rows.append(codec.encode_capture(capture, new.sketch, record.template.strip))
        self._insert(captures, [row for row, _ in rows])
        self._replace_people(list(before.values()), list(after.values()))
        self._count(added, +1)
        return [strip for _, strip in rows]

    def erase(self, gone: Sequence[Person]) -> None:
        erased = [capture for person in gone for capture in person.captures]
        self.discard([capture.record for capture in erased])
        marks = [
            codec.encode_row(tombstones, number, bucket_of(capture.person), capture.record)
            for number, capture in enumerate(erased, self.after.newest + 1)
        ]
        self._insert(tombstones, marks)
        self._replace_people(gone, [])
        self._count(erased, -1)
        if erased:
            newest = self.after.newest + len(erased)
            self._change(newest=newest, last_erasure=newest)

    def drop_measure(self, name: str) -> None:
        """Take a measurement out of every record."""
        self.after.measures.require([name])
        column = self.after.measures.names.index(name)
        update = sql.update(captures).where(captures.c.record == sql.bindparam("key"))
        for numbers in stretches(self.after.newest):
            changed = []
            for row in self._between(captures.c.record, numbers):
                capture = codec.decode_capture(row)
                kept = capture.measurements[:column] + capture.measurements[column + 1 :]
                recoded = codec.recode_capture(row, capture._replace(measurements=kept))
                changed.append({"key": recoded.pop("record"), **recoded})
            if changed:
                self._execute(update, changed)
        self._change(measures=self.after.measures.afresh(without=name))
        self.recount()

    def discard(self, records: Sequence[int], people_ids: Sequence[int] = ()) -> None:
        """Delete rows without reading them. It leaves the counts for the caller to put right."""
        self._delete(captures.c.record, records)
        self._delete(strips.c.number, records)
        self._delete(people.c.id, people_ids)

    def recount(self) -> None:
        """Work out all counts again from the captures, and make the shards load afresh."""
        self._execute(sql.update(tallies).values(records=0, total=0))
        self._execute(sql.delete(compared))
        self._change(people=0, templates=0, measures=self.after.measures.afresh())
        for ids in stretches(self.after.newest):
            own: dict[int, list[StoredCapture]] = {}
            for capture in sorted(map(codec.decode_capture, self._between(captures.c.person, ids))):
                own.setdefault(capture.person, []).append(capture)
            listed = [codec.decode_row(r, "a name") for r in self._between(people.c.id, ids)]
            self._delete(people.c.id, [row[0] for row in listed])
            kept = [Person(n, name, last, (*own[n],)) for n, name, _, last in listed if n in own]
            self._replace_people([], kept)
            self._count([capture for person in kept for capture in person.captures], +1)
        newest = self.after.newest + 1
        self._change(revision=self.after.revision + 1, newest=newest, last_erasure=newest)

    def _replace_people(self, old: Sequence[Person], new: Sequence[Person]) -> None:
        self._delete(people.c.id, [person.id for person in old])
        rows = [
            codec.encode_row(people, p.id, p.name, len(p.captures), p.last_capture) for p in new
        ]
        self._insert(people, rows)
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

    def _insert(self, table: sql.Table, rows: Sequence[codec.Row]) -> None:
        if rows:
            self._execute(sql.insert(table), rows)

    def _delete(self, key: sql.Column[int], values: Iterable[int]) -> None:
        if rows := [{"key": value} for value in values]:
            self._execute(sql.delete(key.table).where(key == sql.bindparam("key")), rows)

    def _change(self, **changes: Any) -> None:
        self.after = replace(self.after, **changes)
