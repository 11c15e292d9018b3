"""The store as release 0.1.0 wrote it. Nothing here may change."""

import hashlib
import struct
from typing import Any

from sqlalchemy import JSON, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

from cluster.store.schema import key, required

RIGHTS = ("search", "enroll", "review", "admin")

metadata = MetaData()

gallery = Table(
    "gallery",
    metadata,
    required("format", Integer),
    required("epoch", Text),
    required("newest"),
    required("stamp", Text),
    required("subjects"),
    required("templates"),
    required("measures", JSON),
)
records = Table(
    "records",
    metadata,
    key("number"),
    required("bucket", Integer),
    required("subject", Text),
    Column("eye", Text),
    required("digest", LargeBinary),
    required("measurements", LargeBinary),
    required("entry", LargeBinary),
    Index("one_picture_once", "subject", "digest", unique=True),
    Index("by_bucket", "bucket").ddl_if(dialect="postgresql"),
)
strips = Table("strips", metadata, key("number"), required("pixels", LargeBinary))
tombstones = Table(
    "tombstones", metadata, key("number"), required("bucket", Integer), required("record")
)
writes = Table(
    "writes",
    metadata,
    Column("request", Text, primary_key=True),
    required("stamp", Text, unique=True),
    required("answer", JSON),
)
compared = Table(
    "compared",
    metadata,
    required("after", index=True),
    required("upto"),
    required("threshold", Double),
    required("pairs", JSON),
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
tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    required("digest", LargeBinary, unique=True),
    required("rights", JSON),
)


def is_consistent(record: Any) -> bool:
    """There are no checksums, but a record's entry repeats its number and a hash of its name."""
    name_hash = int.from_bytes(hashlib.sha256(record.subject.encode()).digest()[:8]) >> 1
    head = struct.pack("<qqB", record.number, name_hash, len(record.measurements) // 8)
    return bool(record.entry.startswith(head))
