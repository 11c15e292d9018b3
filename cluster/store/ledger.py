"""A second record of erasures and revoked tokens, in a file beside the store.

It outlasts the store, so that whatever puts an older state in the store's place cannot bring anyone
back. Lines are only ever added. Each is a `Withdrawal`, which holds digests and no names.
"""

import fcntl
import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from cluster.model.person import Withdrawal
from cluster.private import private
from cluster.store.cipher import Cipher, DecryptionFailed, unwrap
from cluster.store.reader import Reader
from workers.errors import UnreadableInput, WrongKey
from workers.reading.files import open_input

#: Enough of the file's end to hold its last line.
_TAIL_BYTES = 2**16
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
    def __init__(self, folder: Path, lineage: str, cipher: Cipher) -> None:
        self.path = folder / LEDGERS.replace("*", lineage and f"-{lineage[:12]}")
        self._lineage, self._cipher = lineage, cipher

    def unknown_to(self, moment: Reader, elsewhere: Sequence[Path] = ()) -> list[Withdrawal]:
        """What the store lacks. That is seldom anything, which the last line alone shows."""
        if not elsewhere and self._shared_from(moment) is not None:
            return []
        known = {one.id for one in moment.books.withdrawals}
        found = {one.id: one for path in (self.path, *elsewhere) for one in self._read(path)}
        return [one for one in found.values() if one.id not in known]

    def follow(self, moment: Reader, is_complete: bool = False) -> None:
        """Add what the store has gained. If the store has gone back in time, the file is left as it
        is, until the caller says that `unknown_to` has been made up for.
        """
        if (new := self._shared_from(moment)) is None and is_complete:
            written, stored = {one.id for one in self._read(self.path)}, [*moment.books.withdrawals]
            new = [one for one in stored[:-1] if one.id not in written] + stored[-1:]
        try:
            if new:
                self._append(new, moment.state().wrapped_key)
        except OSError as error:
            log.warning("cannot keep a record of erasures in %s: %s", self.path, error.strerror)

    def _shared_from(self, moment: Reader) -> list[Withdrawal] | None:
        """The store's withdrawals after the file's last one, or None if it lacks that one."""
        try:
            with open_input(self.path) as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
                lines = file.read().split()
        except OSError:
            return moment.books.withdrawals.starting_at(1)
        if not (last := next(iter(self._decoded(lines[-1:])), None)):
            return None
        first, *later = moment.books.withdrawals.starting_at(last.number) or [last]
        return later if first is not last and first.id == last.id else None

    def _read(self, path: Path) -> list[Withdrawal]:
        if path == self.path and not path.exists():
            return []
        with open_input(path) as file:
            found = list(self._decoded(file))
        if not found and path != self.path:
            raise UnreadableInput(f"{path} is no record of this gallery's erasures")
        return found

    def _decoded(self, lines: Iterable[bytes]) -> Iterable[Withdrawal]:
        """A power cut may leave half a line."""
        for text in lines:
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                line = msgspec.json.decode(text, type=_Line)
                if line.lineage == self._lineage:
                    yield msgspec.msgpack.decode(self._opened(line), type=Withdrawal)

    def _opened(self, line: _Line) -> bytes:
        if self._cipher and line.wrapped_key:
            with suppress(DecryptionFailed):
                return self._cipher.decrypt("detail", line.body, _PLACE)
        try:
            return unwrap(line.wrapped_key, str(self.path)).decrypt("detail", line.body, _PLACE)
        except DecryptionFailed:
            raise WrongKey(f"{self.path} has been altered: restore it, or move it away") from None

    def _append(self, withdrawals: Sequence[Withdrawal], wrapped_key: bytes | None) -> None:
        """It does not wait for the disk: the store has them, and the next opening makes up."""
        bodies = (
            self._cipher.encrypt("detail", msgspec.msgpack.encode(w), _PLACE) for w in withdrawals
        )
        lines = (msgspec.json.encode(_Line(self._lineage, wrapped_key, body)) for body in bodies)
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(self.path, "ab", opener=private) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            # A line begins with its line break, which also ends any half of one before it.
            file.write(b"".join(b"\n" + line for line in lines))
            file.flush()
