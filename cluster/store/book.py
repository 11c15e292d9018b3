"""A book: a table of small items, each stored whole, encrypted, checksummed and counted."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar

import msgspec
import sqlalchemy as sql

from cluster.store import codec
from cluster.store.cipher import Cipher
from cluster.store.database import AT_ONCE, KEYS, insert_rows, rows_for

Item = TypeVar("Item")


class Book(Generic[Item]):
    """It works inside a snapshot, or inside a write if it is to change anything."""

    table: ClassVar[sql.Table]
    kind: ClassVar[Any]
    #: What to call a row that is damaged. Its first column takes the place of `{}`.
    what: ClassVar[str]
    #: How many of the first columns tell an item from all others.
    key_columns: ClassVar[int] = 1

    def __init__(self, connection: sql.Connection, added: Counter[str]) -> None:
        self._connection, self._cipher = connection, codec.cipher_of(connection)
        self._added = added

    @classmethod
    def columns_of(cls, item: Item, cipher: Cipher) -> tuple[Any, ...]:
        raise NotImplementedError

    @classmethod
    def encode(cls, cipher: Cipher, item: Item) -> codec.Row:
        columns = cls.columns_of(item, cipher)
        place = codec.place_of(cls.table.name, *columns)
        body = cipher.encrypt("detail", msgspec.msgpack.encode(item), place)
        return codec.encode_row(cls.table, *columns, body, cipher=cipher)

    @classmethod
    def decode(cls, cipher: Cipher, row: Sequence[Any]) -> Item:
        *columns, body = codec.decode_row(row, what := cls.what.format(f"{row[0]!r:.20}"), cipher)
        place = codec.place_of(cls.table.name, *columns)
        item: Item = _decoder(cls.kind).decode(codec.decrypt(cipher, "detail", body, place, what))
        return item

    def add(self, items: Iterable[Item]) -> None:
        rows = [self.encode(self._cipher, item) for item in items]
        insert_rows(self._connection, self.table, rows)
        self._added[self.table.name] += len(rows)

    def put(self, *items: Item) -> None:
        """In the place of any that have their keys."""
        self.remove(items)
        self.add(items)

    def remove(self, items: Iterable[Item]) -> None:
        for item in items:
            self.discard(*self.columns_of(item, self._cipher)[: self.key_columns])

    def discard(self, *key: Any) -> None:
        """Delete the rows whose first columns have these values, without reading them."""
        values = {f"key{n}": value for n, value in enumerate(key)}
        gone = self._connection.execute(_deleting(self.table, len(key)), values).rowcount
        self._added[self.table.name] -= gone

    def count(self) -> int:
        return self._connection.scalar(sql.select(sql.func.count()).select_from(self.table)) or 0

    def __iter__(self) -> Iterator[Item]:
        """All of them, in the order of the first column."""
        first = self.table.c[0]
        keys = self._connection.scalars(sql.select(first).distinct().order_by(first)).all()
        for start in range(0, len(keys), AT_ONCE):
            yield from self._find(first.name, keys[start : start + AT_ONCE])

    def _find(self, column: str, values: Iterable[Any]) -> list[Item]:
        rows = rows_for(self._connection, _finding(self.table, column), values)
        return [self.decode(self._cipher, row) for row in rows]

    def _page(self, limit: int, *conditions: sql.ColumnElement[bool]) -> list[Item]:
        query = sql.select(self.table).where(*conditions).order_by(self.table.c[0]).limit(limit)
        return [self.decode(self._cipher, row) for row in self._connection.execute(query).all()]


_decoder = cache(msgspec.msgpack.Decoder)


@cache
def _finding(table: sql.Table, column: str) -> sql.Select[Any]:
    return sql.select(table).where(table.c[column].in_(KEYS)).order_by(*list(table.c)[:-2])


@cache
def _deleting(table: sql.Table, columns: int) -> sql.Delete:
    return sql.delete(table).where(
        *(table.c[n] == sql.bindparam(f"key{n}") for n in range(columns))
    )
