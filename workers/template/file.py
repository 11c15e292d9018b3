"""The file that holds one template.

It is `MAGIC`, then a MessagePack map, then the CRC-32 of both in four big-endian bytes. Every
version keeps that frame and the map's `version`, so that a newer file is not taken for damage.
"""

import zlib
from pathlib import Path
from typing import Any

import msgpack

from workers.errors import UnreadableInput
from workers.reading.files import head_of, open_input

MAGIC = b"irisgrid template\n"
#: Raise it when the fields change, or what a strip means.
VERSION = 2
#: A template takes 29 kB.
MAX_FILE_BYTES = 2**20
_CHECKSUM_BYTES = 4


def write_fields(path: Path, fields: dict[str, Any]) -> None:
    """A new file is its owner's alone."""
    content = MAGIC + msgpack.packb({"version": VERSION, **fields})
    path.touch(mode=0o600)
    path.write_bytes(content + _checksum(content))


def read_fields(path: Path) -> dict[str, Any]:
    try:
        with open_input(path) as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UnreadableInput(f"cannot read {path}: {error.strerror}") from None
    if not data:
        raise UnreadableInput(f"{path} is empty")
    if not data.startswith(MAGIC):
        raise UnreadableInput(
            f"{path} is not a template that irisgrid saved. If it is an image, use irisgrid.extract"
        )
    if len(data) > MAX_FILE_BYTES:
        raise UnreadableInput(
            f"{path} is too large for a template; the limit is {MAX_FILE_BYTES:,} bytes"
        )
    content = data[:-_CHECKSUM_BYTES]
    if data[-_CHECKSUM_BYTES:] != _checksum(content):
        raise damaged(path, "it was cut short or changed")
    try:
        fields = dict(msgpack.unpackb(content[len(MAGIC) :]))
        version = fields.pop("version")
        newer = version > VERSION
    except (ValueError, TypeError, KeyError):
        raise damaged(path, "it gives no version") from None
    if newer:
        raise UnreadableInput(
            f"{path} is a template of version {version}, which is newer than this irisgrid "
            f"reads ({VERSION}): upgrade irisgrid"
        )
    return fields


def is_template_file(path: Path) -> bool:
    return head_of(path).startswith(MAGIC)


def damaged(path: Path, how: str) -> UnreadableInput:
    return UnreadableInput(f"{path} is damaged: {how}. Extract the template again")


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)
