"""The gallery's one row, which every search and every write reads first."""

import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import sqlalchemy as sql

from cluster.model.buckets import BUCKETS
from cluster.model.capture import StoredCapture
from cluster.model.policy import Policy
from cluster.store import codec, schema
from cluster.store.cipher import PLAIN, Cipher, DecryptionFailed
from cluster.store.measures import GalleryMeasures
from workers.pose import FOOTINGS

_MEASURES = b"measures"
_FIELDS = schema.gallery.c.keys()[:-1]
_WRAPPED_KEY = _FIELDS.index("wrapped_key")
_UPDATE = sql.update(schema.gallery)


@dataclass(frozen=True)
class GalleryState:
    """The gallery as of one write."""

    format: int = schema.FORMAT
    #: Tells this gallery from all others, its own copies included.
    epoch: str = field(default_factory=lambda: uuid.uuid4().hex)
    sketch_version: int = schema.SKETCH_VERSION
    wrapped_key: bytes | None = None
    #: How many writes there have been, and the latest one's random stamp.
    writes: int = 0
    stamp: str = ""
    #: Each record that is added or erased takes a number. These are the latest of either kind, and
    #: of the erasures alone.
    newest: int = 0
    last_erasure: int = 0
    #: It goes up when records are changed in place, after which shards must load afresh.
    revision: int = 0
    people: int = 0
    templates: int = 0
    #: How many of those stand in each of the ways of `FOOTINGS`.
    footings: tuple[int, ...] = (0,) * len(FOOTINGS)
    measures: GalleryMeasures = field(default_factory=GalleryMeasures)
    #: Shared by a gallery's copies and backups. It is empty if an earlier release made the gallery.
    lineage: str = field(default_factory=lambda: uuid.uuid4().hex)
    policy: Policy = field(default_factory=Policy)
    #: No case's number is given twice.
    last_case: int = 0
    #: How many captures await their check for duplicates, and up to which record `dedupe` has run.
    deferred: int = 0
    deduped_upto: int = 0
    #: How many rows each book has, so that it shows when one is missing.
    book_rows: Mapping[str, int] = field(default_factory=dict)
    #: While a migration is under way, how many templates have yet to be moved.
    unmigrated: int | None = None

    def awaits_dedupe(self, capture: StoredCapture) -> bool:
        return bool(capture.is_deferred) and capture.record > self.deduped_upto


class OtherFormat(Exception):
    """The gallery is not in the format that this release reads and writes."""

    def __init__(self, found: int) -> None:
        self.found = found


def read_state(connection: sql.Connection) -> GalleryState:
    found, row = read_format(connection)
    if found != schema.FORMAT:
        raise OtherFormat(found)
    values = dict(zip(_FIELDS, codec.decode_row(row, "its own description"), strict=True))
    values["measures"] = decode_measures(codec.cipher_of(connection), values["measures"])
    values["policy"], values["book_rows"] = (
        _policy(values["policy"]),
        json.loads(values["book_rows"]),
    )
    values["footings"] = tuple(json.loads(values["footings"]))
    return GalleryState(**values)


def read_format(connection: sql.Connection) -> tuple[int, sql.Row[Any]]:
    """The format, and the row as it is. Every format has the column `format` first."""
    rows = connection.exec_driver_sql("SELECT * FROM gallery").all()
    if len(rows) != 1 or not isinstance(rows[0][0], int) or rows[0][0] < 1:
        raise codec.Corruption("its own description is missing")
    return rows[0][0], rows[0]


def read_wrapped_key(connection: sql.Connection) -> bytes | None:
    """This alone can be read before the key is known. Format 1 has none."""
    found, row = read_format(connection)
    if found > schema.FORMAT:
        raise OtherFormat(found)
    return None if found == 1 else codec.decode_row(row, "its own description")[_WRAPPED_KEY]


def decode_measures(cipher: Cipher, text: str) -> GalleryMeasures:
    try:
        return GalleryMeasures.from_json(cipher.decrypt_text(text, _MEASURES))
    except (DecryptionFailed, ValueError):
        raise codec.Corruption("its key is not the one that it was opened with") from None


def save_state(connection: sql.Connection, state: GalleryState) -> None:
    connection.execute(_UPDATE, _row(connection, state))


def start(connection: sql.Connection, state: GalleryState, cipher: Cipher = PLAIN) -> None:
    """Create the tables that are not there yet, and give an empty gallery its first rows."""
    schema.metadata.create_all(connection)
    connection.execution_options(cipher=cipher)
    state = replace(state, wrapped_key=cipher.wrapped())
    connection.execute(sql.insert(schema.gallery), _row(connection, state))
    empty = [{"bucket": bucket, "records": 0, "total": 0} for bucket in range(BUCKETS)]
    connection.execute(sql.insert(schema.tallies), empty)


def _row(connection: sql.Connection, state: GalleryState) -> codec.Row:
    # The measurements' sums would show those of a gallery's first few people.
    measures = codec.cipher_of(connection).encrypt_text(state.measures.to_json(), _MEASURES)
    values = {**vars(state), "measures": measures, "policy": json.dumps(vars(state.policy))}
    values["book_rows"], values["footings"] = map(json.dumps, (state.book_rows, state.footings))
    return codec.encode_row(schema.gallery, *values.values())


@lru_cache(maxsize=4)
def _policy(text: str) -> Policy:
    return Policy(**json.loads(text))
