"""Between captures and the bytes that the store keeps. Every strip and sketch passes through here.

Nothing is decoded before its checksum has been verified.
"""

import mmap
import struct
import zlib
from collections.abc import Sequence
from typing import Any

import msgpack
import numpy as np
import sqlalchemy as sql

from cluster.records import Entries, StoredCapture, bucket_of
from cluster.store import schema
from workers.arrays import Bytes
from workers.errors import DamagedGallery
from workers.sketch import SKETCH_BYTES
from workers.template import as_strip

#: What a shard needs of a record, of one size, so that the database can join many into one value.
_ENTRY = np.dtype(
    [
        ("record", "<i8"),
        ("person", "<i8"),
        ("measurements", "u1"),
        ("sketch", "u1", SKETCH_BYTES),
        ("seal", "<u4"),
    ]
)
_ENTRY_HEAD = struct.Struct("<qqB")
_SKETCH = slice(_ENTRY_HEAD.size, _ENTRY_HEAD.size + SKETCH_BYTES)
#: The CRC-32 of any bytes followed by their own CRC-32. A seal starts from this value too, so it is
#: also the CRC-32 of any number of sealed values end to end, and one call verifies them all.
_RESIDUE = 0x2144DF1C

Row = dict[str, Any]


class Mismatch(Exception):
    """Something is not as it was written. The message says what, and the store adds where."""

    def at(self, gallery: str) -> DamagedGallery:
        return DamagedGallery(
            f"the gallery at {gallery} is damaged: {self}; `irisgrid check` says what is affected"
        )


def encode_row(table: sql.Table, *values: Any) -> Row:
    """The values of the table's columns in order, and their checksum."""
    return dict(zip(table.c.keys(), (*values, _checksum(values)), strict=True))


def decode_row(row: Sequence[Any], what: str) -> list[Any]:
    *values, checksum = row
    if checksum != _checksum(values):
        raise Mismatch(f"{what} fails its checksum")
    return values


def encode_capture(capture: StoredCapture, sketch: bytes, strip: Bytes) -> tuple[Row, Row]:
    """Its rows in `captures` and in `strips`."""
    pixels = strip.tobytes()
    row = _capture_row(capture, sketch, _strip_checksum(capture.record, capture.person, pixels))
    return row, {"number": capture.record, "pixels": pixels}


def recode_capture(row: Sequence[Any], changed: StoredCapture) -> Row:
    """A row of `captures` with other details, and the same sketch and strip."""
    *_, strip_checksum, _, entry, _ = row
    return _capture_row(changed, entry[_SKETCH], strip_checksum)


def decode_capture(row: Sequence[Any]) -> StoredCapture:
    record, _, person, *details, problems, _, packed, _ = decode_row(row, f"record {row[0]!r:.20}")
    measurements = struct.unpack_from(f"<{len(packed) // 8}d", packed)
    return StoredCapture._make((record, person, *details, tuple(problems.split()), measurements))


def decode_strip(record: int, person: int, checksum: int, pixels: bytes | None) -> Bytes:
    if not isinstance(pixels, bytes):
        raise Mismatch(f"the strip of record {record!r:.20} is missing")
    if checksum != _strip_checksum(record, person, pixels):
        raise Mismatch(f"the strip of record {record!r:.20} fails its checksum")
    return as_strip(pixels)


def decode_entries(parts: Sequence[tuple[bytes, bytes]]) -> Entries:
    """Each part has many records' `entry` end to end, and their `measurements` likewise."""
    # Mapped memory goes back to the system, where malloc would keep it for this thread.
    memory = mmap.mmap(-1, sum(len(packed) for packed, _ in parts), mmap.MAP_PRIVATE)
    for packed, _ in parts:
        memory.write(packed)
    measured = b"".join(values for _, values in parts)
    if len(memory) % _ENTRY.itemsize or not (_is_sealed(memory) and _is_sealed(measured)):
        raise Mismatch("a sketch or a measurement fails its checksum")
    entries = np.frombuffer(memory, _ENTRY)
    counts = entries["measurements"].astype(np.int64)
    # In words of four bytes, a record has two for each measurement, and then its seal.
    ends = np.cumsum(2 * counts + 1)
    if len(measured) != 4 * ends[-1]:
        raise Mismatch("some measurements are missing")
    values = np.delete(np.frombuffer(measured, "<u4"), ends - 1).view("<f8")
    measurements = np.full((len(counts), counts.max()), np.nan)
    measurements[np.arange(counts.max()) < counts[:, None]] = values
    return Entries(entries["record"], entries["person"], measurements, entries["sketch"])


def _capture_row(capture: StoredCapture, sketch: bytes, strip_checksum: int) -> Row:
    record, person, *details, _, _ = capture
    return encode_row(
        schema.captures,
        record,
        bucket_of(capture.person),
        person,
        *details,
        " ".join(capture.problems),
        strip_checksum,
        _seal(struct.pack(f"<{len(capture.measurements)}d", *capture.measurements)),
        _seal(_ENTRY_HEAD.pack(record, person, len(capture.measurements)) + sketch),
    )


def _checksum(values: Sequence[Any]) -> int:
    return zlib.crc32(msgpack.packb(values))


def _strip_checksum(record: int, person: int, pixels: bytes) -> int:
    """It ties the strip to its record and its person, so that it cannot pass for another's."""
    return zlib.crc32(pixels, _checksum((record, person)))


def _seal(data: bytes) -> bytes:
    return data + zlib.crc32(data, _RESIDUE).to_bytes(4, "little")


def _is_sealed(data: bytes | mmap.mmap) -> bool:
    return zlib.crc32(data, _RESIDUE) == _RESIDUE
