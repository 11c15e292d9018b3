"""The gallery's one row, which every search and every write reads first."""

import uuid
from dataclasses import dataclass, field, replace
from typing import Any

import sqlalchemy as sql

from cluster.model.records import BUCKETS
from cluster.store import codec, schema
from cluster.store.cipher import PLAIN, Cipher, DecryptionFailed
from cluster.store.measures import GalleryMeasures

_MEASURES = b"measures"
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
    measures: GalleryMeasures = field(default_factory=GalleryMeasures)
    #: While a migration is under way, how many templates have yet to be moved.
    unmigrated: int | None = None


class OtherFormat(Exception):
    """The gallery is not in the format that this release reads and writes."""

    def __init__(self, found: int) -> None:
        self.found = found


def read_state(connection: sql.Connection) -> GalleryState:
    values, cipher = _values(connection), codec.cipher_of(connection)
    try:
        values[-2] = GalleryMeasures.from_json(cipher.decrypt_text(values[-2], _MEASURES))
    except (DecryptionFailed, ValueError):
        raise codec.Corruption("its key is not the one that it was opened with") from None
    return GalleryState(*values)


def read_wrapped_key(connection: sql.Connection) -> bytes | None:
    """This alone can be read before the key is known."""
    return GalleryState(*_values(connection)).wrapped_key


def _values(connection: sql.Connection) -> list[Any]:
    """Every format has the column `format` first, whatever its others are."""
    rows = connection.exec_driver_sql("SELECT * FROM gallery").all()
    if len(rows) != 1 or not isinstance(rows[0][0], int) or rows[0][0] < 1:
        raise codec.Corruption("its own description is missing")
    if rows[0][0] != schema.FORMAT:
        raise OtherFormat(rows[0][0])
    return codec.decode_row(rows[0], "its own description")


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
    values = {**vars(state), "measures": measures}
    return codec.encode_row(schema.gallery, *values.values())
