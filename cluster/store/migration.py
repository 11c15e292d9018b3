"""From format 1 to today's, in place, in steps that are each one transaction.

The first step changes the format, which shuts out the old release, and sets the old records aside.
Each later one moves some of them, as an enrolment would add them. Strips stay where they are.
Wherever a process dies, the next to open the gallery goes on from there.
"""

import logging
import math
import struct
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import sqlalchemy as sql

from cluster.model.names import canonical
from cluster.model.records import DatedRecord, Receipt, Record
from cluster.store import audit, format_1, history, schema, tokens
from cluster.store.casebook import Casebook
from cluster.store.database import AT_ONCE, Database
from cluster.store.measures import GalleryMeasures
from cluster.store.state import GalleryState, OtherFormat, read_state, save_state, start
from cluster.store.writer import NewCapture, Writer
from workers.errors import DamagedGallery, IrisgridError
from workers.template.template import Template

#: Seconds between reports of progress.
REPORT_EVERY = 5

log = logging.getLogger("irisgrid")

#: The old records while they are set aside. `new_name` is set where a subject's spelling changes.
_set_aside = format_1.records.to_metadata(sql.MetaData(), name="unmigrated_records")
_set_aside.append_column(sql.Column("new_name", sql.Text))


def is_format_1(database: Database) -> bool:
    with database.reading() as connection:
        return _state_unless_old(connection) is None


def migrate(database: Database) -> None:
    """Return at once if there is nothing to do. Reports are warnings, which show by default."""
    with database.reading() as connection:
        if (state := _state_unless_old(connection)) and state.unmigrated is None:
            return
    what, reported = f"upgrading the gallery at {database.dialect.name}", -math.inf
    with database.failures(), database.dialect.while_migrating():
        NewCapture.compile()
        with database.writing() as connection:
            if not _state_unless_old(connection):
                _begin(connection)
        moved_up_to = 0
        while (step := _move_some(database, moved_up_to)) is not None:
            moved_up_to, done, total = step
            if time.monotonic() - reported > REPORT_EVERY:
                log.warning("%s: %s of %s templates", what, f"{done:,}", f"{total:,}")
                reported = time.monotonic()
        # SQLite cannot drop a table whose pages are damaged. `check` then says what to do.
        with suppress(DamagedGallery):
            _finish(database, drop=True)
        _finish(database, drop=False)
    database.purge()
    log.warning("%s: done", what)


def own_receipt(action: str) -> Receipt:
    """For what the store does by itself."""
    return Receipt(uuid.uuid4().hex, "irisgrid", action)


def _state_unless_old(connection: sql.Connection) -> GalleryState | None:
    try:
        return read_state(connection)
    except OtherFormat as other:
        if other.found == 1:
            return None
        raise


def _begin(connection: sql.Connection) -> None:
    # The old release's writes lock this row, so any that is under way ends first.
    connection.execute(sql.update(format_1.gallery).values(format=schema.FORMAT))
    old = connection.execute(sql.select(format_1.gallery)).one()
    for table in (format_1.gallery, format_1.tombstones, format_1.compared):
        table.drop(connection)
    connection.exec_driver_sql(f"ALTER TABLE records RENAME TO {_set_aside}")
    connection.exec_driver_sql(f"ALTER TABLE {_set_aside} ADD COLUMN new_name TEXT")
    writes = connection.scalar(sql.select(sql.func.count()).select_from(format_1.writes)) or 0
    # The model of the noise is learnt again, since rounding may have ruined the old one.
    measures = GalleryMeasures().declaring(old.measures["names"], old.measures["noise"])
    state = GalleryState(epoch=old.epoch, writes=writes, newest=old.newest, measures=measures)
    start(connection, replace(state, unmigrated=old.templates))
    now, none = sql.literal(int(time.time())), sql.literal(0)
    remembered = sql.select(sql.func.row_number().over(), now, none, format_1.writes)
    columns = ["number", "time", "newest", "request", "stamp", "answer"]
    connection.execute(sql.insert(schema.history).from_select(columns, remembered))
    format_1.writes.drop(connection)
    audit.index_all(connection)
    _respell(connection)
    _mark_the_erased(connection)
    # A token that had every right goes on having every right.
    for name, _, rights in connection.execute(sql.select(schema.tokens)).all():
        if set(rights) >= set(format_1.RIGHTS):
            own = sql.update(schema.tokens).where(schema.tokens.c.name == name)
            connection.execute(own.values(rights=tokens.RIGHTS))


