"""Opening and creating the database behind a gallery, and its transactions."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sql

from cluster.store import schema
from cluster.store.dialects import Dialect, Fill, dialect_for
from cluster.store.measures import Measures
from workers.errors import GalleryError


class Database:
    """`location` is a directory or a PostgreSQL URL."""

    def __init__(self, location: str | Path, create: bool = False) -> None:
        self.dialect = dialect_for(location)
        self.location, name = self.dialect.location, self.dialect.name
        with _failures(self.dialect):
            if not self.dialect.exists():
                if not create:
                    raise GalleryError(f"there is no gallery at {name}; `enroll` makes one")
                self.dialect.create(_empty)
        with self.reading() as connection:
            version = connection.execute(sql.select(schema.gallery.c.format)).scalar_one()
        if version > schema.FORMAT:
            self.close()
            raise GalleryError(
                f"the gallery at {name} has format {version}, from a newer irisgrid; this one "
                f"reads formats up to {schema.FORMAT}. Upgrade irisgrid to open it"
            )

    @contextmanager
    def reading(self) -> Iterator[sql.Connection]:
        with _failures(self.dialect), self.dialect.engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        """A durable transaction that holds the gallery's row, and so excludes other writes."""
        with self.dialect.turn, self._transaction(self.dialect.WRITE) as connection:
            connection.execute(sql.update(schema.gallery).values(newest=schema.gallery.c.newest))
            yield connection

    @contextmanager
    def noting(self) -> Iterator[sql.Connection]:
        """A quick transaction for what is no part of the record. It survives `kill -9`."""
        with self.dialect.turn, self._transaction(self.dialect.NOTE) as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[sql.Connection]:
        with self._transaction(self.dialect.SNAPSHOT) as connection:
            yield connection

    def purge(self) -> None:
        with self.dialect.turn, self.reading() as connection:
            for statement in self.dialect.PURGE:
                connection.exec_driver_sql(statement).all()

    def close(self) -> None:
        self.dialect.engine.dispose()

    @contextmanager
    def _transaction(self, begin: tuple[str, ...]) -> Iterator[sql.Connection]:
        """After an error, the connection rolls back as it returns to its pool."""
        with self.reading() as connection:
            for statement in begin:
                connection.exec_driver_sql(statement)
            yield connection
            connection.exec_driver_sql("COMMIT")


def gallery_exists(location: str | Path) -> bool:
    with _briefly(location) as dialect:
        return dialect.exists()


def create_gallery(location: str | Path, fill: Fill) -> None:
    with _briefly(location) as dialect:
        if dialect.exists() or not dialect.create(fill):
            raise GalleryError(f"there is a gallery at {dialect.name} already")


@contextmanager
def _briefly(location: str | Path) -> Iterator[Dialect]:
    dialect = dialect_for(location)
    try:
        with _failures(dialect):
            yield dialect
    finally:
        dialect.engine.dispose()


@contextmanager
def _failures(dialect: Dialect) -> Iterator[None]:
    try:
        yield
    except (OSError, sql.exc.DBAPIError, sql.exc.TimeoutError) as error:
        # Later lines of PostgreSQL's message can quote a row.
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise GalleryError(f"the gallery at {dialect.name} failed: {cause}") from None


def _empty(connection: sql.Connection) -> None:
    schema.metadata.create_all(connection, checkfirst=False)
    counts = {"newest": 0, "subjects": 0, "templates": 0, "measures": Measures().to_json()}
    row = {"format": schema.FORMAT, "epoch": uuid.uuid4().hex, "stamp": "", **counts}
    connection.execute(sql.insert(schema.gallery), row)
