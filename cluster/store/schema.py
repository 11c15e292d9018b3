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

FORMAT = 2
#: Which definition of the sketch the entries follow.
SKETCH_VERSION = 1

metadata = MetaData()


def key(name: str) -> Column[Any]:
    """SQLite makes a key the row's own address only if its type is spelt INTEGER."""
    number = BigInteger().with_variant(Integer, "sqlite")
    return Column(name, number, primary_key=True, autoincrement=False)


def required(name: str, kind: Any = BigInteger, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


#: One row: see `State`.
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
    required("measures", Text),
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
    required("checksum"),
)


#: Narrow rows, from which shards load `entry` and `measurements`.
captures = Table(
    "captures",
    metadata,
    key("record"),
    required("bucket", Integer),
    required("person"),
    required("number", Integer),
    Column("eye", Text),
    required("digest", LargeBinary),
    Column("time", BigInteger),
    required("source", Text),
    required("quality", Integer),
    required("problems", Text),
    required("strip_checksum"),
    required("measurements", LargeBinary),
    required("entry", LargeBinary),
    required("checksum"),
    Index("captures_by_person", "person"),
    # SQLite serves few shards, and would choose this index even to find the latest records.
    Index("captures_by_bucket", "bucket").ddl_if(dialect="postgresql"),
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

#: `details` is a `StoredCase` as JSON.
cases = Table(
    "cases",
    metadata,
    key("number"),
    required("is_settled", Integer),
    required("details", Text),
    required("checksum"),
    Index("cases_by_state", "is_settled", "number"),
)

#: Each name that stands in a case, by which a subject's cases are found.
case_names = Table(
    "case_names",
    metadata,
    required("case_number", index=True),
    required("name", Text, index=True),
    required("checksum"),
)

#: An applicant's captures wait with the case, outside the searched gallery.
waiting_captures = Table(
    "waiting_captures",
    metadata,
    required("case_number", index=True),
    required("number", Integer),
    Column("eye", Text),
    required("digest", LargeBinary),
    Column("time", BigInteger),
    required("source", Text),
    required("problems", Text),
    required("measurements", LargeBinary),
    required("pixels", LargeBinary),
    required("checksum"),
)

#: A digest of the name of everyone who was erased, so that `register` does not bring them back.
erased_names = Table("erased_names", metadata, key("digest"), required("checksum"))

#: How far `dedupe` has come: the pairs of record numbers that a stretch of records is part of.
compared = Table(
    "compared",
    metadata,
    key("after"),
    required("upto"),
    required("outcome", Text),
    required("checksum"),
)

#: See `UncheckedReference`.
unchecked = Table(
    "unchecked",
    metadata,
    Column("reference", Text, primary_key=True),
    required("packet", Text, index=True),
    *(required(name, Text) for name in ("problem", "reason", "time", "decision")),
    Column("decided_by", Text),
    Column("note", Text),
)

audit = Table(
    "audit",
    metadata,
    required("time", Double, index=True),
    required("caller", Text),
    required("action", Text),
    required("request", Text),
    required("subjects", JSON),
)

#: For each name in an audit entry, its digest and the entry's time, by which a subject's entries
#: are found. It can be worked out again from `audit`.
audit_names = Table(
    "audit_names",
    metadata,
    required("digest"),
    required("time", Double),
    Index("audit_names_by_digest", "digest", "time"),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    required("digest", LargeBinary, unique=True),
    required("rights", JSON),
)
