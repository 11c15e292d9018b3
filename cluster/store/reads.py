"""What searches and shards read from the store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sqlalchemy as sql

from cluster.store.database import Database
from cluster.store.measures import Measures, unpack
from cluster.store.schema import gallery, records, strips, tombstones
from scheduler.results import Eye
from workers.arrays import Bytes, Floats, Integers
from workers.sketch import SKETCH_BYTES
from workers.template import as_strip

_STATE = sql.select(gallery)
_ENROLLED = sql.select(records.c.number, records.c.subject, records.c.eye, strips.c.pixels).join(
    strips, strips.c.number == records.c.number
)
_OF_SUBJECT = _ENROLLED.where(
    records.c.subject == sql.bindparam("subject"), records.c.number <= sql.bindparam("newest")
).order_by(records.c.number)
_NUMBERED = _ENROLLED.where(records.c.number.in_(sql.bindparam("numbers", expanding=True)))


@dataclass(frozen=True)
class State:
    """The gallery as of the write numbered `newest`."""

    format: int
    epoch: str
    newest: int
    subjects: int
    templates: int
    measures: Measures


class Enrolled(NamedTuple):
    number: int
    subject: str
    eye: Eye | None
    strip: Bytes


class Rows(NamedTuple):
    """What a shard holds of some records, a row each."""

    records: Integers
    subjects: Integers
    measurements: Floats
    sketches: Bytes


def read_state(connection: sql.Connection) -> State:
    *plain, measures = connection.execute(_STATE).one()
    return State(*plain, Measures.from_json(measures))  # type: ignore[call-arg]


def current_state(database: Database) -> State:
    with database.reading() as connection:
        return read_state(connection)


def numbered(database: Database, numbers: Sequence[int]) -> list[Enrolled]:
    """Those of the records that have not been deleted."""
    return _enrolled(database, _NUMBERED, {"numbers": numbers})


def of_subject(database: Database, subject: str, newest: int) -> list[Enrolled]:
    return _enrolled(database, _OF_SUBJECT, {"subject": subject, "newest": newest})


def _enrolled(
    database: Database, query: sql.Executable, values: dict[str, object]
) -> list[Enrolled]:
    with database.reading() as connection:
        rows = connection.execute(query, values).all()
    return [Enrolled(number, who, eye, as_strip(pixels)) for number, who, eye, pixels in rows]


def enrolled_between(
    database: Database, buckets: range, after: int, newest: int, chunk: int
) -> Iterator[Rows]:
    """The buckets' records numbered above `after` and up to `newest`, `chunk` at a time."""
    columns = (records.c.number, records.c.subject_key, records.c.measurements, records.c.sketch)
    query = sql.select(*columns).where(_changes(records, buckets, after, newest))
    with database.reading() as connection:
        for rows in connection.execute(query).partitions(chunk):
            numbers, subjects, measurements, sketches = zip(*rows, strict=True)
            yield Rows(
                np.array(numbers),
                np.array(subjects),
                unpack(measurements, max(map(len, measurements)) // 8),
                np.frombuffer(b"".join(sketches), np.uint8).reshape(-1, SKETCH_BYTES),
            )


def deleted_between(database: Database, buckets: range, after: int, newest: int) -> Integers:
    query = sql.select(tombstones.c.record).where(_changes(tombstones, buckets, after, newest))
    with database.reading() as connection:
        return np.array(connection.scalars(query).all(), np.int64)


def _changes(table: sql.Table, buckets: range, after: int, newest: int) -> sql.ColumnElement[bool]:
    in_shard = table.c.bucket.between(buckets.start, buckets.stop - 1)
    return table.c.number.between(after + 1, newest) & in_shard
