"""Between captures and the bytes that the store keeps. Every strip and sketch passes through here.

Nothing is decoded before its checksum has been verified. In an encrypted gallery, a capture's
strip, sketch, measurements, digest and source are each bound to its record and its person.
"""

import mmap
import struct
import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any

import msgpack
import numpy as np
import sqlalchemy as sql

from cluster.model.buckets import Entries, bucket_of
from cluster.model.capture import Origin, StoredCapture
from cluster.model.person import Person
from cluster.store import schema
from cluster.store.cipher import PLAIN, Cipher, DecryptionFailed, Purpose
from workers.arrays import Array, Bytes
from workers.errors import DamagedGallery
from workers.pose import FOOTINGS, Pose
from workers.ranking.sketch import SKETCH_BYTES
from workers.template.template import as_strip

#: A record's number, its person, and how many measurements it has.
_ENTRY_HEAD = struct.Struct("<qqB")
#: The CRC-32 of any bytes followed by their own CRC-32. A seal starts from this value too, so it is
#: also the CRC-32 of any number of sealed values end to end, and one call verifies them all.
_RESIDUE, _SEAL_BYTES = 0x2144DF1C, 4
#: A sketch is followed by a byte for its footing.
_RANKED_BYTES = SKETCH_BYTES + 1
_MILLIONTHS = 1_000_000

Row = dict[str, Any]


class Corruption(Exception):
    """Something is not as it was written. The message says what, and the store adds where."""

    def at(self, gallery: str) -> DamagedGallery:
        return DamagedGallery(
            f"the gallery at {gallery} is damaged: {self}; `irisgrid check` says what is affected"
        )


def cipher_of(connection: sql.Connection) -> Cipher:
    """Each connection to a gallery carries that gallery's."""
    cipher: Cipher = connection.get_execution_options().get("cipher", PLAIN)
    return cipher


def encode_row(table: sql.Table, *values: Any, cipher: Cipher = PLAIN) -> Row:
    """The values of the table's columns in order, and their checksum, which a cipher keys."""
    return dict(zip(table.c.keys(), (*values, _checksum(values, cipher)), strict=True))


def decode_row(row: Sequence[Any], what: str, cipher: Cipher = PLAIN) -> list[Any]:
    *values, checksum = row
    if checksum != _checksum(values, cipher):
        raise Corruption(f"{what} fails its checksum")
    return values


def decrypt(cipher: Cipher, purpose: Purpose, data: bytes, place: bytes, what: str) -> bytes:
    try:
        return cipher.decrypt(purpose, data, place)
    except DecryptionFailed:
        raise Corruption(f"{what} has been altered, or belongs elsewhere") from None


def encode_person(cipher: Cipher, person: Person) -> Row:
    return person_row(cipher, person, len(person.captures))


def person_row(cipher: Cipher, person: Person, captures: int) -> Row:
    why = person.exception and cipher.encrypt(
        "detail", person.exception.encode(), place_of(person.id)
    )
    values = person.id, person.name, captures, person.last_capture, why
    return encode_row(schema.people, *values, cipher=cipher)


def decode_person(cipher: Cipher, row: Sequence[Any]) -> tuple[Person, int]:
    """The person without their captures, and how many those are."""
    person, name, count, last_capture, why = decode_row(row, "a subject's name", cipher)
    why = why and decrypt(cipher, "detail", why, place_of(person), "a subject's exception").decode()
    return Person(person, name, last_capture, (), why), count


def encode_capture(
    cipher: Cipher, capture: StoredCapture, sketch: bytes, strip: Bytes
) -> tuple[Row, Row]:
    """Its rows in `captures` and in `strips`."""
    pixels = cipher.encrypt(
        "strip", strip.tobytes(), place := place_of(capture.record, capture.person)
    )
    row = _capture_row(
        cipher, capture, sketch, _strip_checksum(cipher, place, capture.pose, pixels)
    )
    return row, {"number": capture.record, "pixels": pixels}


