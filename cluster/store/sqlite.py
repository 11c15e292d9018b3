"""A gallery in a directory: one SQLite file, with a write-ahead log while it is open."""

import fcntl
import math
import os
import sqlite3
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

import sqlalchemy as sql
from sqlalchemy.pool import ConnectionPoolEntry

from cluster.store.dialect import LOCK_TIMEOUT, Fill, make_engine
from cluster.store.drafts import RANDOM_NAME, removed_in_the_end
from workers.errors import GalleryError
from workers.reading.files import GALLERY_FILE

#: Emptying the log waits for readers, and holds up writers meanwhile, so it soon gives up.
PURGE_PATIENCE_MS = 60
#: Seconds between tries at the lock while another process has it.
LOCK_PAUSE = 0.001
#: Seconds that a read on a full disk waits for that lock, which its own thread may be holding.
FULL_DISK_PATIENCE = 1

_DRAFTS = f"{RANDOM_NAME}.new*"
_DAMAGE = (
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_CONSTRAINT,
    sqlite3.SQLITE_TOOBIG,
)
#: What SQLite says if there is no room for the log, or for its index in the file `-shm`.
_NO_ROOM = (
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_IOERR_SHMOPEN,
    sqlite3.SQLITE_IOERR_SHMSIZE,
)


class SQLite:
    WRITE: tuple[str, ...] = ("PRAGMA synchronous = FULL", "BEGIN IMMEDIATE")
    NOTE: tuple[str, ...] = ("PRAGMA synchronous = NORMAL", "BEGIN IMMEDIATE")
    SNAPSHOT: tuple[str, ...] = ("BEGIN",)
    EVENTS_TURN: tuple[str, ...] = ()
    REINDEX: tuple[str, ...] = ("REINDEX",)

    def __init__(self, directory: Path) -> None:
        self.location, self.name = str(directory.absolute()), str(directory)
        self._directory = directory.absolute()
        self.folder = self._directory
        self._path = self._directory / GALLERY_FILE
        self.engine = make_engine("sqlite", self._open, pool_size=0)
        sql.event.listen(self.engine, "checkin", _close_if_exclusive)
        # SQLite's own way to wait for a writer is to sleep and try again.
        self._turn = threading.RLock()
        self._migrating = False
        self._inode: int | None = None

    def exists(self) -> bool:
        with suppress(OSError), self._alone(patience=0):
            self._remove_drafts()
        return self._path.exists()

    def create(self, fill: Fill, replace: bool) -> bool:
        """The file is built aside and moved into place."""
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._alone() as directory:
            if self._path.exists() and not replace:
                return False
            self._remove_drafts()
            with removed_in_the_end(self._directory / f"{uuid.uuid4().hex}.new") as draft:
                _build(draft, fill)
                # SQLite would apply the log of a file that once had this name to the new one.
                for suffix in ("-wal", "-shm", "-journal"):
                    Path(f"{self._path}{suffix}").unlink(missing_ok=True)
                draft.rename(self._path)
            os.fsync(directory)
        return True

    @contextmanager
    def while_writing(self) -> Iterator[None]:
        """Commits and checkpoints take turns, across processes too.

        Before 3.51.3, SQLite can lose writes if a checkpoint begins just as another connection's
        commit resets the log (sqlite.org/wal.html#walresetbug).
        """
        with self._turn, nullcontext() if self._migrating else self._alone(LOCK_TIMEOUT):
            if self._inode not in (None, self._path.stat().st_ino):
                raise GalleryError(f"the gallery at {self.name} has been replaced: open it again")
            yield

    @contextmanager
    def while_migrating(self) -> Iterator[None]:
        with self._turn, self._alone():
            self._migrating = True
            try:
                yield
            finally:
                self._migrating = False

    def commit(self, connection: sql.Connection) -> None:
        connection.exec_driver_sql("COMMIT")

    @staticmethod
    def joined(column: sql.Column[bytes]) -> sql.ColumnElement[bytes]:
        return sql.cast(sql.func.group_concat(column, ""), sql.LargeBinary)

    def purge(self) -> bool:
        if self._is_read_only():
            return True
        with self.while_writing(), self.engine.connect() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {PURGE_PATIENCE_MS}").all()
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {1000 * LOCK_TIMEOUT}").all()

    def is_damage(self, error: BaseException) -> bool:
        undecodable = str(error).startswith("Could not decode")
        return undecodable or getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE

    def structural_faults(self, connection: sql.Connection) -> list[str]:
        report = connection.exec_driver_sql("PRAGMA integrity_check(10)").scalars()
        lines = "\n".join(report).splitlines()
        return [line for line in lines if line != "ok" and not line.startswith("***")]

    def _open(self) -> "_Connection":
        self._inode = self._inode or self._path.stat().st_ino
        if self._is_read_only():
            return self._open_on_read_only_media()
        try:
            # The first read is what opens the log.
            return _connect(self._path, "mode=rw", "PRAGMA schema_version")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode in _NO_ROOM:
                with suppress(TimeoutError):
                    return self._open_on_full_disk()
            raise

    def _open_on_full_disk(self) -> "_Connection":
        """Without the log's shared index, it is safe to read only while others are kept out."""
        with ExitStack() as held:
            held.enter_context(self._alone(FULL_DISK_PATIENCE))
            if Path(f"{self._path}-wal").exists():
                # SQLite then locks the file, and keeps the index in memory.
                connection = _connect(self._path, "mode=rw", "PRAGMA locking_mode = EXCLUSIVE")
            else:
                # SQLite then takes no lock, but no write begins without the directory's.
                connection = _connect(self._path, "immutable=1")
            connection.exclusion = held.pop_all()
        return connection

    def _open_on_read_only_media(self) -> "_Connection":
        """No log can be made here, nor the index of a log that a backup happens to include."""
        if not Path(f"{self._path}-wal").exists():
            return _connect(self._path, "immutable=1")
        if Path(f"{self._path}-shm").exists():
            return _connect(self._path, "mode=ro")
        return _connect(self._path, "mode=ro&vfs=unix-none", "PRAGMA locking_mode = EXCLUSIVE")

    def _is_read_only(self) -> bool:
        return not (os.access(self._directory, os.W_OK) and os.access(self._path, os.W_OK))

    @contextmanager
    def _alone(self, patience: float = math.inf) -> Iterator[int]:
        """Lock the directory. Whoever holds this lock knows that no one else is writing in it."""
        directory = os.open(self._directory, os.O_RDONLY | os.O_DIRECTORY)
        try:
            _lock(directory, patience)
            yield directory
        finally:
            os.close(directory)

    def _remove_drafts(self) -> None:
        for draft in self._directory.glob(_DRAFTS):
            draft.unlink(missing_ok=True)


