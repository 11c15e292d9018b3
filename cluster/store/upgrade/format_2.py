"""The store as release 0.2.0 wrote it. Nothing here may change."""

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

from cluster.store.schema import key, required

RIGHTS = (
    *("search", "enroll", "review", "admin", "register", "authenticate", "cases", "resolve"),
    *("list", "show", "correct", "audit", "export", "import"),
)

metadata = MetaData()

gallery = Table(
    "gallery",
    metadata,
    required("format", Integer),
    required("epoch", Text),
    required("sketch_version", Integer),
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
    required("captures", Integer),
    required("last_capture", Integer),
    required("checksum"),
)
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
    Index("captures_by_bucket", "bucket").ddl_if(dialect="postgresql"),
)
strips = Table("strips", metadata, key("number"), required("pixels", LargeBinary))
tallies = Table("tallies", metadata, key("bucket"), required("records"), required("total"))
tombstones = Table(
    "tombstones",
    metadata,
    key("number"),
    required("bucket", Integer),
    required("record"),
    required("checksum"),
)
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
cases = Table(
    "cases",
    metadata,
    key("number"),
    required("is_settled", Integer),
    required("details", Text),
    required("checksum"),
    Index("cases_by_state", "is_settled", "number"),
)
case_names = Table(
    "case_names",
    metadata,
    required("case_number", index=True),
    required("name", Text, index=True),
    required("checksum"),
)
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
erased_names = Table("erased_names", metadata, key("digest"), required("checksum"))
compared = Table(
    "compared",
    metadata,
    key("after"),
    required("upto"),
    required("outcome", Text),
    required("checksum"),
)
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
