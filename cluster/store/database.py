"""The database behind a gallery: its transactions, and its failures as irisgrid's errors."""

import json
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy.sql import visitors

from cluster.addresses import POSTGRES_SCHEMES
from cluster.store import schema
from cluster.store.cipher import PLAIN, unwrap
from cluster.store.codec import Corruption, Row
from cluster.store.dialect import Dialect, Fill
from cluster.store.drafts import remove_abandoned_folders
from cluster.store.sqlite import SQLite
from cluster.store.state import OtherFormat, read_wrapped_key
from workers.errors import GalleryError, InvalidRequest

#: A query names at most this many values. SQLite before 3.32 takes no more than 999.
AT_ONCE = 500
#: Seconds between tries at a purge that a long read is holding up.
PURGE_PAUSE = 1
#: In a query, the place of the keys that `rows_for` is given.
KEYS: Any = sql.bindparam("keys", expanding=True)


class Database:
    """`location` is a directory or a PostgreSQL URL. Nothing is opened until it is used."""

    def __init__(self, location: str | Path) -> None:
        self.dialect, self.cipher = _dialect_for(location), PLAIN
        self._next_purge: threading.Timer | None = None
        self._purging = threading.Lock()

    def exists(self) -> bool:
        remove_abandoned_folders(self.dialect.folder)
        with self.failures():
            return self.dialect.exists()

    def has_table(self, table: sql.Table) -> bool:
        with self.reading() as connection:
            return sql.inspect(connection).has_table(table.name)

    def open(self) -> None:
        """Raise unless there is a gallery, and its key is at hand if it has one."""
        name = f"gallery at {self.dialect.name}"
        if not self.exists():
            raise GalleryError(f"there is no {name}; `enroll` makes one")
        with self.reading() as connection:
            self.cipher = unwrap(read_wrapped_key(connection), f"the {name}")
        self.dialect.engine.update_execution_options(cipher=self.cipher)

    def create(self, fill: Fill, replace: bool = False) -> bool:
        """Make the gallery appear whole, unless there is one. Say whether it was made."""
        with self.failures():
            return (replace or not self.dialect.exists()) and self.dialect.create(fill, replace)

    @contextmanager
    def reading(self) -> Iterator[sql.Connection]:
        with self.failures(), self.dialect.engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        """A durable transaction that excludes all other writes, and so puts them in one order."""
        with self.failures(), self.dialect.while_writing():  # noqa: SIM117
            with self._transaction(self.dialect.WRITE) as connection:
                yield connection
                self.dialect.commit(connection)

    @contextmanager
    def writing_lightly(self) -> Iterator[sql.Connection]:
        """A quick transaction for what is no part of the record. It survives `kill -9`."""
        with self.failures(), self.dialect.while_writing():  # noqa: SIM117
            with self._transaction(self.dialect.NOTE) as connection:
                yield connection
                self.dialect.commit(connection)

    @contextmanager
    def snapshot(self) -> Iterator[sql.Connection]:
        with self._transaction(self.dialect.SNAPSHOT) as connection:
            yield connection
            connection.exec_driver_sql("ROLLBACK")

    def purge(self) -> None:
        """Drop copies of deleted rows: now, or else as soon as a long read lets us."""
        with self._purging:
            self._cancel_purge()
            with suppress(GalleryError), self.failures():
                if not self.dialect.purge():
                    self._next_purge = threading.Timer(PURGE_PAUSE, self.purge)
                    self._next_purge.daemon = True
                    self._next_purge.start()

    def close(self) -> None:
        if self._next_purge:
            self.purge()
        with self._purging:
            self._cancel_purge()
        self.dialect.engine.dispose()

    @contextmanager
    def failures(self) -> Iterator[None]:
        name = self.dialect.name
        try:
            with self._damage_as_corruption():
                yield
        except Corruption as mismatch:
            raise mismatch.at(name) from None
        except OtherFormat as other:
            if other.found < schema.FORMAT:
                raise GalleryError(
                    f"the gallery at {name} has been replaced: open it again"
                ) from None
            raise GalleryError(
                f"the gallery at {name} has format {other.found}, from a newer irisgrid; this one "
                f"reads formats up to {schema.FORMAT}. Upgrade irisgrid to open it"
            ) from None
        except (OSError, sql.exc.DBAPIError, sql.exc.TimeoutError) as error:
            raise GalleryError(f"the gallery at {name} failed: {_cause(error)}") from None

    @contextmanager
    def attempt(self, connection: sql.Connection) -> Iterator[None]:
        """Damage raises Corruption, and the transaction can go on."""
        connection.exec_driver_sql("SAVEPOINT attempt")
        try:
            with self._damage_as_corruption():
                yield
        except Corruption:
            connection.exec_driver_sql("ROLLBACK TO attempt")
            raise
        finally:
            with suppress(sql.exc.SQLAlchemyError):
                connection.exec_driver_sql("RELEASE attempt")

    def read_each(
        self, connection: sql.Connection, key: sql.Column[int], numbers: Sequence[int]
    ) -> dict[int, sql.Row[Any] | Corruption]:
        """The rows of the key's table with these numbers, or for each why it cannot be read."""
        query = sql.select(key.table).where(key.in_(numbers))
        try:
            with self.attempt(connection):
                return {row[0]: row for row in connection.execute(query).all()}
        except Corruption as mismatch:
            if len(numbers) == 1:
                return {numbers[0]: mismatch}
        halves = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
        first, second = (self.read_each(connection, key, half) for half in halves)
        return first | second

    @contextmanager
    def _damage_as_corruption(self) -> Iterator[None]:
        try:
            yield
        except (UnicodeDecodeError, json.JSONDecodeError):
            raise Corruption("some text cannot be read") from None
        except sql.exc.DBAPIError as error:
            if error.orig and self.dialect.is_damage(error.orig):
                raise Corruption(_cause(error)) from None
            raise

    @contextmanager
    def _transaction(self, begin: tuple[str, ...]) -> Iterator[sql.Connection]:
        """After an error, the connection rolls back as it returns to its pool."""
        with self.reading() as connection:
            for statement in begin:
                connection.exec_driver_sql(statement)
            yield connection

    def _cancel_purge(self) -> None:
        if self._next_purge:
            self._next_purge.cancel()
        self._next_purge = None


