"""Backing up an earlier release's gallery, without migrating either it or the copy."""

import uuid

import sqlalchemy as sql

from cluster.store import codec
from cluster.store.copying import copy_table, create
from cluster.store.database import Database
from cluster.store.state import read_format
from cluster.store.survey import OnStep
from cluster.store.upgrade import format_1, format_2
from workers.errors import GalleryError


def copy_as_it_is(source: Database, target: Database, on_step: OnStep) -> int:
    """Return the number of templates."""
    with source.snapshot() as reading:
        found, _ = read_format(reading)
        metadata = (format_1 if found == 1 else format_2).metadata
        state = reading.execute(sql.select(gallery := metadata.tables["gallery"])).one()._asdict()
        if state.get("unmigrated") is not None:
            raise GalleryError("this gallery's last upgrade was interrupted: `status` finishes it")
        total: int = state["templates"]
        state["epoch"] = uuid.uuid4().hex
        if state.pop("checksum", None) is not None:
            state = codec.encode_row(gallery, *state.values())

        def fill(writing: sql.Connection) -> None:
            writing.execution_options(cipher=source.cipher)
            metadata.create_all(writing, checkfirst=False)
            writing.execute(sql.insert(gallery), state)
            for table in set(metadata.sorted_tables) - {gallery, metadata.tables["strips"]}:
                copy_table(reading, writing, table)
            copy_table(reading, writing, metadata.tables["strips"], lambda n: on_step(n, total))

        create(target, fill)
    return total
