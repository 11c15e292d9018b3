"""All that differs between a SQLite file and a PostgreSQL database."""

import os
import threading
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, Protocol

import sqlalchemy as sql

from cluster.addresses import POSTGRES_SCHEMES, without_password
from cluster.store import schema
from workers.errors import GalleryError, InvalidRequest

FILE_NAME = "gallery.sqlite"
#: How long a write waits for another, in seconds.
LOCK_TIMEOUT = 60

#: Creates the tables and their first rows, inside a transaction.
Fill = Callable[[sql.Connection], None]


class Dialect(Protocol):
    #: Where the gallery is, for other processes, and as it may be shown.
    location: str
    name: str
    #: Its connections commit each statement, unless they are told to begin.
    engine: sql.Engine
    #: Held by a thread while it writes.
    turn: AbstractContextManager[Any]
    #: Statements that begin a write, one that may be lost with the power, and a consistent read.
    WRITE: tuple[str, ...]
    NOTE: tuple[str, ...]
    SNAPSHOT: tuple[str, ...]
    #: Statements that drop copies of deleted rows.
    PURGE: tuple[str, ...]

    def exists(self) -> bool: ...

    def create(self, fill: Fill) -> bool:
        """Make the gallery appear whole. False if another process was first."""

    def joined(self, column: sql.Column[bytes]) -> sql.ColumnElement[bytes]:
        """A column's values in all rows, end to end."""


def dialect_for(location: str | Path) -> Dialect:
    if str(location).startswith(POSTGRES_SCHEMES):
        return PostgreSQL(str(location))
    if "://" in str(location):
        raise InvalidRequest("this needs the gallery's directory or its postgresql:// URL")
    return SQLite(Path(location))


def _engine(url: sql.URL, **options: Any) -> sql.Engine:
    return sql.create_engine(
        url, isolation_level="AUTOCOMMIT", hide_parameters=True, pool_use_lifo=True, **options
    )


class SQLite:
    WRITE: tuple[str, ...] = ("PRAGMA synchronous = FULL", "BEGIN IMMEDIATE")
    NOTE: tuple[str, ...] = ("PRAGMA synchronous = NORMAL", "BEGIN IMMEDIATE")
    SNAPSHOT: tuple[str, ...] = ("BEGIN",)
    # This waits for readers, and holds up writers meanwhile, so it does not wait for long.
    PURGE: tuple[str, ...] = (
        "PRAGMA busy_timeout = 5000",
        "PRAGMA wal_checkpoint(TRUNCATE)",
        f"PRAGMA busy_timeout = {1000 * LOCK_TIMEOUT}",
    )

    def __init__(self, directory: Path) -> None:
        self.location, self.name = str(directory.absolute()), str(directory)
        self._path = directory.absolute() / FILE_NAME
        self.engine = self._connect(self._path)
        # SQLite's own way to wait for a writer is to sleep and try again.
        self.turn: AbstractContextManager[Any] = threading.Lock()

    def exists(self) -> bool:
        return self._path.exists()

    def create(self, fill: Fill) -> bool:
        """The file is built aside and linked into place."""
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self._path.with_name(f"{uuid.uuid4().hex}.new")
        draft.touch(mode=0o600)
        engine = self._connect(draft)
        try:
            with engine.connect() as connection:
                connection.exec_driver_sql("BEGIN")
                fill(connection)
                connection.exec_driver_sql("COMMIT")
                connection.exec_driver_sql("PRAGMA journal_mode = WAL").all()
            engine.dispose()
            with suppress(FileExistsError):
                os.link(draft, self._path)
                return True
            return False
        finally:
            engine.dispose()
            draft.unlink()

    def joined(self, column: sql.Column[bytes]) -> sql.ColumnElement[bytes]:
        return sql.cast(sql.func.group_concat(column, ""), sql.LargeBinary)

    @staticmethod
    def _connect(path: Path) -> sql.Engine:
        url = sql.URL.create("sqlite", database=str(path))
        engine = _engine(url, connect_args={"timeout": LOCK_TIMEOUT}, pool_size=0)

        @sql.event.listens_for(engine, "connect")
        def configure(connection: Any, _: Any) -> None:
            connection.execute("PRAGMA secure_delete = ON")

        return engine


class PostgreSQL:
    # The limit on idling frees the gallery's row from a writer that was cut off.
    WRITE: tuple[str, ...] = (
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on;"
        f"SET LOCAL lock_timeout = '{LOCK_TIMEOUT}s';"
        "SET LOCAL idle_in_transaction_session_timeout = '20s'",
    )
    NOTE: tuple[str, ...] = ("BEGIN",)
    SNAPSHOT: tuple[str, ...] = ("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",)
    PURGE: tuple[str, ...] = ()

    def __init__(self, url: str) -> None:
        self.location, self.name = url, without_password(url)
        self.turn: AbstractContextManager[Any] = nullcontext()
        try:
            parsed = sql.make_url(url).set(drivername="postgresql+psycopg")
        except (ValueError, sql.exc.ArgumentError):
            raise GalleryError(f"{self.name} is not a PostgreSQL URL") from None
        # Without these, a connection across a partition hangs for hours.
        patience = {"connect_timeout": "10", "keepalives_idle": "5", "keepalives_interval": "2"}
        query = {**patience, "tcp_user_timeout": "15000", **parsed.query}
        self.engine = _engine(
            parsed.set(query=query),
            pool_pre_ping=True,
            pool_size=8,
            max_overflow=0,
            pool_timeout=2 * LOCK_TIMEOUT,
        )

    def exists(self) -> bool:
        return sql.inspect(self.engine).has_table(schema.gallery.name)

    def create(self, fill: Fill) -> bool:
        with self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN; SELECT pg_advisory_xact_lock(hashtext('irisgrid'))")
            if first := not sql.inspect(connection).has_table(schema.gallery.name):
                fill(connection)
                # Strips hardly compress, and trying would take longer than the rest of a write.
                connection.exec_driver_sql("ALTER TABLE strips ALTER pixels SET STORAGE EXTERNAL")
            connection.exec_driver_sql("COMMIT")
        return first

    def joined(self, column: sql.Column[bytes]) -> sql.ColumnElement[bytes]:
        return sql.func.string_agg(column, sql.literal(b""), type_=sql.LargeBinary)
