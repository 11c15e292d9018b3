"""A walk over the books, which sorts the intact rows from the damaged, and notices missing ones."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sql

from cluster.model.case import StoredCase
from cluster.model.status import Damage
from cluster.store.book import Book
from cluster.store.books import Books
from cluster.store.codec import Corruption
from cluster.store.database import Database

#: A case may hold many strips, so few are read at a time.
_AT_ONCE = 100

#: Rows that have been verified, by the name of their table.
IntactRows = dict[str, list[Any]]


class BookSurvey:
    """Rows count as damaged together with all that share their first column: a case as a whole."""

    def __init__(
        self, database: Database, connection: sql.Connection, damage: list[Damage]
    ) -> None:
        self._database, self._connection, self._damage = database, connection, damage
        #: By the name of a table, the first columns of the rows that cannot be trusted.
        self.damaged: defaultdict[str, list[Any]] = defaultdict(list)
        self._rows = Counter[str]()

    def walk(self, written: Mapping[str, int]) -> Iterator[IntactRows]:
        """`written` is how many rows each book should have."""
        books = Books(self._connection)
        for together in (books.of_cases, *([book] for book in books.others)):
            tables, found = [book.table for book in together], len(self._damage)
            firsts = (self._read(sql.select(table.c[0]).distinct(), table) for table in tables)
            keys = list(dict.fromkeys(row[0] for rows in firsts for row in rows))
            for start in range(0, len(keys), _AT_ONCE):
                yield self._verify(together, keys[start : start + _AT_ONCE])
            short = [t for t in tables if self._rows[t.name] != written.get(t.name, 0)]
            if short and len(self._damage) == found:
                table = short[0].name
                counts = f"{self._rows[table]:,} rows, where {written.get(table, 0):,} were written"
                self._damage.append(Damage(f"the table {table} has {counts}"))

    def _verify(self, books: Sequence[Book[Any]], keys: Sequence[Any]) -> IntactRows:
        found = [self._rows_by(book.table, keys) for book in books]
        intact: IntactRows = defaultdict(list)
        for key in keys:
            own = [rows[key] for rows in found]
            try:
                items = [
                    [book.decode(self._database.cipher, row) for row in rows]
                    for book, rows in zip(books, own, strict=True)
                ]
                if len(books) > 1:
                    _require_whole_case(key, *items)
            except Corruption as mismatch:
                self._damage.append(Damage(str(mismatch)))
                for book in books:
                    self.damaged[book.table.name].append(key)
            else:
                for book, rows in zip(books, own, strict=True):
                    intact[book.table.name] += rows
                    self._rows[book.table.name] += len(rows)
        return intact

    def _rows_by(self, table: sql.Table, keys: Sequence[Any]) -> dict[Any, list[Any]]:
        rows = defaultdict(list)
        for row in self._read(sql.select(table).where(table.c[0].in_(keys)), table):
            rows[row[0]].append(row)
        return rows

    def _read(self, query: sql.Executable, table: sql.Table) -> Sequence[Any]:
        try:
            with self._database.attempt(self._connection):
                return self._connection.execute(query).all()
        except Corruption as mismatch:
            self._damage.append(Damage(f"part of the table {table} is lost: {mismatch}"))
            return []


def _require_whole_case(
    number: Any, cases: Sequence[StoredCase], links: Sequence[Any], waiting: Sequence[Any]
) -> None:
    if not cases:
        raise Corruption(f"case {number!r:.20} is missing")
    if {link.person for link in links} != {party.person for party in cases[0].parties}:
        raise Corruption(f"the people in case {number} are not those that were written")
    if len(waiting) != cases[0].waiting:
        raise Corruption(f"the captures of case {number} are not those that were written")
