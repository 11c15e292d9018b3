"""The store's tables. A change here, or to the sketch, needs a new FORMAT and a migration."""

import hashlib

from sqlalchemy import JSON, BigInteger, Column, Index, Integer, LargeBinary, MetaData, Table, Text

FORMAT = 1
BUCKETS = 4096

metadata = MetaData()
# SQLite makes a key the row's own address only if its type is spelt INTEGER.
_Number = BigInteger().with_variant(Integer, "sqlite")

#: One row. Every write updates it first, which puts writes, and so their numbers, in one order.
gallery = Table(
    "gallery",
    metadata,
    Column("format", Integer, nullable=False),
    Column("epoch", Text, nullable=False),
    Column("newest", BigInteger, nullable=False),
    Column("subjects", BigInteger, nullable=False),
    Column("templates", BigInteger, nullable=False),
    Column("measures", JSON, nullable=False),
)

#: Narrow rows, from which shards load.
records = Table(
    "records",
    metadata,
    Column("number", _Number, primary_key=True, autoincrement=False),
    Column("bucket", Integer, nullable=False, index=True),
    Column("subject_key", BigInteger, nullable=False),
    Column("subject", Text, nullable=False),
    Column("eye", Text),
    Column("digest", LargeBinary, nullable=False),
    Column("measurements", LargeBinary, nullable=False),
    Column("sketch", LargeBinary, nullable=False),
    Index("one_picture_once", "subject", "digest", unique=True),
)

strips = Table(
    "strips",
    metadata,
    Column("number", _Number, primary_key=True, autoincrement=False),
    Column("pixels", LargeBinary, nullable=False),
)

#: What shards must drop. A tombstone has no name and no biometric data.
tombstones = Table(
    "tombstones",
    metadata,
    Column("number", _Number, primary_key=True, autoincrement=False),
    Column("bucket", Integer, nullable=False),
    Column("record", BigInteger, nullable=False),
)

#: The writes carried out, so that one delivered again changes nothing.
writes = Table(
    "writes",
    metadata,
    Column("request", Text, primary_key=True),
    Column("answer", JSON, nullable=False),
)


def subject_key(subject: str) -> int:
    """63 bits that stand for a subject in a shard. Modulo BUCKETS they are its bucket."""
    return int.from_bytes(hashlib.sha256(subject.encode()).digest()[:8]) >> 1
