"""What searches and shards read from the store."""

import itertools
import mmap
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sqlalchemy as sql

from cluster.store.database import Database
from cluster.store.measures import Measures, spread
from cluster.store.schema import BUCKETS, ENTRY, gallery, records, strips, tombstones, writes
from workers.arrays import Bytes, Floats, Integers
from workers.cores import map_in_order
from workers.eyes import Eye
from workers.template import as_strip

#: A load reads this many records a query, on this many threads, which hides the disk's delay.
_READ_AT_ONCE, _READERS = 2**13, 2

_STATE = sql.select(gallery)
_ENROLLED = sql.select(
    records.c.number, records.c.subject, records.c.eye, records.c.digest, strips.c.pixels
).join(strips, strips.c.number == records.c.number)
_OF_SUBJECT = _ENROLLED.where(
    records.c.subject == sql.bindparam("subject"), records.c.number <= sql.bindparam("newest")
).order_by(records.c.number)
_NUMBERS = sql.bindparam("numbers", expanding=True, type_=records.c.number.type)
_NUMBERED = _ENROLLED.where(records.c.number.in_(_NUMBERS))
_STRIPS = sql.select(strips).where(strips.c.number.in_(_NUMBERS))
_SUBJECTS = sql.select(records.c.number, records.c.subject).where(records.c.number.in_(_NUMBERS))


@dataclass(frozen=True)
class State:
    """The gallery as of the write numbered `newest`."""

    format: int
    epoch: str
    newest: int
    stamp: str
    subjects: int
    templates: int
    measures: Measures


class Enrolled(NamedTuple):
    number: int
    subject: str
    eye: Eye | None
    digest: bytes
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
    return _enrolled(database, _NUMBERED, {"numbers": list(numbers)})


def strips_of(database: Database, numbers: Sequence[int]) -> dict[int, Bytes]:
    """All that the oracle needs of most candidates."""
    with database.reading() as connection:
        rows = connection.execute(_STRIPS, {"numbers": list(numbers)}).all()
    return {number: as_strip(pixels) for number, pixels in rows}


def subjects_of(database: Database, numbers: Collection[int]) -> dict[int, str]:
    names: dict[int, str] = {}
    listed = list(numbers)
    for start in range(0, len(listed), 1000):
        with database.reading() as connection:
            rows = connection.execute(_SUBJECTS, {"numbers": listed[start : start + 1000]})
            names.update((number, name) for number, name in rows)
    return names


def records_of(database: Database, subjects: Collection[str], newest: int) -> list[tuple[int, str]]:
    """The subjects' record numbers in order, each with its subject."""
    query = sql.select(records.c.number, records.c.subject).order_by(records.c.number)
    with database.reading() as connection:
        rows = connection.execute(query.where(records.c.subject.in_(subjects)))
        return [(number, subject) for number, subject in rows if number <= newest]


def is_in_history(database: Database, stamp: str) -> bool:
    with database.reading() as connection:
        return bool(connection.scalar(sql.select(writes.c.stamp).where(writes.c.stamp == stamp)))


def of_subject(database: Database, subject: str, newest: int) -> list[Enrolled]:
    return _enrolled(database, _OF_SUBJECT, {"subject": subject, "newest": newest})


def _enrolled(
    database: Database, query: sql.Executable, values: dict[str, object]
) -> list[Enrolled]:
    with database.reading() as connection:
        rows = connection.execute(query, values).all()
    return [Enrolled(n, who, eye, digest, as_strip(pixels)) for n, who, eye, digest, pixels in rows]


def enrolled_between(
    database: Database, buckets: range, after: int, newest: int, chunk: int
) -> Iterator[Rows]:
    """The buckets' records numbered above `after` and up to `newest`, about `chunk` at a time."""
    joined = database.dialect.joined
    query = sql.select(joined(records.c.entry), joined(records.c.measurements))
    step = min(chunk, _READ_AT_ONCE) * BUCKETS // len(buckets)

    def read(start: int) -> tuple[bytes, bytes]:
        stretch = _changes(records, buckets, start, min(start + step, newest))
        with database.reading() as connection:
            packed, values = connection.execute(query.where(stretch)).one()
        return packed or b"", values or b""

    starts = range(after, newest, step)
    parts = map_in_order(read, starts, _READERS) if len(starts) > 1 else map(read, starts)
    while some := list(itertools.islice(parts, max(1, chunk // _READ_AT_ONCE))):
        if size := sum(len(packed) for packed, _ in some):
            # Mapped memory goes back to the system, where malloc would keep it for this thread.
            memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
            for packed, _ in some:
                memory.write(packed)
            entries = np.frombuffer(memory, ENTRY)
            measurements = spread(b"".join(values for _, values in some), entries["measurements"])
            yield Rows(entries["record"], entries["subject"], measurements, entries["sketch"])


def deleted_between(database: Database, buckets: range, after: int, newest: int) -> Integers:
    query = sql.select(tombstones.c.record).where(_changes(tombstones, buckets, after, newest))
    with database.reading() as connection:
        return np.array(connection.scalars(query).all(), np.int64)


def _changes(table: sql.Table, buckets: range, after: int, newest: int) -> sql.ColumnElement[bool]:
    in_shard = table.c.bucket.between(buckets.start, buckets.stop - 1)
    return table.c.number.between(after + 1, newest) & in_shard
