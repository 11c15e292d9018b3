"""The changes that one write can make. Each keeps the counts, the tallies and the model in step."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import sqlalchemy as sql

from cluster.model.buckets import bucket_of
from cluster.model.capture import NewCapture, StoredCapture
from cluster.model.person import Person
from cluster.model.policy import Policy
from cluster.store import codec
from cluster.store.database import Database, delete_rows, insert_rows, stretches
from cluster.store.reader import Reader
from cluster.store.schema import captures, compared, people, strips, tallies, tombstones
from cluster.store.state import GalleryState, read_state
from workers.pose import FOOTINGS

_COUNT = (
    sql.update(tallies)
    .where(tallies.c.bucket == sql.bindparam("key"))
    .values(
        records=tallies.c.records + sql.bindparam("more"),
        total=tallies.c.total + sql.bindparam("sum"),
    )
)


class Revision(NamedTuple):
    """What becomes of one person."""

    #: None for someone who is new.
    before: Person | None
    #: With those of their captures that stay. None for someone who goes.
    after: Person | None
    added: Sequence[NewCapture] = ()


class Writer(Reader):
    """It works inside a write's transaction. Whoever began that saves its `state` in the end."""

    def __init__(self, database: Database, connection: sql.Connection) -> None:
        super().__init__(database, connection)
        self._execute = connection.execute
        self._insert = partial(insert_rows, connection)
        self._delete = partial(delete_rows, connection)
        self._state = read_state(connection)

    def state(self) -> GalleryState:
        """With the changes so far."""
        if any((added := self.books.added).values()):
            added.update(self._state.book_rows)
            self._change(book_rows=dict(added))
            added.clear()
        return self._state

    def declare(self, names: Sequence[str], noise: Sequence[float]) -> None:
        self._change(measures=self._state.measures.declaring(names, noise))

    def set_policy(self, policy: Policy) -> None:
        self._change(policy=policy)

    def new_id(self) -> int:
        """For someone who has no capture yet. Others take the number of their first record."""
        self._change(newest=self._state.newest + 1)
        return self._state.newest

    def reserve_case_numbers(self, last: int) -> None:
        self._change(last_case=last)

    def new_case_number(self) -> int:
        self._change(last_case=self._state.last_case + 1)
        return self._state.last_case

    def revise(self, revisions: Sequence[Revision]) -> list[Person]:
        """Return those who are there afterwards. Shards know a record by its number, and never see
        it change: to alter a capture, leave it out and add it again.
        """
        for before, after, _ in revisions:
            kept = {capture.record for capture in after.captures} if after else set()
            self._erase_records(
                [c for c in before.captures if c.record not in kept] if before else []
            )
        count, first = sum(len(one.added) for one in revisions), self._state.newest + 1
        self._change(newest=self._state.newest + count)
        stored, pixels = self.adopt(revisions, range(first, first + count))
        self._insert(strips, pixels)
        return stored

    def adopt(
        self, revisions: Sequence[Revision], records: Sequence[int]
    ) -> tuple[list[Person], list[codec.Row]]:
        """Number the added captures so, and store all but their strips, which it returns."""
        numbers, stored, added, rows = iter(records), [], [], []
        for _, person, new in revisions:
            if not person:
                continue
            last = max([person.last_capture, *(capture.number or 0 for capture in new)])
            own: list[StoredCapture] = []
            for capture, record in zip(new, numbers, strict=False):
                last += not capture.number
                owner = person.id or (own[0].record if own else record)
                own.append(self._as_stored(capture, record, owner, capture.number or last))
                strip = capture.record.template.strip
                rows.append(codec.encode_capture(self.cipher, own[-1], capture.sketch, strip))
            key, held = person.id or own[0].record, (*person.captures, *own)
            stored.append(Person(key, person.name, last, held, person.exception))
            added += own
        self._insert(captures, [row for row, _ in rows])
        self._replace_people([one.before for one in revisions if one.before], stored)
        self._count(added, +1)
        return stored, [strip for _, strip in rows]

    def note_dedupe(self, upto: int) -> None:
        """Every record up to this number has been checked for duplicates."""
        if self._state.deduped_upto < upto <= self._state.newest:
            later = (captures.c.record > upto) & (captures.c.is_deferred == 1)
            left = self._execute(sql.select(sql.func.count()).where(later)).scalar_one()
            self._change(deduped_upto=upto, deferred=left)

    def count_erasure(self) -> None:
        """Have all copies purged of something that was erased, but was no searched record."""
        self._change(last_erasure=self.new_id())

    def rewrap_key(self) -> None:
        self._change(wrapped_key=self.cipher.wrapped())
        self.count_erasure()

    def drop_measure(self, name: str) -> None:
        """Take a measurement out of every record."""
        self._state.measures.require([name])
        column = self._state.measures.names.index(name)
        update = sql.update(captures).where(captures.c.record == sql.bindparam("key"))
        for numbers in stretches(self._state.newest):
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
        for one in self.books.waiting:
            if one.capture.record.measurements.pop(name, None) is not None:
                self.books.waiting.discard(one.case, one.number)
                self.books.waiting.add([one])
        self._change(measures=self._state.measures.afresh(without=name))
        self.recount()

    def discard(self, records: Sequence[int], people_ids: Sequence[int] = ()) -> None:
        """Delete rows without reading them. It leaves the counts for the caller to put right."""
        self._delete(captures.c.record, records)
        self._delete(strips.c.number, records)
        self._delete(people.c.id, people_ids)

    def recount(self) -> None:
        """Work out all counts again from the rows, and make the shards load afresh."""
        self._execute(sql.update(tallies).values(records=0, total=0))
        self._execute(sql.delete(compared))
        self._change(people=0, templates=0, deferred=0, measures=self._state.measures.afresh())
        self._change(footings=GalleryState.footings)
        for ids in stretches(self._state.newest):
            own: dict[int, list[StoredCapture]] = {}
            rows = self._between(captures.c.person, ids)
            for capture in sorted(codec.decode_capture(self.cipher, row) for row in rows):
                own.setdefault(capture.person, []).append(capture)
            rows = self._between(people.c.id, ids)
            listed = [codec.decode_person(self.cipher, row)[0] for row in rows]
            self._delete(people.c.id, [person.id for person in listed])
            whole = [person._replace(captures=(*own.get(person.id, ()),)) for person in listed]
            kept = [person for person in whole if person.captures or person.exception]
            self._replace_people([], kept)
            self._count([capture for person in kept for capture in person.captures], +1)
        books = self.books
        books.added.clear()
        rows_by_table = {book.table.name: book.count() for book in books.of_cases + books.others}
        self._change(revision=self._state.revision + 1, book_rows=rows_by_table)
        self.count_erasure()

    def _as_stored(self, new: NewCapture, record: int, person: int, number: int) -> StoredCapture:
        given, template = new.record, new.record.template
        return StoredCapture(
            *(record, person, number, given.eye, new.eye_number, new.standing, new.is_deferred),
            *(new.time, new.quality, template.posed.pose, template.clarity),
            *(template.problems, new.digest, given.source),
            new.origins,
            tuple(self._state.measures.vector(given.measurements).tolist()),
        )

    def _erase_records(self, erased: Sequence[StoredCapture]) -> None:
        if not erased:
            return
        self.discard([capture.record for capture in erased])
        marks = [
            codec.encode_row(tombstones, number, bucket_of(capture.person), capture.record)
            for number, capture in enumerate(erased, self._state.newest + 1)
        ]
        self._insert(tombstones, marks)
        self._count(erased, -1)
        newest = self._state.newest + len(erased)
        self._change(newest=newest, last_erasure=newest)

    def _replace_people(self, old: Sequence[Person], new: Sequence[Person]) -> None:
        self._delete(people.c.id, [person.id for person in old])
        self._insert(people, [codec.encode_person(self.cipher, person) for person in new])
        measures = self._state.measures.replacing(
            (person.captures for person in old), (person.captures for person in new)
        )
        self._change(people=self._state.people - len(old) + len(new), measures=measures)

    def _count(self, changed: Sequence[StoredCapture], sign: int) -> None:
        counts, totals = Counter[int](), Counter[int]()
        for capture in changed:
            counts[bucket := bucket_of(capture.person)] += sign
            totals[bucket] += sign * capture.record
        if changed:
            self._execute(_COUNT, [{"key": b, "more": counts[b], "sum": totals[b]} for b in counts])
        state = self._state
        deferred = state.deferred + sign * sum(map(state.awaits_dedupe, changed))
        footings = list(state.footings)
        for capture in changed:
            footings[FOOTINGS.index(capture.pose.footing)] += sign
        self._change(templates=sum(footings), footings=tuple(footings), deferred=deferred)

    def _between(self, column: sql.Column[int], numbers: range) -> Sequence[sql.Row[Any]]:
        query = sql.select(column.table).where(column.between(numbers[0], numbers[-1]))
        return self._execute(query).all()

    def _change(self, **changes: Any) -> None:
        self._state = replace(self._state, **changes)
