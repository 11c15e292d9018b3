"""A walk over the cases and the marks of erasure, which sorts the intact from the damaged."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sql

from cluster.model.records import Damage
from cluster.store import casebook
from cluster.store.codec import Corruption
from cluster.store.database import AT_ONCE, Database
from cluster.store.schema import case_names, cases, erased_names, waiting_captures

#: Each table's column that holds a case's number.
_KEYS = (cases.c.number, case_names.c.case_number, waiting_captures.c.case_number)
#: A case may hold many strips, so few are read at a time.
_CASES_AT_ONCE = 100

#: Rows that have been verified, by the name of their table.
IntactRows = dict[str, list[Any]]


class CaseSurvey:
    """A case counts as damaged as a whole, if any of its rows is."""

    def __init__(
        self, database: Database, connection: sql.Connection, damage: list[Damage]
    ) -> None:
        self._database, self._connection, self._damage = database, connection, damage
        self.damaged_cases: list[int] = []
        self.damaged_marks: list[int] = []

    def walk(self) -> Iterator[IntactRows]:
        numbers = sorted({number for key in _KEYS for number in self._values_of(key)}, key=_order)
        for start in range(0, len(numbers), _CASES_AT_ONCE):
            yield self._cases(numbers[start : start + _CASES_AT_ONCE])
        digests = self._values_of(erased_names.c.digest)
        for start in range(0, len(digests), AT_ONCE):
            yield self._marks(digests[start : start + AT_ONCE])

    def _cases(self, numbers: Sequence[int]) -> IntactRows:
        found = [self._rows_by(key, numbers) for key in _KEYS]
        intact: IntactRows = defaultdict(list)
        for number in numbers:
            own = [rows[number] for rows in found]
            name = None
            try:
                if not own[0]:
                    raise Corruption(f"case {number!r:.20} is missing")
                case = casebook.decode_case(own[0][0])
                name = case.parties[0].subject
                if {*map(tuple, own[1])} != {(*r.values(),) for r in casebook.encode_names(case)}:
                    raise Corruption(f"the names in case {number} are not those that were written")
                casebook.decode_waiting(self._database.cipher, case, own[2])
            except Corruption as mismatch:
                self.damaged_cases.append(number)
                self._damage.append(Damage(str(mismatch), subject=name))
            else:
                for key, rows in zip(_KEYS, own, strict=True):
                    intact[key.table.name] += rows
        return intact

    def _marks(self, digests: Sequence[int]) -> IntactRows:
        intact = []
        for digest, rows in self._rows_by(erased_names.c.digest, digests).items():
            try:
                intact += [row for row in rows if casebook.decode_mark(row) == digest]
            except Corruption as mismatch:
                self.damaged_marks.append(digest)
                self._damage.append(Damage(str(mismatch)))
        return {erased_names.name: intact}

    def _values_of(self, key: sql.Column[int]) -> Sequence[int]:
        return [row[0] for row in self._read(sql.select(key).distinct(), key.table)]

    def _rows_by(self, key: sql.Column[int], values: Sequence[int]) -> dict[int, list[Any]]:
        """Each of these tables has the key as its first column."""
        rows = defaultdict(list)
        for row in self._read(sql.select(key.table).where(key.in_(values)), key.table):
            rows[row[0]].append(row)
        return rows

    def _read(self, query: sql.Executable, table: Any) -> Sequence[Any]:
        try:
            with self._database.attempt(self._connection):
                return self._connection.execute(query).all()
        except Corruption as mismatch:
            self._damage.append(Damage(f"part of the table {table} is lost: {mismatch}"))
            return []


def _order(number: Any) -> int:
    """In a damaged SQLite file, a number may have any type."""
    return number if isinstance(number, int) else 0
