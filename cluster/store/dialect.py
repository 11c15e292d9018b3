"""What differs between a SQLite file and a PostgreSQL database."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

import sqlalchemy as sql

#: How long a write waits for another, in seconds.
LOCK_TIMEOUT = 60

#: Creates the tables and their first rows, inside a transaction.
Fill = Callable[[sql.Connection], None]


class Dialect(Protocol):
    #: Where the gallery is, for other processes, and as it may be shown.
    location: str
    name: str
    #: Where this machine keeps what must outlast the store itself.
    folder: Path
    #: Its connections commit each statement, unless they are told to begin.
    engine: sql.Engine
    #: Statements that begin a durable write which excludes all others, a write that may be lost
    #: with the power, and a consistent read.
    WRITE: tuple[str, ...]
    NOTE: tuple[str, ...]
    SNAPSHOT: tuple[str, ...]
    #: Statements after which a WRITE is alone in adding events until it ends, as a NOTE always is.
    EVENTS_TURN: tuple[str, ...]
    #: Statements that make the indexes agree with the tables again.
    REINDEX: tuple[str, ...]

    def exists(self) -> bool: ...

    def create(self, fill: Fill, replace: bool) -> bool:
        """Make the gallery appear whole. Unless it is to `replace` one, False if there is one."""

    def while_writing(self) -> AbstractContextManager[Any]:
        """Held by a thread for the length of a write."""

    def while_migrating(self) -> AbstractContextManager[Any]:
        """Held for a long series of writes, so that other processes wait and do not time out."""

    def commit(self, connection: sql.Connection) -> None:
        """Raise unless the transaction is as durable as it asked to be."""

    @staticmethod
    def joined(column: sql.Column[bytes]) -> sql.ColumnElement[bytes]:
        """A column's values in all rows, end to end."""

    def purge(self) -> bool:
        """Drop the copies of deleted rows that can be dropped. False if it must be tried again."""

    def is_damage(self, error: BaseException) -> bool:
        """Whether the driver's error is about the data, and so will not pass."""

    def structural_faults(self, connection: sql.Connection) -> list[str]:
        """What the database's own check finds wrong with its files."""


def make_engine(driver: str, connect: Callable[[], Any], **options: Any) -> sql.Engine:
    return sql.create_engine(
        f"{driver}://",
        creator=connect,
        poolclass=sql.QueuePool,
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
        pool_use_lifo=True,
        **options,
    )
