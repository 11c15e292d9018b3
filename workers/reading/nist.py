"""ANSI/NIST-ITL transactions: the Type-17 iris records among a person's other records.

A transaction is a run of records, each of which begins with its own length. The first, of Type 1,
lists the others. Types 3 to 8 are binary. The rest are tagged: their fields are written as
`type.number:value`, and all are text but the image, which comes last.
"""

import re
from collections.abc import Iterator

from workers.arrays import Array
from workers.errors import NoIris, UnreadableInput
from workers.reading.limits import MAX_FIELDS, MAX_IMAGES, MAX_NIST_RECORDS, limit
from workers.reading.stored import EYE_CODES, FLIPPED, Stored, raw_pixels

#: The root element of the standard's other encoding, which is not read.
XML_ROOT = b"NISTBiometricInformationExchangePackage"

#: What ends a record, and what separates its fields, a field's rows, and a row's items.
_RECORD_END, _FIELD_GAP, _ROW_GAP, _ITEM_GAP = b"\x1c", b"\x1d", b"\x1e", b"\x1f"
#: The numbers in a tag may have any leading zeros: `17.1:` is `17.001:`.
_TAG = re.compile(rb"\d{1,9}\.(\d{1,9}):")
_LENGTH_FIELD = re.compile(rb"(?P<type>\d{1,9})\.0{0,8}1:(?P<length>\d{1,12})[\x1c\x1d]")
_IMAGE_TAG = re.compile(rb"\x1d\d{1,9}\.0{0,6}999:")
_BINARY_LENGTH_BYTES = 4

_HEADER_TYPE, _IRIS_TYPE = 1, 17
#: The numbers of the header's list of records, and of an iris record's fields.
_CONTENTS = 3
_EYE, _WIDTH, _HEIGHT, _COMPRESSION, _COLOUR_SPACE, _PROPERTIES, _IMAGE = 3, 6, 7, 11, 13, 16, 999

#: Each kind of compression has a name, and a number that binary records use and some others copy.
_RAW, _WSQ = (b"NONE", b"0"), (b"WSQ20", b"WSQ", b"1")
#: In these colour spaces, the first of the three channels is the brightness.
_BRIGHTNESS_FIRST = (b"YCC", b"SYCC")

Fields = dict[int, bytes]


def is_transaction(data: bytes) -> bool:
    first = _LENGTH_FIELD.match(data)
    return first is not None and int(first["type"]) == _HEADER_TYPE


def parse_transaction(data: bytes) -> list[Stored]:
    images, types = [], set[int | None]()
    for record_type, record in _records(data):
        types.add(record_type)
        # The record of a missing eye has no image.
        if record_type == _IRIS_TYPE and (fields := _fields(record)).get(_IMAGE):
            images.append(_stored(fields))
            limit(len(images), MAX_IMAGES, "images")
    if not images:
        lack = "no image in its iris records" if _IRIS_TYPE in types else "no iris record (Type 17)"
        raise NoIris(f"the ANSI/NIST transaction has {lack}")
    return images


def _records(data: bytes) -> Iterator[tuple[int | None, bytes]]:
    """Each record after the header, with its type if it is a tagged one."""
    _, header = _record_at(data, 0, 1)
    if not (contents := _fields(header).get(_CONTENTS)):
        raise UnreadableInput("the ANSI/NIST transaction does not list its records in field 1.003")
    # The list has a row for each record, the header included.
    listed, start = contents.rstrip(_ROW_GAP).count(_ROW_GAP) + 1, len(header)
    limit(listed, MAX_NIST_RECORDS, "records")
    for place in range(2, listed + 1):
        record_type, record = _record_at(data, start, place)
        yield record_type, record
        start += len(record)
    # Padding may follow. A record may not, as it could be a second eye or another person's.
    if _LENGTH_FIELD.match(data[start:].lstrip()):
        raise UnreadableInput(
            f"the ANSI/NIST transaction lists {listed} records, and more follow: "
            "if the file holds several transactions, save each as a file of its own"
        )


def _record_at(data: bytes, start: int, place: int) -> tuple[int | None, bytes]:
    """A binary record cannot be taken for a tagged one: its length would be over 800 MB."""
    if tagged := _LENGTH_FIELD.match(data, start):
        record_type, length = int(tagged["type"]), int(tagged["length"])
        whole = length >= len(tagged[0]) and data.startswith(_RECORD_END, start + length - 1)
    else:
        record_type, length = None, int.from_bytes(data[start : start + _BINARY_LENGTH_BYTES])
        whole = _BINARY_LENGTH_BYTES < length <= len(data) - start
    if not whole:
        raise UnreadableInput(
            f"the ANSI/NIST transaction is cut short, or the length of its record {place} is wrong"
        )
    return record_type, data[start : start + length]


def _fields(record: bytes) -> Fields:
    """A tagged record's values by number. The image is cut off first, as it may hold any byte."""
    text, *image = _IMAGE_TAG.split(record.removesuffix(_RECORD_END), maxsplit=1)
    limit(text.count(_FIELD_GAP) + 1, MAX_FIELDS, "fields in one record")
    fields = {_IMAGE: image[0]} if image else {}
    for field in filter(None, text.split(_FIELD_GAP)):
        if not (tag := _TAG.match(field)):
            raise UnreadableInput("the ANSI/NIST transaction has a field without a tag")
        fields[int(tag[1])] = field[tag.end() :].strip().upper()
    return fields


def _stored(fields: Fields) -> Stored:
    # The properties are the horizontal orientation, the vertical one, and the kind of scan.
    horizontal, vertical, *_ = (*fields.get(_PROPERTIES, b"").split(_ITEM_GAP, 2), b"")
    mirrored, upside_down = (_number(way, _PROPERTIES) == FLIPPED for way in (horizontal, vertical))
    eye = EYE_CODES.get(_number(fields.get(_EYE), _EYE))
    return Stored(_image(fields), eye, mirrored, upside_down)


def _image(fields: Fields) -> bytes | Array:
    """An encoded image describes itself, so only a raw one needs the other fields."""
    if fields.get(_COMPRESSION) in _WSQ:
        raise UnreadableInput("the transaction holds WSQ images: export them as PNG or JPEG 2000")
    if fields.get(_COMPRESSION) not in _RAW:
        return fields[_IMAGE]
    width, height = (_number(fields.get(side), side) for side in (_WIDTH, _HEIGHT))
    pixels = raw_pixels(fields[_IMAGE], width, height, planar=True)
    return pixels[..., 0] if fields.get(_COLOUR_SPACE) in _BRIGHTNESS_FIRST else pixels


def _number(value: bytes | None, field: int) -> int:
    """A value that is left out counts as 0, which is the code for "unknown"."""
    if value and not re.fullmatch(rb"\d{1,9}", value):
        raise UnreadableInput(f"the ANSI/NIST transaction's field 17.{field:03} is not a number")
    return int(value or 0)
