"""A second record of erasures and revoked tokens, in a file beside the store.

It outlasts the store, so that whatever puts an older state in the store's place cannot bring anyone
back. Each line is a `Withdrawal`, which holds digests and no names. The store's come first, in its
order, and then any that it lacks. So the last line alone shows whether the store lacks any.
"""

import fcntl
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from cluster.model.person import Withdrawal
from cluster.private import private
from cluster.store.cipher import Cipher, DecryptionFailed, unwrap
from cluster.store.database import Database
from cluster.store.reader import Reader
from workers.errors import DamagedGallery, GalleryError, UnreadableInput
from workers.reading.files import open_input

#: Enough of the file's end to hold its last line: nearly always, and for someone with many names.
_TAIL_BYTES = 2**10, 2**16
#: Each gallery that has been in a place has a file of its own there.
LEDGERS = "erasures*.jsonl"
_PLACE = b"withdrawal"

log = logging.getLogger("irisgrid")


class _Line(NamedTuple):
    lineage: str
    #: That of the gallery which wrote the line, as the backup may be encrypted with another.
    wrapped_key: bytes | None
    body: bytes


class Ledger:
    def __init__(self, database: Database, lineage: str, cipher: Cipher) -> None:
        self.path = database.dialect.folder / LEDGERS.replace("*", lineage and f"-{lineage[:12]}")
        self._database, self._lineage, self._cipher = database, lineage, cipher

    def unknown_to_store(self) -> list[Withdrawal]:
        """Seldom anything. Damage must not keep a gallery shut, or it could not be repaired."""
        try:
            with self._moment() as moment:
                if self._following(self._last_line(), moment) is not None:
                    return []
                known = {one.id for one in moment.books.withdrawals}
        except DamagedGallery as error:
            log.warning("cannot compare %s with the store: %s", self.path, error)
            return []
        return [one for one in self.read() if one.id not in known]

    def read(self, elsewhere: Sequence[Path] = ()) -> list[Withdrawal]:
        """All that this file holds, and those that the gallery has left in other places."""
        found = self._read(self.path) if self._exists() else []
        for path in elsewhere:
            if not (more := self._read(path)):
                raise UnreadableInput(f"{path} is no record of this gallery's erasures")
            found += more
        return list({one.id: one for one in found}.values())

    def append(self, last: Withdrawal | None, new: Sequence[Withdrawal], key: bytes | None) -> None:
        """After a write that put `new` behind the store's `last`. `key` is the wrapped key."""
        with suppress(OSError, GalleryError), self._locked() as file:
            line = self._last_line()
            if line and line.wrapped_key == key and self._opened(line) == last:
                file.write(self._encoded(new, key))
                return
        self.follow()

    def follow(self) -> None:
        """Bring the file up to date. If that fails, the store has it all for the next try."""
        try:
            with self._moment() as moment:
                if self._to_append(moment, moment.state().wrapped_key) == []:
                    return
            # The store is read after the lock is taken, so that it is never behind the file.
            with self._locked() as file:
                with self._moment() as moment:
                    new = self._to_append(moment, key := moment.state().wrapped_key)
                    lines = self._encoded(self._all(moment) if new is None else new, key)
                if new is None:
                    self._rewrite(lines)
                else:
                    file.write(lines)
        except (OSError, GalleryError) as error:
            log.warning("cannot keep a record of erasures in %s: %s", self.path, error)

    def _to_append(self, moment: Reader, wrapped_key: bytes | None) -> list[Withdrawal] | None:
        """None if that will not do: the store has gone back in time, or its key has changed."""
        last = self._last_line()
        new = self._following(last, moment)
        return None if last and last.wrapped_key != wrapped_key else new

    def _following(self, line: _Line | None, moment: Reader) -> list[Withdrawal] | None:
        """The store's withdrawals after this one, or None if it lacks this one."""
        if not line:
            return moment.books.withdrawals.starting_at(1)
        last = self._opened(line)
        stored = moment.books.withdrawals.starting_at(last.number)
        return stored[1:] if stored and stored[0].id == last.id else None

    def _all(self, moment: Reader) -> list[Withdrawal]:
        stored = {one.id: one for one in moment.books.withdrawals}
        return [*stored.values(), *(one for one in self.read() if one.id not in stored)]

    def _rewrite(self, lines: bytes) -> None:
        with open(draft := self.path.with_suffix(".new"), "wb", opener=private) as file:
            file.write(lines)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path)

    def _exists(self) -> bool:
        """A user's state directory may be closed to them, and then holds nothing of theirs."""
        return os.access(self.path, os.F_OK)

    def _last_line(self) -> _Line | None:
        if not self._exists():
            return None
        with self._opening(self.path) as file:
            size = file.seek(0, os.SEEK_END)
            for tail in (*_TAIL_BYTES, size):
                file.seek(max(0, size - tail))
                for line in self._own_lines(reversed(file.readlines())):
                    return line
        return None

    def _read(self, path: Path) -> list[Withdrawal]:
        with self._opening(path) as file:
            return list(map(self._opened, self._own_lines(file)))

    def _own_lines(self, texts: Iterable[bytes]) -> Iterator[_Line]:
        """A power cut may leave half a line, which is passed over."""
        for text in texts:
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                line = msgspec.json.decode(text, type=_Line)
                if line.lineage == self._lineage:
                    yield line

    def _opened(self, line: _Line) -> Withdrawal:
        try:
            return msgspec.msgpack.decode(self._decrypted(line), type=Withdrawal)
        except (DecryptionFailed, msgspec.DecodeError, UnicodeDecodeError):
            raise GalleryError(
                f"{self.path} has been altered: restore it, or move it away"
            ) from None

    def _decrypted(self, line: _Line) -> bytes:
        if self._cipher and line.wrapped_key:
            with suppress(DecryptionFailed):
                return self._cipher.decrypt("detail", line.body, _PLACE)
        return unwrap(line.wrapped_key, str(self.path)).decrypt("detail", line.body, _PLACE)

    def _encoded(self, withdrawals: Iterable[Withdrawal], wrapped_key: bytes | None) -> bytes:
        """A line begins with its line break, which also ends any half of one before it."""
        lines = []
        for one in withdrawals:
            body = self._cipher.encrypt("detail", msgspec.msgpack.encode(one), _PLACE)
            lines.append(b"\n" + msgspec.json.encode(_Line(self._lineage, wrapped_key, body)))
        return b"".join(lines)

    @contextmanager
    def _opening(self, path: Path) -> Iterator[BinaryIO]:
        try:
            with open_input(path) as file:
                yield file
        except OSError as error:
            raise GalleryError(
                f"the record of erasures {path} cannot be read: {error.strerror}"
            ) from None

    @contextmanager
    def _locked(self) -> Iterator[BinaryIO]:
        """The file, to append to. Whoever had the lock before may have put another in its place."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        while True:
            with open(self.path, "ab", opener=private) as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                if os.path.samestat(os.fstat(file.fileno()), self.path.stat()):
                    yield file
                    return

    @contextmanager
    def _moment(self) -> Iterator[Reader]:
        with self._database.snapshot() as connection:
            yield Reader(self._database, connection)
