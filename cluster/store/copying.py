"""Copying a whole gallery, which is also how it is backed up and restored."""

import uuid
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import sqlalchemy as sql

from cluster.store import schema
from cluster.store.database import Database, create_gallery
from cluster.store.reads import read_state

ROWS_AT_ONCE = 500


def copy_gallery(
    source: str | Path, target: str | Path, progress: Callable[[int, int], None] | None = None
) -> int:
    """Copy one moment of `source`, which may be in use, and return the number of templates.

    The target must not exist, and appears whole or not at all.
    """
    with closing(Database(source)) as database, database.snapshot() as reading:
        total = read_state(reading).templates

        def fill(writing: sql.Connection) -> None:
            schema.metadata.create_all(writing, checkfirst=False)
            for table in schema.metadata.sorted_tables:
                query = sql.select(table).execution_options(yield_per=ROWS_AT_ONCE)
                for part, rows in enumerate(reading.execute(query).mappings().partitions()):
                    writing.execute(sql.insert(table), [dict(row) for row in rows])
                    if progress and table is schema.strips:
                        progress(part * ROWS_AT_ONCE + len(rows), total)
            writing.execute(sql.update(schema.gallery).values(epoch=uuid.uuid4().hex))

        create_gallery(target, fill)
    return total
