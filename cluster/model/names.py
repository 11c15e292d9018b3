"""The names of subjects, and other text that users choose."""

import hashlib
import re
import unicodedata
from functools import partial
from typing import Annotated

from cluster.model.checked import at_most, each, such_that
from workers.errors import InvalidRequest

MAX_NAME_LENGTH, MAX_NOTE_LENGTH = 256, 2000
#: Subjects that one request may name.
MAX_NAMED = 10_000
#: What is shown in place of a name that has been taken out of the record. No one can take it.
ERASED = "(erased)"

_FORBIDDEN = re.compile("[\0-\x1f\ud800-\udfff]")
#: What a pasted name may hold that no one can see: a soft hyphen, zero-width spaces, marks of
#: direction, and a byte-order mark. The two joiners stay, as they change how Persian is written.
_UNSEEN = re.compile("[\xad\u061c\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")


def canonical(name: str) -> str:
    """The one spelling under which names that look the same are stored."""
    return unicodedata.normalize("NFC", " ".join(_UNSEEN.sub("", name).split()))


def digest_of_name(name: str) -> int:
    """63 bits that stand for a name in any of its spellings, where the name itself is not kept."""
    return _digest(canonical(name))


def digests_of_name(name: str) -> set[int]:
    """With that of its exact spelling, which is all that format 2 kept of some erased names."""
    return set(map(_digest, {canonical(name), name}))


def check_name(name: str, what: str = "subject") -> None:
    if not (isinstance(name, str) and len(name) <= MAX_NAME_LENGTH and canonical(name)):
        raise InvalidRequest(f"a {what} is text of 1 to {MAX_NAME_LENGTH} characters")
    if _FORBIDDEN.search(name):
        raise InvalidRequest(f"the {what} {name!r} has control characters or invalid Unicode")


def as_label(text: str) -> str:
    """The end of any text, such as a file's path, in a form that can be stored."""
    return _FORBIDDEN.sub("\N{REPLACEMENT CHARACTER}", text[-MAX_NAME_LENGTH:])


def as_note(text: str) -> str:
    return text.encode(errors="replace").decode().strip()


def _digest(spelling: str) -> int:
    return int.from_bytes(hashlib.sha256(spelling.encode()).digest()[:8]) >> 1


def _is_short(note: str) -> bool:
    return len(note) <= MAX_NOTE_LENGTH


Name = Annotated[str, check_name]
Names = Annotated[tuple[str, ...], at_most(MAX_NAMED, "subjects"), each(check_name)]
Note = Annotated[str, such_that(_is_short, f"a note has at most {MAX_NOTE_LENGTH:,} characters")]
Reason = Annotated[str, partial(check_name, what="reason")]
