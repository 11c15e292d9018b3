"""What searches and shards read. Whatever is returned has been verified, and is complete."""

import itertools
import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache, cached_property
from typing import Any

import numpy as np
import sqlalchemy as sql

from cluster.model.buckets import BUCKETS, Entries, Tally
from cluster.model.capture import DatedRecord, Record, StoredCapture
from cluster.model.names import canonical
from cluster.model.person import Person
from cluster.store import codec
from cluster.store.books import Books
from cluster.store.cipher import Cipher
from cluster.store.codec import Corruption
from cluster.store.database import KEYS, Database, rows_for, stretches
from cluster.store.events import EventLog
from cluster.store.history import KEPT_WRITES, has_stamp
from cluster.store.schema import captures, compared, people, strips, tallies, tombstones
from cluster.store.state import GalleryState, read_state
from cluster.store.tokens import TokenHolder, Tokens
from scheduler.rule import Captured
from workers.arrays import Integers
from workers.cores import map_in_order
from workers.pose import Pose, Posed

#: A load reads this many records a query, on this many threads, which hides the disk's delay.
_ENTRIES_AT_ONCE, _READERS = 2**13, 2

_PEOPLE = sql.select(people, captures).outerjoin(captures, captures.c.person == people.c.id)
_PEOPLE_BY_ID = _PEOPLE.where(people.c.id.in_(KEYS))
_PEOPLE_BY_NAME = _PEOPLE.where(people.c.name.in_(KEYS))
_NAMES = sql.select(people).where(people.c.name.in_(KEYS))
_CAPTURES = sql.select(captures).where(captures.c.record.in_(KEYS))
_STRIPS = (
    sql.select(captures.c.record, captures.c.person, captures.c.strip_checksum, strips.c.pixels)
    .add_columns(captures.c.footing, captures.c.turn)
    .outerjoin(strips, strips.c.number == captures.c.record)
    .where(captures.c.record.in_(KEYS))
)
_TALLY = sql.select(sql.func.sum(tallies.c.records), sql.func.sum(tallies.c.total)).where(
    tallies.c.bucket.between(sql.bindparam("first"), sql.bindparam("last"))
)


def _changes(number: sql.Column[int]) -> sql.ColumnElement[bool]:
    in_shard = number.table.c.bucket.between(sql.bindparam("first"), sql.bindparam("last"))
    return (number > sql.bindparam("after")) & (number <= sql.bindparam("upto")) & in_shard


_ERASED = sql.select(tombstones).where(_changes(tombstones.c.number))


@cache
def _entries_query(joined: Callable[[sql.Column[bytes]], Any]) -> sql.Select[Any]:
    columns = map(joined, (captures.c.entry, captures.c.measurements))
    return sql.select(*columns).where(_changes(captures.c.record))


#: The ids of two people who may be one.
Pair = tuple[int, int]