def _mark_the_erased(connection: sql.Connection) -> None:
    """The audit record knows who was deleted. The mark of one who came back is never looked at."""
    query = sql.select(schema.audit.c.subjects).where(schema.audit.c.action == "delete")
    Casebook(connection).mark_erased(name for names in connection.scalars(query) for name in names)


def _respell(connection: sql.Connection) -> None:
    """Give each name its canonical spelling, unless that is another subject's."""
    subject, given, last = _set_aside.c.subject, dict[str, str](), ""
    names = sql.select(subject).distinct().order_by(subject).limit(20 * AT_ONCE)
    while some := connection.scalars(names.where(subject > last)).all():
        last = some[-1]
        for name in some:
            if not isinstance(name, str) or (spelling := canonical(name)) in (name, ""):
                continue
            other = given.get(spelling) or connection.scalar(names.where(subject == spelling))
            if other is None:
                given[spelling] = name
                rows = sql.update(_set_aside).where(subject == name)
                connection.execute(rows.values(new_name=spelling))
                continue
            audit.record(connection, own_receipt("same_name"), [spelling, name])
            log.warning(
                "the subjects %a and %a have names that look the same. Both are kept, and the "
                "second answers only to that exact spelling",
                *(spelling, name),
            )


def _move_some(database: Database, moved_up_to: int) -> tuple[int, int, int] | None:
    """The last number looked at, the templates moved and their total, or None at the end."""
    with database.writing() as connection:
        writer = Writer(database, connection)
        # Another process may have gone further.
        last_moved = connection.scalar(sql.select(sql.func.max(schema.captures.c.record))) or 0
        first, state = max(moved_up_to, last_moved) + 1, writer.after
        if state.unmigrated is None or first > state.newest:
            return None
        numbers = range(first, first + AT_ONCE)
        # After meeting damage, SQLite lets a transaction write no more, so another one reads.
        with database.snapshot() as reading:
            records = database.read_each(reading, _set_aside.c.number, numbers)
            strips = database.read_each(reading, format_1.strips.c.number, numbers)
        moved = []
        for number, row in sorted(records.items()):
            if record := _record(row, strips.get(number), state.measures.names):
                undated = NewCapture.moved(DatedRecord(record, None))
                moved.append((number, row.new_name or row.subject, undated))  # type: ignore[union-attr]
            else:
                name = ascii(getattr(row, "subject", None))
                audit.record(connection, own_receipt("damaged"), [name.strip("'")])
                log.warning("record %d, of the subject %s, is damaged", number, name)
        writer.adopt(moved)
        save_state(connection, replace(writer.after, unmigrated=state.unmigrated - len(moved)))
    return numbers[-1], writer.after.templates, state.templates + state.unmigrated


def _record(row: Any, strip: Any, measures: Sequence[str]) -> Record | None:
    """None if it is damaged, in which case any value may have any type."""
    with suppress(IrisgridError, AttributeError, TypeError, ValueError, struct.error):
        if format_1.is_consistent(row):
            values = (value for (value,) in struct.iter_unpack("<d", row.measurements))
            measured = dict(zip(measures, values, strict=False))
            return Record("migrated", Template(strip.pixels, row.digest), row.eye, measured)
    return None


def _finish(database: Database, drop: bool) -> None:
    with database.writing() as connection:
        if (state := read_state(connection)).unmigrated is None:
            return
        if drop:
            _set_aside.drop(connection)
        # Records that could not be moved stay owed, so searches fail until `check` is heeded.
        owed = sql.update(schema.tallies).where(schema.tallies.c.bucket == 0)
        connection.execute(owed.values(records=schema.tallies.c.records + state.unmigrated))
        history.conclude(connection, replace(state, unmigrated=None), own_receipt("migrate"), [])
