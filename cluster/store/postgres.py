"""A gallery in PostgreSQL. Nothing outlives a transaction, so a pooler may stand in between."""

import hashlib
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import psycopg
import sqlalchemy as sql
from psycopg.conninfo import conninfo_to_dict

from cluster.addresses import without_password
from cluster.private import state_directory
from cluster.store import schema
from cluster.store.dialect import LOCK_TIMEOUT, Fill, make_engine
from workers.errors import GalleryError

#: Without these, a connection across a partition hangs for hours.
_PATIENCE = {
    "connect_timeout": "10",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "15000",
}
#: A commit waits at least for the disk and any synchronous replica's. `remote_apply` is kept.
_DURABLY = (
    "SELECT set_config('synchronous_commit', 'on', true)"
    " WHERE current_setting('synchronous_commit') <> 'remote_apply'"
)
_LOCK = "SELECT pg_advisory_xact_lock(hashtext('irisgrid'))"
#: A sequence would leave gaps, and let a later event commit before an earlier one.
_EVENTS_LOCK = "SELECT pg_advisory_xact_lock(hashtext('irisgrid events'))"
#: The limit on idling frees a lock from a process that was cut off.
_LIMITS = (
    f"SET LOCAL lock_timeout = '{LOCK_TIMEOUT}s';"
    "SET LOCAL idle_in_transaction_session_timeout = '20s'"
)
#: The classes of SQLSTATE for a bad value and a broken constraint, and the codes for corruption.
_DAMAGE = ("22", "23", "XX001", "XX002")


class PostgreSQL:
    WRITE: tuple[str, ...] = (
        f"BEGIN ISOLATION LEVEL READ COMMITTED; {_DURABLY}; {_LIMITS}; {_LOCK}",
    )
    NOTE: tuple[str, ...] = (f"BEGIN ISOLATION LEVEL READ COMMITTED; {_LIMITS}; {_EVENTS_LOCK}",)
    EVENTS_TURN: tuple[str, ...] = (_EVENTS_LOCK,)
    SNAPSHOT: tuple[str, ...] = ("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",)
    REINDEX: tuple[str, ...] = ()

    def __init__(self, url: str) -> None:
        self.location, self.name = url, without_password(url)
        try:
            settings: dict[str, Any] = _PATIENCE | conninfo_to_dict(url)
        except psycopg.ProgrammingError:
            raise GalleryError(f"{self.name} is not a PostgreSQL URL") from None
        address = repr([settings.get(part) for part in ("service", "host", "port", "dbname")])
        self.folder = state_directory(
            f"database-{hashlib.sha256(address.encode()).hexdigest()[:16]}"
        )
        if "," in settings.get("host", ""):
            settings.setdefault("target_session_attrs", "read-write")
        self.engine = make_engine(
            "postgresql+psycopg",
            # A prepared statement belongs to one server connection, which a pooler may swap.
            lambda: psycopg.connect(**settings, prepare_threshold=None),
            pool_pre_ping=True,
            pool_size=8,
            max_overflow=0,
            pool_timeout=2 * LOCK_TIMEOUT,
        )

    def exists(self) -> bool:
        return sql.inspect(self.engine).has_table(schema.gallery.name)

    def create(self, fill: Fill, replace: bool) -> bool:
        with self.engine.connect() as connection:
            connection.exec_driver_sql(f"BEGIN ISOLATION LEVEL READ COMMITTED; {_DURABLY}; {_LOCK}")
            if replace:
                schema.metadata.drop_all(connection)
            if first := not sql.inspect(connection).has_table(schema.gallery.name):
                fill(connection)
                # Strips hardly compress, and trying would take longer than the rest of a write.
                connection.exec_driver_sql("ALTER TABLE strips ALTER pixels SET STORAGE EXTERNAL")
            connection.exec_driver_sql("COMMIT")
        return first

    def while_writing(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def while_migrating(self) -> AbstractContextManager[Any]:
        """Writers get the lock in the order in which they asked, so none is starved."""
        return nullcontext()

    def commit(self, connection: sql.Connection) -> None:
        """If its wait for a standby is cancelled, a commit succeeds, and only warns of that."""
        driver: Any = connection.connection.driver_connection
        severities: list[str | None] = []

        def note(notice: psycopg.errors.Diagnostic) -> None:
            severities.append(notice.severity_nonlocalized)

        driver.add_notice_handler(note)
        try:
            connection.exec_driver_sql("COMMIT")
        finally:
            driver.remove_notice_handler(note)
        if "WARNING" in severities:
            raise GalleryError(f"the gallery at {self.name} failed: no standby has the write yet")

    @staticmethod
    def joined(column: sql.Column[bytes]) -> sql.ColumnElement[bytes]:
        return sql.func.string_agg(column, sql.literal(b""), type_=sql.LargeBinary)

    def purge(self) -> bool:
        """Dead rows are left to the server's own vacuuming."""
        return True

    def is_damage(self, error: BaseException) -> bool:
        return str(getattr(error, "sqlstate", "")).startswith(_DAMAGE)

    def structural_faults(self, connection: sql.Connection) -> list[str]:
        """PostgreSQL's own check, `pg_amcheck`, is for its administrator to run."""
        return []
