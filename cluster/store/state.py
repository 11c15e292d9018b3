"""The gallery's one row, which every search and every write reads first."""

import uuid
from dataclasses import dataclass, field

import sqlalchemy as sql

from cluster.records import BUCKETS
from cluster.store import codec, schema
from cluster.store.measures import Measures


@dataclass(frozen=True)
class State:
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
    measures: Measures = field(default_factory=Measures)
    #: While a migration is under way, how many templates have yet to be moved.
    unmigrated: int | None = None


class OtherFormat(Exception):
    """The gallery is not in the format that this release reads and writes."""

    def __init__(self, found: int) -> None:
        self.found = found


def read_state(connection: sql.Connection) -> State:
    """Every format has the column `format` first, whatever its others are."""
    rows = connection.exec_driver_sql("SELECT * FROM gallery").all()
    if len(rows) != 1 or not isinstance(rows[0][0], int) or rows[0][0] < 1:
        raise codec.Mismatch("its own description is missing")
    if rows[0][0] != schema.FORMAT:
        raise OtherFormat(rows[0][0])
    values = codec.decode_row(rows[0], "its own description")
    values[-2] = Measures.from_json(values[-2])
    return State(*values)


def save_state(connection: sql.Connection, state: State) -> None:
    connection.execute(sql.update(schema.gallery), _row(state))


def start(connection: sql.Connection, state: State) -> None:
    """Create the tables that are not there yet, and give an empty gallery its first rows."""
    schema.metadata.create_all(connection)
    connection.execute(sql.insert(schema.gallery), _row(state))
    empty = [{"bucket": bucket, "records": 0, "total": 0} for bucket in range(BUCKETS)]
    connection.execute(sql.insert(schema.tallies), empty)


def _row(state: State) -> codec.Row:
    values = {**vars(state), "measures": state.measures.to_json()}
    return codec.encode_row(schema.gallery, *values.values())
