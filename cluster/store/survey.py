"""A walk over every record, which sorts the intact from the damaged."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import sqlalchemy as sql

from cluster.model.buckets import BUCKETS, bucket_of
from cluster.model.capture import StoredCapture
from cluster.model.status import Damage, DoubtfulCapture
from cluster.store import codec
from cluster.store.book_survey import BookSurvey, IntactRows
from cluster.store.codec import Corruption
from cluster.store.database import Database, stretches
from cluster.store.events import EventLog
from cluster.store.schema import captures, metadata, people, strips, tallies
from cluster.store.state import read_state

#: Called between the steps of long work, with how much is done and of how much. It may raise.
OnStep = Callable[[int, int], None]

_KEYS = (people.c.id, captures.c.record, strips.c.number)


class Survey:
    """It reads one snapshot, by number and through no index. What it finds is whole in the end."""

    def __init__(self, database: Database, connection: sql.Connection) -> None:
        self._database, self._connection = database, connection
        self.state, self._cipher = read_state(connection), database.cipher
        self.damage: list[Damage] = []
        self.damaged_people: list[int] = []
        self.intact_records = 0
        self.to_review: list[DoubtfulCapture] = []
        self.books = BookSurvey(database, connection, self.damage)
        #: For each person's id, how many of their captures have not been met.
        self._unmet = np.zeros(self.state.newest + 1, np.int32)
        self._tallies = np.zeros((BUCKETS, 2), np.int64)

    def walk(self, on_step: OnStep) -> Iterator[IntactRows]:
        for numbers in stretches(self.state.newest):
            rows = (self._people(numbers), *self._records(numbers))
            yield {key.table.name: own for key, own in zip(_KEYS, rows, strict=True)}
            on_step(numbers[-1], self.state.newest)
        strays = {number for key in _KEYS for number in self._out_of_range(key)}
        self.damaged_people += strays
        self.damage += [Damage("no record was ever given this number", n) for n in sorted(strays)]
        for person in np.flatnonzero(self._unmet > 0).tolist():
            lost = f"{self._unmet[person]} of the subject's captures cannot be found"
            self.damage.append(Damage(lost, subject=self._names([person]).get(person)))
        if not self.damage:
            self._compare_counts()
        for intact in self.books.walk(self.state.book_rows):
            yield intact
            on_step(self.state.newest, self.state.newest)

    def check_structure(self) -> None:
        """What a copy need not look at, as it makes its own."""
        try:
            with self._database.attempt(self._connection):
                # Damage to a table's own definition shows only when that table is used.
                for table in metadata.tables.values():
                    self._connection.execute(sql.select(table).limit(1)).all()
                faults = self._database.dialect.structural_faults(self._connection)
                if missing := EventLog(self._connection).missing():
                    lost = f"{len(missing):,} events are missing, from number {missing[0]} on"
                    self.damage.append(Damage(lost))
        except Corruption as mismatch:
            faults = [str(mismatch)]
        self.damage += [Damage(f"the database's structure: {fault}") for fault in faults]

    def _people(self, ids: range) -> list[Any]:
        intact = []
        for person, row in self._read(people.c.id, ids).items():
            try:
                count = codec.decode_person(self._cipher, _present(row))[1]
            except Corruption as mismatch:
                self.damaged_people.append(person)
                name = None if isinstance(row, Corruption) else repr(row.name)[1:-1]
                self.damage.append(Damage(str(mismatch), subject=name))
            else:
                self._unmet[person] += count
                intact.append(row)
        return intact

    def _records(self, numbers: range) -> tuple[list[Any], list[Any]]:
        rows, pixels = (self._read(key, numbers) for key in (captures.c.record, strips.c.number))
        names = self._names([getattr(row, "person", None) for row in rows.values()])
        intact = []
        for record in (n for n in numbers if n in rows or n in pixels):
            row = rows.get(record)
            person: Any = getattr(row, "person", None)
            if person in names:
                self._unmet[person] -= 1
            capture: StoredCapture | None = None
            try:
                capture = codec.decode_capture(self._cipher, row := _present(row))
                strip = _present(pixels.get(record), "its strip").pixels
                codec.decode_strip(
                    self._cipher, record, person, row.strip_checksum, capture.pose, strip
                )
                if person not in names:
                    raise Corruption("its subject's name is lost")
            except Corruption as mismatch:
                number = capture.number if capture else None
                self.damage.append(Damage(str(mismatch), record, names.get(person), number))
            else:
                self._tallies[bucket_of(person)] += (1, record)
                intact.append(record)
                if not capture.eye_number:
                    doubtful = DoubtfulCapture(names[person], capture.number, capture.standing)
                    self.to_review.append(doubtful)
        self.intact_records += len(intact)
        return [rows[record] for record in intact], [pixels[record] for record in intact]

    def _names(self, ids: Sequence[Any]) -> dict[int, str]:
        """The names of those people whose rows are intact."""
        names = {}
        for row in self._read(people.c.id, list({n for n in ids if isinstance(n, int)})).values():
            with suppress(Corruption):
                person, _ = codec.decode_person(self._cipher, _present(row))
                names[person.id] = person.name
        return names

    def _out_of_range(self, key: sql.Column[int]) -> Sequence[int]:
        query = sql.select(key).where((key < 1) | (key > self.state.newest))
        with suppress(Corruption), self._database.attempt(self._connection):
            return self._connection.scalars(query).all()
        return []

    def _compare_counts(self) -> None:
        query = sql.select(tallies.c.records, tallies.c.total).order_by(tallies.c.bucket)
        with suppress(Corruption), self._database.attempt(self._connection):
            stored = list(map(list, self._connection.execute(query).all()))
            if stored == self._tallies.tolist() and self.state.templates == self.intact_records:
                return
        self.damage.append(Damage("the gallery's counts do not agree with its records"))

    def _read(self, key: sql.Column[int], numbers: Sequence[int]) -> dict[int, Any]:
        return self._database.read_each(self._connection, key, numbers)


def _present(row: Any, what: str = "its description") -> Any:
    if isinstance(row, Corruption):
        raise Corruption(f"it cannot be read: {row}")
    if row is None:
        raise Corruption(f"{what} is missing")
    return row
