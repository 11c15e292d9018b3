"""The store's tables. A change here, or to the sketch, needs a new FORMAT and a migration.

A column named `checksum` comes last, and covers the others. Such rows hold only integers, text and
bytes, which every database gives back exactly.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

FORMAT = 3
#: Which definition of the sketch the entries follow.
SKETCH_VERSION = 2

# A migration keeps the old tables for a while, so no index may have a name that one of theirs has.
metadata = MetaData(naming_convention={"ix": "%(table_name)s_with_%(column_0_name)s"})


def key(name: str) -> Column[Any]:
    """SQLite makes a key the row's own address only if its type is spelt INTEGER."""
    number = BigInteger().with_variant(Integer, "sqlite")
    return Column(name, number, primary_key=True, autoincrement=False)


def required(name: str, kind: Any = BigInteger, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def book(name: str, *columns: Column[Any] | Index) -> Table:
    """A table of `cluster.store.books`. The columns find a row, and `body` is its item."""
    return Table(name, metadata, *columns, required("body", LargeBinary), required("checksum"))


#: One row: see `GalleryState`.
gallery = Table(
    "gallery",
    metadata,
    required("format", Integer),
    required("epoch", Text),
    required("sketch_version", Integer),
    # The key that encrypts the gallery, itself encrypted. None means that it is plain.
    Column("wrapped_key", LargeBinary),
    required("writes"),
    required("stamp", Text),
    required("newest"),
    required("last_erasure"),
    required("revision"),
    required("people"),
    required("templates"),
    required("footings", Text),
    required("measures", Text),
    required("lineage", Text),
    required("policy", Text),
    required("last_case"),
    required("deferred"),
    required("deduped_upto"),
    required("book_rows", Text),
    Column("unmigrated", BigInteger),
    required("checksum"),
)

people = Table(
    "people",
    metadata,
    key("id"),
    required("name", Text, unique=True),
    # A reader that finds fewer captures than this knows that some are lost.
    required("captures", Integer),
    required("last_capture", Integer),
    Column("exception", LargeBinary),
    required("checksum"),
)


#: Narrow rows, from which shards load `entry` and `measurements`.
captures = Table(
    "captures",
    metadata,
    key("record"),
    required("bucket", Integer),
    required("person", index=True),
    required("number", Integer),
    Column("eye", Text),
    Column("eye_number", Integer),
    required("standing", Text),
    required("is_deferred", Integer),
    Column("time", BigInteger),
    required("quality", Integer),
    required("footing", Text),
    required("turn", Integer),
    # In millionths.
    required("clarity", Integer),
    required("problems", Text),
    # The picture's digest, its source and its origins.
    required("details", LargeBinary),
    required("strip_checksum"),
    required("measurements", LargeBinary),
    required("entry", LargeBinary),
    required("checksum"),
    # SQLite serves few shards, and would choose this index even to find the latest records.
    Index("captures_with_bucket", "bucket").ddl_if(dialect="postgresql"),
)

#: By the capture's `record`. The checksum is in the capture's row.
strips = Table("strips", metadata, key("number"), required("pixels", LargeBinary))

#: A row for each bucket. A shard whose records do not add up to these has missed some.
tallies = Table("tallies", metadata, key("bucket"), required("records"), required("total"))

#: What shards must drop. A tombstone has no name and no biometric data.
tombstones = Table(
    "tombstones",
    metadata,
    key("number"),
    required("bucket", Integer),
    required("record"),
    required("checksum"),
)

#: The recent writes, so that one delivered again changes nothing. Each has a random stamp. A shard
#: whose last stamp is missing here is too far behind, or holds a history that a restore has undone.
history = Table(
    "history",
    metadata,
    key("number"),
    required("request", Text, unique=True),
    Column("fingerprint", LargeBinary),
    required("stamp", Text, unique=True),
    required("time"),
    required("newest"),
    required("answer", JSON),
)

cases = book(
    "cases",
    key("number"),
    required("is_settled", Integer),
    Index("cases_with_state", "is_settled", "number"),
)
case_parties = book(
    "case_parties", required("case_number", index=True), required("person", index=True)
)
waiting_captures = book(
    "waiting_captures", required("case_number", index=True), required("number", Integer)
)
other_names = book(
    "other_names",
    required("person", index=True),
    required("name", Text, index=True),
    required("holder", index=True),
)
erased_names = book("erased_names", key("digest"))
withdrawals = book("withdrawals", key("number"))
unchecked = book(
    "unchecked", Column("reference", Text, primary_key=True), required("packet", Text, index=True)
)

#: How far `dedupe` has come: the pairs of record numbers that a stretch of records is part of.
compared = Table(
    "compared",
    metadata,
    key("after"),
    required("upto"),
    required("outcome", Text),
    required("checksum"),
)

#: `details` holds the rest of an `Event`. Its text has a place for each name, and no name itself.
events = Table(
    "events",
    metadata,
    key("number"),
    required("time", Double, index=True),
    *(required(name, Text) for name in ("caller", "action", "request", "outcome")),
    required("subjects", JSON),
    required("details", JSON),
)

#: A digest of each name in an event, by which a subject's events are found.
event_names = Table(
    "event_names",
    metadata,
    Column("digest", BigInteger, primary_key=True, autoincrement=False),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    sqlite_with_rowid=False,
)

#: See `cluster.store.strangers`. It is no part of the record, and a copy starts without it.
strangers = Table(
    "strangers",
    metadata,
    Column("day", Integer, primary_key=True),
    Column("caller", Text, primary_key=True),
    Column("score", Integer, primary_key=True),
    required("seen"),
    required("claimed", Double),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    required("digest", LargeBinary, unique=True),
    required("rights", JSON),
)
