"""The store's tables. A change here, or to the sketch, needs a new FORMAT and a migration."""

import hashlib

import numpy as np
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

from workers.sketch import SKETCH_BYTES

FORMAT = 1
BUCKETS = 4096
#: What a shard needs of a record, packed so that the database can join many into one value.
ENTRY = np.dtype(
    [("record", "<i8"), ("subject", "<i8"), ("measurements", "u1"), ("sketch", "u1", SKETCH_BYTES)]
)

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
    Column("stamp", Text, nullable=False),
    Column("subjects", BigInteger, nullable=False),
    Column("templates", BigInteger, nullable=False),
    Column("measures", JSON, nullable=False),
)

#: Narrow rows, from which shards load.
records = Table(
    "records",
    metadata,
    Column("number", _Number, primary_key=True, autoincrement=False),
    Column("bucket", Integer, nullable=False),
    Column("subject", Text, nullable=False),
    Column("eye", Text),
    Column("digest", LargeBinary, nullable=False),
    Column("measurements", LargeBinary, nullable=False),
    Column("entry", LargeBinary, nullable=False),
    Index("one_picture_once", "subject", "digest", unique=True),
    # SQLite serves few shards, and would choose this index even to find the latest records.
    Index("by_bucket", "bucket").ddl_if(dialect="postgresql"),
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

#: The writes carried out, so that one delivered again changes nothing. Each has a random stamp. A
#: shard whose last stamp is missing here holds a history that a restore has undone.
writes = Table(
    "writes",
    metadata,
    Column("request", Text, primary_key=True),
    Column("stamp", Text, nullable=False, unique=True),
    Column("answer", JSON, nullable=False),
)

#: How far `dedupe` has come: the pairs of record numbers that a stretch of records is part of.
compared = Table(
    "compared",
    metadata,
    Column("after", BigInteger, nullable=False, index=True),
    Column("upto", BigInteger, nullable=False),
    Column("threshold", Double, nullable=False),
    Column("pairs", JSON, nullable=False),
)

audit = Table(
    "audit",
    metadata,
    Column("time", Double, nullable=False, index=True),
    Column("caller", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("request", Text, nullable=False),
    Column("subjects", JSON, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),
    Column("rights", JSON, nullable=False),
)


def subject_key(subject: str) -> int:
    """63 bits that stand for a subject in a shard. Modulo BUCKETS they are its bucket."""
    return int.from_bytes(hashlib.sha256(subject.encode()).digest()[:8]) >> 1