def stretches(newest: int) -> Iterator[range]:
    """The numbers from 1 to `newest`, as many at a time as a query may name."""
    return (range(n, min(n + AT_ONCE, newest + 1)) for n in range(1, newest + 1, AT_ONCE))


def rows_for(
    connection: sql.Connection, query: sql.Executable, keys: Iterable[Any]
) -> Iterator[Any]:
    if len(listed := list(keys)) == 1:
        yield from connection.execute(_for_one_key(query), {"key": listed[0]}).all()
        return
    for start in range(0, len(listed), AT_ONCE):
        yield from connection.execute(query, {"keys": listed[start : start + AT_ONCE]}).all()


def insert_rows(connection: sql.Connection, table: sql.Table, rows: Sequence[Row]) -> None:
    if rows:
        connection.execute(_inserting(table), rows)


def delete_rows(connection: sql.Connection, key: sql.Column[int], values: Iterable[int]) -> None:
    if rows := [{"key": value} for value in values]:
        connection.execute(_deleting(key), rows)


# Building a statement takes longer than running it on one row.
_inserting = cache(sql.insert)


@cache
def _for_one_key(query: Any) -> Any:
    """A list of keys is written into the statement anew each time, which doubles its cost."""

    def with_one_key(element: Any, **_: Any) -> Any:
        is_list = getattr(getattr(element, "right", None), "expanding", False)
        return element.left == sql.bindparam("key") if is_list else None

    return visitors.replacement_traverse(query, {}, with_one_key)


@cache
def _deleting(key: sql.Column[int]) -> sql.Delete:
    return sql.delete(key.table).where(key == sql.bindparam("key"))


def _dialect_for(location: str | Path) -> Dialect:
    if str(location).startswith(POSTGRES_SCHEMES):
        from cluster.store.postgres import PostgreSQL

        return PostgreSQL(str(location))
    if "://" in str(location):
        raise InvalidRequest("this needs the gallery's directory or its postgresql:// URL")
    return SQLite(Path(location))


def _cause(error: Exception) -> str:
    """Without the parts of a driver's message that can quote a row."""
    return str(getattr(error, "orig", error)).partition("\n")[0].partition(" with text ")[0]
