"""The names of subjects, and other text that users choose."""

import hashlib
import re
import unicodedata

from workers.errors import InvalidRequest

MAX_NAME_LENGTH = 256
#: What is shown in place of a name that has been taken out of the record.
ERASED = "(erased)"

_FORBIDDEN = re.compile("[\0-\x1f\ud800-\udfff]")
#: What a pasted name may have at its ends that no one can see: spaces of all kinds, a zero-width
#: space, marks of direction, and a byte-order mark.
_UNSEEN = "".join(filter(str.isspace, map(chr, range(0x3001)))) + (
    "\u200b\u200e\u200f\u202a\u202b\u202c\u2060\ufeff"
)


def canonical(name: str) -> str:
    """The one spelling under which names that look the same are stored."""
    return unicodedata.normalize("NFC", name.strip(_UNSEEN))


def digest_of_name(name: str) -> int:
    """63 bits that stand for a name in any of its spellings, where the name itself is not kept."""
    return int.from_bytes(hashlib.sha256(canonical(name).encode()).digest()[:8]) >> 1


def check_name(name: str, what: str = "subject") -> None:
    if not (isinstance(name, str) and len(name) <= MAX_NAME_LENGTH and name.strip(_UNSEEN)):
        raise InvalidRequest(f"a {what} is text of 1 to {MAX_NAME_LENGTH} characters")
    if _FORBIDDEN.search(name):
        raise InvalidRequest(f"the {what} {name!r} has control characters or invalid Unicode")


def as_label(text: str) -> str:
    """The end of any text, such as a file's path, in a form that can be stored."""
    return _FORBIDDEN.sub("\N{REPLACEMENT CHARACTER}", text[-MAX_NAME_LENGTH:])