def recode_capture(cipher: Cipher, row: Sequence[Any], changed: StoredCapture) -> Row:
    """A row of `captures` with other details, and the same sketch and strip."""
    *_, strip_checksum, _, _, _ = row
    return _capture_row(cipher, changed, sketch_in(cipher, row), strip_checksum)


def decode_capture(cipher: Cipher, row: Sequence[Any]) -> StoredCapture:
    what = f"record {row[0]!r:.20}"
    record, _, person, *plain, footing, turn, clarity, problems, details, _, _, _ = decode_row(
        row, what, cipher
    )
    details = decrypt(cipher, "detail", details, place_of(record, person), what)
    digest, source, origins = msgpack.unpackb(details)
    hidden = digest, source, tuple(map(Origin._make, origins)), measurements_in(cipher, row)
    plain += Pose(footing, turn), clarity / _MILLIONTHS
    return StoredCapture._make((record, person, *plain, tuple(problems.split()), *hidden))


def measurements_in(
    cipher: Cipher, row: Sequence[Any], start: int = _RANKED_BYTES
) -> tuple[float, ...]:
    """Of a row of `captures` that has been verified. Format 2 has them right after the sketch."""
    packed = _opened_entry(cipher, row)[start:]
    return struct.unpack(f"<{len(packed) // 8}d", packed)


def owner_in(cipher: Cipher, row: Sequence[Any]) -> int:
    """The person of a row of `captures`, which is verified but not decoded."""
    person: int = decode_row(row, f"record {row[0]!r:.20}", cipher)[2]
    return person


def sketch_in(cipher: Cipher, row: Sequence[Any]) -> bytes:
    """Of a row of `captures` that has been verified."""
    return _opened_entry(cipher, row)[:SKETCH_BYTES]


def decode_strip(
    cipher: Cipher, record: int, person: int, checksum: int, pose: Pose | None, pixels: bytes | None
) -> Bytes:
    """Format 2 has no pose."""
    what, place = f"the strip of record {record!r:.20}", place_of(record, person)
    if not isinstance(pixels, bytes):
        raise Corruption(f"{what} is missing")
    if checksum != _strip_checksum(cipher, place, pose, pixels):
        raise Corruption(f"{what} fails its checksum")
    return as_strip(decrypt(cipher, "strip", pixels, place, what))


def decode_entries(cipher: Cipher, parts: Sequence[tuple[bytes, bytes]]) -> Entries:
    """Each part has many records' `entry` end to end, and their `measurements` likewise."""
    # Mapped memory goes back to the system, where malloc would keep it for this thread.
    memory = mmap.mmap(-1, sum(len(packed) for packed, _ in parts), mmap.MAP_PRIVATE)
    for packed, _ in parts:
        memory.write(packed)
    measured, layout = b"".join(values for _, values in parts), _entry_layout(cipher.overhead)
    if len(memory) % layout.itemsize or not (_is_sealed(memory) and _is_sealed(measured)):
        raise Corruption("a sketch or a measurement fails its checksum")
    entries = np.frombuffer(memory, layout)
    counts = entries["measurements"].astype(np.int64)
    # In words of four bytes, a record has two for each measurement, and then its seal.
    ends = np.cumsum(2 * counts + 1)
    if len(measured) != 4 * ends[-1]:
        raise Corruption("some measurements are missing")
    values = np.delete(np.frombuffer(measured, "<u4"), ends - 1).view("<u8")
    measurements = np.full((len(counts), counts.max()), np.nan)
    measurements.view(np.uint64)[np.arange(counts.max()) < counts[:, None]] = values
    if cipher:
        _decrypt_in_place(cipher, entries, measurements.view(np.uint8))
    sketches, footings = entries["sketch"][:, :SKETCH_BYTES], entries["sketch"][:, SKETCH_BYTES]
    return Entries(entries["record"], entries["person"], measurements, sketches, footings)


