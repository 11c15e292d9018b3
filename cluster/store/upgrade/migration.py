"""From an earlier format to today's, in place, in steps that are each one transaction.

The first step changes the format, which shuts out the old release, and sets the old tables aside.
Each later one moves some people, and sorts their captures into eyes. Strips stay where they are.
The last brings over the cases. Wherever a process dies, the next to open the gallery goes on.
"""

import logging
import math
import time
from contextlib import suppress
from dataclasses import replace

import sqlalchemy as sql

from cluster.model.capture import NewCapture, compile_kernels
from cluster.model.event import Account, Words, say
from cluster.model.eyes import fit_to_eyes, placed
from cluster.model.names import canonical
from cluster.store import codec, history, schema, tokens
from cluster.store.database import AT_ONCE, Database
from cluster.store.measures import GalleryMeasures
from cluster.store.state import (
    GalleryState,
    OtherFormat,
    decode_measures,
    read_format,
    read_state,
    save_state,
    start,
)
from cluster.store.upgrade import format_1, format_2, old_books
from cluster.store.upgrade.old_audit import AUDIT, deleted_names, move_audit
from cluster.store.upgrade.old_cases import CaseMover
from cluster.store.upgrade.old_people import PEOPLE, RECORDS, OldPeople, OldPerson
from cluster.store.writer import Revision, Writer
from workers.cores import map_in_order
from workers.errors import DamagedGallery

#: Seconds between reports of progress.
REPORT_EVERY = 5

#: Format 2's tables that are read later, and all that may be there while a migration is under way.
_SET_ASIDE = ("people", "captures", "cases", "waiting_captures", "erased_names", "unchecked")
_OLD_TABLES = (*(f"old_{name}" for name in _SET_ASIDE), RECORDS.name, AUDIT.name)

log = logging.getLogger("irisgrid")


def is_old(database: Database) -> bool:
    with database.reading() as connection:
        return _is_old(connection)


def migrate(database: Database) -> None:
    """Return at once if there is nothing to do. Reports are warnings, which show by default."""
    with database.reading() as connection:
        if not _is_old(connection) and read_state(connection).unmigrated is None:
            return
    what, reported = f"upgrading the gallery at {database.dialect.name}", -math.inf
    with database.failures(), database.dialect.while_migrating():
        compile_kernels()
        _begin_once(database)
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


def _is_old(connection: sql.Connection) -> bool:
    if (found := read_format(connection)[0]) > schema.FORMAT:
        raise OtherFormat(found)
    return found < schema.FORMAT


def _begin_once(database: Database) -> None:
    try:
        with database.writing() as connection:
            if _is_old(connection):
                _begin(connection, database)
    except DamagedGallery:
        raise DamagedGallery(
            f"the gallery at {database.dialect.name} is too damaged to upgrade, and is left as it "
            "was: restore a backup, or use `copy --skip-damaged` of the release that made it"
        ) from None


def _begin(connection: sql.Connection, database: Database) -> None:
    found, _ = read_format(connection)
    # The old release's writes lock this row, so any that is under way ends first.
    connection.execute(sql.update(format_1.gallery).values(format=found))
    connection.exec_driver_sql(f"ALTER TABLE audit RENAME TO {AUDIT}")
    (_begin_format_1 if found == 1 else _begin_format_2)(connection, database)
    move_audit(connection)
    # A token that had every right goes on having every right.
    for name, _, rights in connection.execute(sql.select(schema.tokens)).all():
        if set(rights) >= set((format_1 if found == 1 else format_2).RIGHTS):
            own = sql.update(schema.tokens).where(schema.tokens.c.name == name)
            connection.execute(own.values(rights=tokens.RIGHTS))


def _begin_format_1(connection: sql.Connection, database: Database) -> None:
    old = connection.execute(sql.select(format_1.gallery)).one()
    for table in (format_1.gallery, format_1.tombstones, format_1.compared):
        table.drop(connection)
    connection.exec_driver_sql(f"ALTER TABLE records RENAME TO {RECORDS}")
    writes = connection.scalar(sql.select(sql.func.count()).select_from(format_1.writes)) or 0
    # The model of the noise is learnt again, since rounding may have ruined the old one.
    measures = GalleryMeasures().declaring(old.measures["names"], old.measures["noise"])
    state = GalleryState(epoch=old.epoch, writes=writes, newest=old.newest, measures=measures)
    start(connection, replace(state, lineage="", unmigrated=old.templates))
    now, none = sql.literal(int(time.time())), sql.literal(0)
    remembered = sql.select(sql.func.row_number().over(), now, none, format_1.writes)
    columns = ["number", "time", "newest", "request", "stamp", "answer"]
    connection.execute(sql.insert(schema.history).from_select(columns, remembered))
    format_1.writes.drop(connection)


