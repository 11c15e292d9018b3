"""Copying a whole gallery, which is also how it is backed up, restored and salvaged."""

import uuid
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import sqlalchemy as sql

from cluster.model.status import Damage
from cluster.store import history, schema
from cluster.store.cipher import Cipher
from cluster.store.codec import Corruption, cipher_of
from cluster.store.database import AT_ONCE, Database, insert_rows
from cluster.store.dialect import Fill
from cluster.store.events import EventLog
from cluster.store.mending import mend
from cluster.store.reader import Reader
from cluster.store.recoding import recoded
from cluster.store.state import GalleryState, read_state, save_state, start
from cluster.store.survey import OnStep, Survey
from cluster.store.writer import Writer
from workers.cores import one_ahead
from workers.errors import DamagedGallery, GalleryError

#: The tables that are copied as they are, and those that a restore in place leaves alone.
_PLAIN = (schema.tokens, schema.history, schema.tombstones, schema.compared, schema.tallies)
_KEPT = (schema.gallery, schema.events, schema.event_names)

#: The last step of a copy, in the same transaction. It must save the writer's state.
Finish = Callable[[Writer], None]


class Copy:
    """One moment of `source`, of which every record is verified on its way."""

    def __init__(
        self, source: Database, reading: sql.Connection, skip_damaged: bool, on_step: OnStep
    ) -> None:
        self._source, self._reading, self._on_step = source, reading, on_step
        self._skip_damaged, self.survey = skip_damaged, Survey(source, reading)

    def to_new(
        self,
        target: Database,
        cipher: Cipher,
        finish: Finish | None = None,
        over: bool = False,
        succeeding: GalleryState | None = None,
    ) -> None:
        """With `over`, it replaces whatever is there. `succeeding` is that one's state."""
        state = _successor(self.survey.state, succeeding) if succeeding else self.survey.state

        def fill(writing: sql.Connection) -> None:
            start(writing, replace(state, epoch=uuid.uuid4().hex), cipher)
            writing.execute(sql.delete(schema.tallies))
            self._fill(target, writing, finish)

        create(target, fill, over)

    def into(
        self, target: Database, cipher: Cipher, first: Callable[[Reader], None], finish: Finish
    ) -> None:
        """Put it in the place of a gallery's contents, in one write, while that may be in use.

        The events stay. `first` may read what is about to go.
        """
        with target.writing() as writing:
            now = read_state(writing)
            EventLog(writing, target.dialect.EVENTS_TURN).take_turn()
            # In case a table has been lost.
            schema.metadata.create_all(writing)
            first(Reader(target, writing))
            for table in set(schema.metadata.tables.values()) - set(_KEPT):
                writing.execute(sql.delete(table))
            writing.execution_options(cipher=cipher)
            key = now.wrapped_key if cipher is target.cipher else cipher.wrapped()
            state = _successor(self.survey.state, now)
            save_state(writing, replace(state, epoch=now.epoch, wrapped_key=key))
            self._fill(target, writing, finish)

    def _fill(self, target: Database, writing: sql.Connection, finish: Finish | None) -> None:
        survey, source = self.survey, self._source
        with one_ahead(survey.walk(self._on_step)) as verified:
            for intact in verified:
                self._refuse_damage()
                for name, rows in recoded(intact, source.cipher, cipher_of(writing)).items():
                    insert_rows(writing, schema.metadata.tables[name], rows)
        for table in (*_PLAIN, schema.events):
            try:
                with source.attempt(self._reading):
                    copy = copy_table if table in _PLAIN else _copy_later_events
                    copy(self._reading, writing, table)
            except Corruption as mismatch:
                survey.damage.append(Damage(f"part of the table {table} is lost: {mismatch}"))
        self._refuse_damage()
        if survey.damage:
            mend(writer := Writer(target, writing))
            history.conclude(writing, writer.state(), history.own_receipt("salvage"), None)
        if finish:
            finish(Writer(target, writing))

    def _refuse_damage(self) -> None:
        if self.survey.damage and not self._skip_damaged:
            error = Corruption(self.survey.damage[0].problem).at(self._source.dialect.name)
            raise DamagedGallery(f"{error}, and `copy --skip-damaged` copies the rest")


def create(target: Database, fill: Fill, over: bool = False) -> None:
    with closing(target):
        if not target.create(fill, over):
            raise GalleryError(f"there is a gallery at {target.dialect.name} already")


def _successor(then: GalleryState, now: GalleryState) -> GalleryState:
    """An earlier state in which no number is given again, and which shards must load afresh."""
    newest = max(then.newest, now.newest) + 1
    return replace(
        then,
        newest=newest,
        last_erasure=newest,
        last_case=max(then.last_case, now.last_case),
        revision=max(then.revision, now.revision) + 1,
    )


def _copy_later_events(reading: sql.Connection, writing: sql.Connection, table: sql.Table) -> None:
    later = sql.select(table).where(table.c.number > (events := EventLog(writing)).last_number())
    for rows in reading.execute(later.execution_options(yield_per=AT_ONCE)).partitions():
        events.insert([row._asdict() for row in rows])


def copy_table(
    reading: sql.Connection,
    writing: sql.Connection,
    table: sql.Table,
    on_rows: Callable[[int], None] = lambda _: None,
) -> None:
    query = sql.select(table).execution_options(yield_per=AT_ONCE)
    for part, rows in enumerate(reading.execute(query).partitions()):
        copied = recoded({table.name: rows}, cipher_of(reading), cipher_of(writing))
        insert_rows(writing, table, copied[table.name])
        on_rows(part * AT_ONCE + len(rows))