@cache
def _entry_layout(overhead: int) -> np.dtype[Any]:
    """What a shard needs of a record, of one size, so that the database can join many into one."""
    head = [("record", "<i8"), ("person", "<i8"), ("measurements", "u1")]
    return np.dtype([*head, ("sketch", "u1", _RANKED_BYTES + overhead), ("seal", "<u4")])


def _decrypt_in_place(cipher: Cipher, entries: Array, measurements: Bytes) -> None:
    heads = entries.view(np.uint8).reshape(len(entries), -1)[:, : _ENTRY_HEAD.size]
    # A few at a time, as each becomes a Python object on its way.
    for start in range(0, len(entries), 4096):
        counts = entries["measurements"][start : start + 4096]
        for count in np.unique(counts).tolist():
            rows = start + np.flatnonzero(counts == count)
            encrypted = np.hstack([entries["sketch"][rows], measurements[rows, : 8 * count]])
            try:
                plain = cipher.decrypt_rows("entry", encrypted, heads[rows])
            except DecryptionFailed:
                raise Corruption("a sketch or a measurement has been altered") from None
            entries["sketch"][rows, :_RANKED_BYTES] = plain[:, :_RANKED_BYTES]
            measurements[rows, : 8 * count] = plain[:, _RANKED_BYTES:]


def _capture_row(cipher: Cipher, capture: StoredCapture, sketch: bytes, strip_checksum: int) -> Row:
    """The sketch and the measurements are encrypted as one, and then parted between two columns."""
    record, person, number, eye, eye_number, standing, is_deferred, time, quality = capture[:9]
    details = msgpack.packb((capture.digest, capture.source, capture.origins))
    head = _ENTRY_HEAD.pack(record, person, len(capture.measurements))
    size = _RANKED_BYTES + cipher.overhead
    ranked = sketch + FOOTINGS.index(capture.pose.footing).to_bytes()
    both = cipher.encrypt("entry", ranked + np.array(capture.measurements, "<f8").tobytes(), head)
    return encode_row(
        schema.captures,
        *(record, bucket_of(person), person, number, eye, eye_number, standing, int(is_deferred)),
        *(
            time,
            quality,
            *capture.pose,
            round(capture.clarity * _MILLIONTHS),
            " ".join(capture.problems),
        ),
        cipher.encrypt("detail", details, place_of(record, person)),
        strip_checksum,
        _seal(both[size:]),
        _seal(head + both[:size]),
        cipher=cipher,
    )


def _opened_entry(cipher: Cipher, row: Sequence[Any]) -> bytes:
    """A capture's sketch, its footing, and then its measurements."""
    *_, measurements, entry, _ = row
    both = entry[_ENTRY_HEAD.size : -_SEAL_BYTES] + measurements[:-_SEAL_BYTES]
    return decrypt(cipher, "entry", both, entry[: _ENTRY_HEAD.size], f"record {row[0]}")


def place_of(*numbers: Any) -> bytes:
    """What an encrypted value is bound to."""
    return bytes(msgpack.packb(numbers))


def _checksum(values: Sequence[Any], cipher: Cipher) -> int:
    packed = msgpack.packb(values)
    return int.from_bytes(cipher.keyed(packed)[:7]) if cipher else zlib.crc32(packed)


def _strip_checksum(cipher: Cipher, place: bytes, pose: Pose | None, pixels: bytes) -> int:
    """It ties the strip to its pose. Encryption by itself ties it to its record and its person."""
    start = zlib.crc32(place_of(*pose)) if pose else 0
    return start if cipher else zlib.crc32(pixels, zlib.crc32(place, start))


def _seal(data: bytes) -> bytes:
    return data + zlib.crc32(data, _RESIDUE).to_bytes(_SEAL_BYTES, "little")


def _is_sealed(data: bytes | mmap.mmap) -> bool:
    return zlib.crc32(data, _RESIDUE) == _RESIDUE