class Reader:
    """Given a connection, it reads within that one's transaction.

    Methods that take `known_at` are for records that were there as of that number. Those erased
    since are left out of the result, and any other that is missing is damage. With None, the
    numbers are only guesses, and those of no record are left out.
    """

    def __init__(self, database: Database, connection: sql.Connection | None = None) -> None:
        self._database, self._connection = database, connection

    @property
    def cipher(self) -> Cipher:
        return codec.cipher_of(self._connection) if self._connection else self._database.cipher

    @cached_property
    def books(self) -> Books:
        return Books(self.transaction)

    @property
    def events(self) -> EventLog:
        return EventLog(self.transaction, self._database.dialect.EVENTS_TURN)

    @property
    def tokens(self) -> Tokens:
        return Tokens(self.transaction)

    def holder_of(self, token: bytes) -> TokenHolder | None:
        with self._reading() as connection:
            return Tokens(connection).holder_of(token)

    def state(self) -> GalleryState:
        with self._reading() as connection:
            return read_state(connection)

    def ids_of(self, names: Collection[str]) -> dict[str, int]:
        """The id of each name that is enrolled."""
        if not names:
            return {}
        with self._reading() as connection:
            rows = rows_for(connection, _NAMES, _spellings(names))
            found = [codec.decode_person(self.cipher, row) for row in rows]
        return _by_given_name(names, {person.name: person.id for person, _ in found})

    def people_named(self, names: Collection[str]) -> dict[str, Person]:
        """The person of each name that is enrolled."""
        found = self._people(_PEOPLE_BY_NAME, _spellings(names))
        return _by_given_name(names, {person.name: person for person in found})

    def names_from(self, start: str, limit: int) -> list[tuple[str, int]]:
        """Subjects from `start` on, in the database's order, with their numbers of captures."""
        query = sql.select(people).where(people.c.name >= start).order_by(people.c.name)
        with self._reading() as connection:
            rows = connection.execute(query.limit(limit)).all()
            found = [codec.decode_person(self.cipher, row) for row in rows]
        return [(person.name, count) for person, count in found]

    def everyone(self) -> Iterator[Person]:
        """Without their captures. Call it in a transaction."""
        for ids in stretches(self.state().newest):
            query = sql.select(people).where(people.c.id.between(ids[0], ids[-1]))
            rows = self.transaction.execute(query).all()
            yield from (codec.decode_person(self.cipher, row)[0] for row in rows)

    def records_of(self, name: str, own: Collection[StoredCapture]) -> list[DatedRecord]:
        """Some captures in full, as records of the subject `name`. Call it in a transaction."""
        state = self.state()
        pixels = self.strips([capture.record for capture in own], state.newest)
        return [
            DatedRecord(
                Record(name, template, c.eye, state.measures.of(c), c.source), c.time, c.standing
            )
            for c in own
            for template in [c.template(pixels[c.record].strip)]
        ]

    def captured(self, own: Collection[StoredCapture]) -> list[Captured]:
        """Some captures as the matching rule takes them. Call it in a transaction."""
        pixels = self.strips([capture.record for capture in own], None)
        if lost := {capture.record for capture in own} - pixels.keys():
            raise Corruption(f"record {min(lost)} is missing")
        return [Captured(*pixels[c.record], c.eye, c.quality, c.eye_number) for c in own]

    def people_with_ids(self, ids: Collection[int]) -> dict[int, Person]:
        return {person.id: person for person in self._people(_PEOPLE_BY_ID, ids)}

    def owners_of(self, records: Collection[int], known_at: int | None) -> dict[int, Person]:
        with self._reading() as connection:
            rows = rows_for(connection, _CAPTURES, records)
            ids = {codec.owner_in(self.cipher, row) for row in rows}
        found = self._people(_PEOPLE_BY_ID, ids)
        owners = {capture.record: person for person in found for capture in person.captures}
        self._require_erased(set(records) - owners.keys(), known_at)
        return {record: owners[record] for record in records if record in owners}

    def strips(self, records: Collection[int], known_at: int | None) -> dict[int, Posed]:
        if not records:
            return {}
        found = {}
        with self._reading() as connection:
            for record, person, checksum, pixels, *how in rows_for(connection, _STRIPS, records):
                pose = Pose(*how)
                strip = codec.decode_strip(self.cipher, record, person, checksum, pose, pixels)
                found[record] = Posed(strip, pose)
        self._require_erased(set(records) - found.keys(), known_at)
        return found

    def entries(self, buckets: range, after: int, upto: int, chunk: int) -> Iterator[Entries]:
        """The buckets' records numbered above `after` and up to `upto`, about `chunk` at a time.

        Only a comparison with `tally` shows that none is missing.
        """
        query = _entries_query(self._database.dialect.joined)
        step = min(chunk, _ENTRIES_AT_ONCE) * BUCKETS // len(buckets)

        def read(start: int) -> tuple[bytes, bytes]:
            with self._reading() as connection:
                span = _span(buckets, start, min(start + step, upto))
                row: Any = connection.execute(query, span).one()
            return row[0] or b"", row[1] or b""

        starts = range(after, upto, step)
        side_by_side = len(starts) > 1 and not self._connection
        parts = map_in_order(read, starts, _READERS) if side_by_side else map(read, starts)
        while some := list(itertools.islice(parts, max(1, chunk // _ENTRIES_AT_ONCE))):
            if any(packed for packed, _ in some):
                with self._database.failures():
                    entries = codec.decode_entries(self.cipher, some)
                yield entries

    def erased(self, buckets: range, after: int, upto: int) -> Integers:
        """The buckets' records whose erasures are numbered above `after` and up to `upto`."""
        with self._reading() as connection:
            rows = connection.execute(_ERASED, _span(buckets, after, upto)).all()
            return np.array([codec.decode_row(row, "a tombstone")[2] for row in rows], np.int64)

    def require_tally(self, buckets: range, found: Tally) -> None:
        """Raise DamagedGallery unless this is what the buckets hold."""
        with self._reading() as connection:
            expected = Tally._make(connection.execute(_TALLY, _span(buckets, 0, 0)).one())
            if found != expected:
                raise Corruption(
                    f"the records that can be read ({found.records:,}) are not those that were "
                    f"written ({expected.records})"
                )

    def leads_from(self, earlier: GalleryState, now: GalleryState) -> bool:
        """Whether `entries` and `erased` can tell all that has changed between two states."""
        with self._reading() as connection:
            remembered = has_stamp(connection, earlier.stamp)
        # An empty gallery has no stamp, and all that follows it is known until some is pruned.
        remembered = remembered or (not earlier.writes and now.writes <= KEPT_WRITES)
        return remembered and earlier.revision == now.revision

    def compared(self, after: int, upto: int, threshold: float) -> list[Pair] | None:
        """The pairs that `dedupe` found in this stretch, if it has tried at this threshold."""
        query = sql.select(compared).where(compared.c.after == after, compared.c.upto == upto)
        with self._reading() as connection:
            if row := connection.execute(query).first():
                tried, pairs = json.loads(codec.decode_row(row, "the progress of `dedupe`")[2])
                return pairs if tried <= threshold else None
        return None

    @property
    def transaction(self) -> sql.Connection:
        """For the store's own modules."""
        assert self._connection, "this is read in a snapshot or a write"
        return self._connection

    def _reading(self) -> AbstractContextManager[sql.Connection]:
        return nullcontext(self._connection) if self._connection else self._database.reading()

    def _people(self, query: sql.Executable, keys: Collection[Any]) -> list[Person]:
        """One statement reads a person with their captures, so the two agree."""
        width, rows_by_person = len(people.c), dict[Any, list[Any]]()
        if not keys:
            return []
        with self._reading() as connection:
            for row in rows_for(connection, query, keys):
                rows_by_person.setdefault(row[:width], []).append(row[width:])
            return [_person(self.cipher, *pair) for pair in rows_by_person.items()]

    def _require_erased(self, missing: set[int], known_at: int | None) -> None:
        if missing and known_at is not None:
            erased = self.erased(range(BUCKETS), known_at, self.state().newest)
            if lost := missing - set(erased.tolist()):
                raise Corruption(f"record {min(lost)} is missing").at(self._database.dialect.name)


def _person(cipher: Cipher, row: Any, capture_rows: list[Any]) -> Person:
    person, count = codec.decode_person(cipher, row)
    own = sorted(codec.decode_capture(cipher, row) for row in capture_rows if row[0] is not None)
    if len({capture.record for capture in own if capture.person == person.id}) != count:
        raise Corruption(f"the captures of {person.name!r} are not those that were written")
    return person._replace(captures=tuple(own))


def _span(buckets: range, after: int, upto: int) -> dict[str, int]:
    return {"first": buckets[0], "last": buckets[-1], "after": after, "upto": upto}


def _spellings(names: Collection[str]) -> set[str]:
    return {*names, *map(canonical, names)}


def _by_given_name(names: Iterable[str], stored: dict[str, Any]) -> dict[str, Any]:
    """The exact spelling comes first, since a migration keeps two subjects who differ only so."""
    found = {name: stored.get(name) or stored.get(canonical(name)) for name in names}
    return {name: value for name, value in found.items() if value}
