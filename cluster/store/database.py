"""Opening and creating the database behind a gallery."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy.exc import DBAPIError

from cluster.store import schema
from cluster.store.measures import Measures
from workers.errors import GalleryError

FILE_NAME = "gallery.sqlite"
#: How long a write waits for another, in seconds.
LOCK_TIMEOUT = 60


class Database:
    def __init__(self, directory: Path, create: bool = False) -> None:
        self.directory = directory.absolute()
        path = self.directory / FILE_NAME
        try:
            if not path.exists():
                if not create:
                    raise GalleryError(f"there is no gallery at {directory}; `enroll` makes one")
                _create(path)
        except (OSError, DBAPIError) as error:
            raise GalleryError(f"cannot open a gallery at {directory}: {error}") from None
        self._engine = _connect(path)
        with self.reading() as connection:
            version = connection.execute(sql.select(schema.gallery.c.format)).scalar_one()
        if version > schema.FORMAT:
            self.close()
            raise GalleryError(
                f"the gallery at {directory} has format {version}, from a newer irisgrid; this one "
                f"reads formats up to {schema.FORMAT}. Upgrade irisgrid to open it"
            )

    @contextmanager
    def reading(self) -> Iterator[sql.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            raise GalleryError(f"the gallery at {self.directory} failed: {error.orig}") from None

    @contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        """A transaction that holds the gallery's row, and so excludes other writes."""
        with self.reading() as connection, connection.begin():
            connection.execute(sql.update(schema.gallery).values(newest=schema.gallery.c.newest))
            yield connection

    def purge_log(self) -> None:
        """Empty the write-ahead log, which keeps copies of deleted rows."""
        with self.reading() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()


def _connect(path: Path) -> sql.Engine:
    engine = sql.create_engine(
        sql.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": LOCK_TIMEOUT},
        pool_size=0,
        hide_parameters=True,
    )

    @sql.event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA secure_delete = ON")

    return engine


def _create(path: Path) -> None:
    """Build the file aside and link it into place, so that no one ever opens half a gallery."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    epoch = uuid.uuid4().hex
    draft = path.with_name(f"{epoch}.new")
    draft.touch(mode=0o600)
    engine = _connect(draft)
    try:
        with engine.begin() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            schema.metadata.create_all(connection)
            empty = {"newest": 0, "subjects": 0, "templates": 0, "measures": Measures().to_json()}
            connection.execute(
                sql.insert(schema.gallery).values(format=schema.FORMAT, epoch=epoch, **empty)
            )
        engine.dispose()
        with suppress(FileExistsError):
            os.link(draft, path)
    finally:
        draft.unlink()