def _begin_format_2(connection: sql.Connection, database: Database) -> None:
    old = connection.execute(sql.select(format_2.gallery)).one()
    codec.decode_row(old, "its own description")
    _require_readable(connection, format_2.erased_names, format_2.unchecked)
    for table in (format_2.gallery, format_2.tallies, format_2.case_names, format_2.audit_names):
        table.drop(connection)
    for name in _SET_ASIDE:
        connection.exec_driver_sql(f"ALTER TABLE {name} RENAME TO old_{name}")
    # That release left this table where it was too damaged to drop.
    if old.unmigrated is None and _has(connection, RECORDS):
        connection.exec_driver_sql(f"ALTER TABLE {RECORDS} RENAME TO abandoned_records")
    kept = {field: getattr(old, field) for field in ("epoch", "writes", "newest", "last_erasure")}
    state = GalleryState(
        **kept,
        revision=old.revision + 1,
        measures=decode_measures(database.cipher, old.measures).afresh(),
        lineage="",
        # If that release's own migration was interrupted, format 1's records are all there.
        unmigrated=old.templates + (old.unmigrated or 0),
    )
    start(connection, state, database.cipher)
    # That release's `dedupe` passed over eyes that lie on their side.
    connection.execute(sql.delete(schema.compared))
    save_state(connection, replace(state, wrapped_key=old.wrapped_key))


def _require_readable(connection: sql.Connection, *tables: sql.Table) -> None:
    """Damage to these would stop the last step, when the old release can no longer help."""
    for table in tables:
        connection.execute(sql.select(table)).all()


def _move_some(database: Database, moved_up_to: int) -> tuple[int, int, int] | None:
    """The last id looked at, the templates moved and their total, or None at the end."""
    with database.writing() as connection:
        writer = Writer(database, connection)
        # Another process may have gone further.
        last_moved = connection.scalar(sql.select(sql.func.max(schema.people.c.id))) or 0
        first, state = max(moved_up_to, last_moved) + 1, writer.state()
        if state.unmigrated is None or first > state.newest:
            return None
        ids, names = range(first, first + AT_ONCE), set[str]()
        with database.snapshot() as reading:
            old = OldPeople(database, reading, state.measures.names, _has(connection, RECORDS))
            people, captures, records = [], [], list[int]()
            for one in old.with_ids(ids):
                intact = {number: new for number, new in one.captures.items() if new}
                for number in one.captures.keys() - intact.keys():
                    log.warning("record %d, of the subject %a, is damaged", number, one.person.name)
                    name = ascii(one.person.name).strip("'")
                    _record(writer, "damaged", say(f"Record {number}, of {{}}, is damaged.", name))
                if intact:
                    people.append(one.person._replace(name=_respelt(writer, old, one, names)))
                    captures.append([*intact.values()])
                    records += intact
        own = zip(people, map_in_order(_sorted, captures), strict=True)
        writer.adopt([Revision(None, *pair) for pair in own], records)
        moved = len(records)
        save_state(connection, replace(writer.state(), unmigrated=state.unmigrated - moved))
    return ids[-1], state.templates + moved, state.templates + state.unmigrated


def _sorted(captures: list[NewCapture]) -> list[NewCapture]:
    """None is lost. Those that do not fit the person's eyes are left for a reviewer."""
    fits = fit_to_eyes([], [capture.captured for capture in captures], [True] * len(captures))
    return [replace(placed(*pair), is_deferred=True) for pair in zip(captures, fits, strict=True)]


def _respelt(writer: Writer, old: OldPeople, one: OldPerson, given: set[str]) -> str:
    """The name in its canonical spelling, unless that is another subject's."""
    name, spelling = one.person.name, canonical(one.person.name)
    if spelling in (name, ""):
        return name
    if not (spelling in given or old.has_name(spelling) or writer.ids_of([spelling])):
        given.add(spelling)
        return spelling
    log.warning(
        "the subjects %a and %a have names that look the same. Both are kept, and the second "
        "answers only to that exact spelling",
        *(spelling, name),
    )
    _record(writer, "same_name", say("Kept both {} and {}, which look the same.", spelling, name))
    return name


def _finish(database: Database, drop: bool) -> None:
    with database.writing() as connection:
        writer = Writer(database, connection)
        if (unmoved := writer.state().unmigrated) is None:
            return
        if _has(connection, PEOPLE):
            with database.snapshot() as reading:
                damaged = CaseMover(writer, database, reading).move()
            for number in damaged:
                log.warning("case %d is damaged, and is left out", number)
                _record(writer, "damaged", say(f"Left out case {number}, which was damaged."))
            old_books.move_packets(writer)
            old_books.mark_the_erased(writer, old_books.old_marks(writer))
        else:
            old_books.mark_the_erased(writer, deleted_names(connection))
        for name in _OLD_TABLES if drop else ():
            connection.exec_driver_sql(f"DROP TABLE IF EXISTS {name}")
        # Records that could not be moved stay owed, so searches fail until `check` is heeded.
        owed = sql.update(schema.tallies).where(schema.tallies.c.bucket == 0)
        connection.execute(owed.values(records=schema.tallies.c.records + unmoved))
        state = replace(writer.state(), unmigrated=None)
        history.conclude(connection, state, history.own_receipt("migrate"), None)


def _record(writer: Writer, action: str, words: Words) -> None:
    writer.events.append(history.own_receipt(action), Account("upgraded", words))


def _has(connection: sql.Connection, table: sql.Table) -> bool:
    return sql.inspect(connection).has_table(table.name)