def _lock(descriptor: int, patience: float) -> None:
    """`flock` itself would wait for ever for a process that has been stopped."""
    deadline = time.monotonic() + patience
    while True:
        with suppress(BlockingIOError):
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if time.monotonic() >= deadline:
            raise TimeoutError("another process has kept it locked")
        time.sleep(LOCK_PAUSE)


class _Joiner:
    """Stands in for `group_concat`, which stops at the first zero byte before SQLite 3.37."""

    def __init__(self) -> None:
        self._joined = bytearray()

    def step(self, value: bytes, separator: str) -> None:
        self._joined += value if isinstance(value, bytes) else b"?"

    def finalize(self) -> bytes:
        return bytes(self._joined)


class _Connection(sqlite3.Connection):
    #: If it keeps other connections out, the locks that it holds for that.
    exclusion: ExitStack | None = None

    def close(self) -> None:
        with self.exclusion or nullcontext():
            super().close()


def _close_if_exclusive(connection: _Connection | None, entry: ConnectionPoolEntry) -> None:
    """Idle in the pool, it would keep everyone out even after room has been made."""
    if connection and connection.exclusion:
        entry.close()


def _connect(path: Path, options: str, *settings: str) -> _Connection:
    uri = f"{path.as_uri()}?{options}"
    connection = sqlite3.connect(
        uri, LOCK_TIMEOUT, check_same_thread=False, factory=_Connection, uri=True
    )
    try:
        for setting in ("PRAGMA secure_delete = ON", *settings):
            connection.execute(setting).fetchall()
    except sqlite3.Error:
        connection.close()
        raise
    if sqlite3.sqlite_version_info < (3, 37):
        connection.create_aggregate("group_concat", 2, _Joiner)  # type: ignore[arg-type]
    return connection


def _build(draft: Path, fill: Fill) -> None:
    draft.touch(mode=0o600)
    engine = make_engine("sqlite", lambda: _connect(draft, "mode=rw"))
    try:
        with engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = MEMORY").all()
            connection.exec_driver_sql("BEGIN")
            fill(connection)
            connection.exec_driver_sql("COMMIT")
            connection.exec_driver_sql("PRAGMA journal_mode = WAL").all()
    finally:
        engine.dispose()
