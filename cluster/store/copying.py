"""Copying a whole gallery, which is also how it is backed up, restored and salvaged."""

import uuid
from contextlib import closing
from dataclasses import replace

import sqlalchemy as sql

from cluster.model.records import Damage
from cluster.store import audit, format_1, history, schema
from cluster.store.cipher import Cipher
from cluster.store.codec import Corruption, cipher_of
from cluster.store.database import AT_ONCE, Database, insert_rows
from cluster.store.dialect import Fill
from cluster.store.migration import own_receipt
from cluster.store.recoding import recoded
from cluster.store.state import start
from cluster.store.survey import OnStep, Survey
from cluster.store.writer import Writer
from workers.cores import one_ahead
from workers.errors import DamagedGallery, GalleryError

#: The tables that are copied as they are.
_PLAIN = (
    schema.tokens,
    schema.audit,
    schema.history,
    schema.tombstones,
    schema.compared,
    schema.unchecked,
)


def copy(
    source: Database, target: Database, cipher: Cipher, skip_damaged: bool, on_step: OnStep
) -> tuple[int, list[Damage]]:
    """Return the number of templates copied, and what was left out."""
    with source.snapshot() as reading:
        survey = Survey(source, reading)

        def refuse_damage() -> None:
            if survey.damage and not skip_damaged:
                error = Corruption(survey.damage[0].problem).at(source.dialect.name)
                raise DamagedGallery(f"{error}, and `copy --skip-damaged` copies the rest")

        def fill(writing: sql.Connection) -> None:
            start(writing, replace(survey.state, epoch=uuid.uuid4().hex), cipher)
            with one_ahead(survey.walk(on_step)) as verified:
                for intact in verified:
                    refuse_damage()
                    for name, rows in recoded(intact, source.cipher, cipher).items():
                        insert_rows(writing, schema.metadata.tables[name], rows)
            for table in _PLAIN:
                try:
                    with source.attempt(reading):
                        _copy_table(reading, writing, table)
                except Corruption as mismatch:
                    survey.damage.append(Damage(f"part of the table {table} is lost: {mismatch}"))
            refuse_damage()
            audit.index_all(writing)
            if survey.damage:
                (writer := Writer(target, writing)).recount()
                history.conclude(writing, writer.after, own_receipt("salvage"), [])
            else:
                writing.execute(sql.delete(schema.tallies))
                _copy_table(reading, writing, schema.tallies)

        _create(target, fill)
    return survey.intact_records, survey.damage


def copy_format_1(source: Database, target: Database, on_step: OnStep) -> int:
    """The source is left as it is, and the copy is migrated when it is first opened."""
    with source.snapshot() as reading:
        total: int = reading.execute(sql.select(format_1.gallery.c.templates)).scalar_one()

        def fill(writing: sql.Connection) -> None:
            format_1.metadata.create_all(writing, checkfirst=False)
            for table in format_1.metadata.sorted_tables:
                _copy_table(
                    reading, writing, table, on_step if table.name == "strips" else None, total
                )
            writing.execute(sql.update(format_1.gallery).values(epoch=uuid.uuid4().hex))

        _create(target, fill)
    return total


def _create(target: Database, fill: Fill) -> None:
    with closing(target):
        if not target.create(fill):
            raise GalleryError(f"there is a gallery at {target.dialect.name} already")


def _copy_table(
    reading: sql.Connection,
    writing: sql.Connection,
    table: sql.Table,
    on_step: OnStep | None = None,
    total: int = 0,
) -> None:
    query = sql.select(table).execution_options(yield_per=AT_ONCE)
    for part, rows in enumerate(reading.execute(query).partitions()):
        copied = recoded({table.name: rows}, cipher_of(reading), cipher_of(writing))
        insert_rows(writing, table, copied[table.name])
        if on_step:
            on_step(part * AT_ONCE + len(rows), total)
