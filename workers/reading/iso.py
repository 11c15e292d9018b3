"""ISO/IEC 19794-6 iris records, of the 2005 and 2011 editions."""

import io
from typing import Any

import construct as c

from workers.errors import UnreadableInput
from workers.reading.limits import MAX_IMAGES, limit
from workers.reading.stored import EYE_CODES, FLIPPED, Stored, raw_pixels

MAGIC = b"IIR\0"
#: The bytes of a representation with no quality block and no image.
_SHORTEST = 52

_IMAGE = "data" / c.Prefixed(c.Int32ub, c.GreedyBytes)
_SIZE = ("width" / c.Int16ub, "height" / c.Int16ub, "depth" / c.Byte)

_HEADER_2011 = c.Struct(c.Padding(12), "count" / c.Int16ub, c.Padding(2))
_REPRESENTATION = c.Struct(
    "length" / c.Int32ub,
    "time and device" / c.Padding(14),
    "quality" / c.PrefixedArray(c.Byte, c.Padding(5)),
    "number" / c.Padding(2),
    "eye" / c.Byte,
    "kind" / c.Byte,
    "format" / c.Byte,
    "properties" / c.Byte,
    *_SIZE,
    "range, roll and bounds" / c.Padding(18),
    _IMAGE,
    "end" / c.Tell,
)
_HEADER_2005 = c.Struct(
    c.Padding(14),
    "count" / c.Byte,
    "length" / c.Padding(2),
    "properties" / c.Int16ub,
    "diameter" / c.Padding(2),
    "format" / c.Int16ub,
    *_SIZE,
    "polar" / c.Byte,
    "device" / c.Padding(16),
)
_EYE_2005 = c.Struct("eye" / c.Byte, "count" / c.Int16ub)
_IMAGE_2005 = c.Struct("number, quality and rotation" / c.Padding(7), _IMAGE)


def parse_record(data: bytes) -> list[Stored]:
    editions = {MAGIC + b"010\0": _parse_2005, MAGIC + b"020\0": _parse_2011}
    if data[:8] not in editions:
        raise UnreadableInput("not an ISO/IEC 19794-6 record of the 2005 or 2011 edition")
    try:
        return editions[data[:8]](io.BytesIO(data))
    except c.ConstructError:
        raise UnreadableInput("the ISO record is cut short, or a length in it is wrong") from None


def _parse_2011(stream: io.BytesIO) -> list[Stored]:
    count = _HEADER_2011.parse_stream(stream).count
    limit(count, MAX_IMAGES, "images")
    images = []
    for _ in range(count):
        start, fields = stream.tell(), _REPRESENTATION.parse_stream(stream)
        images.append(_stored(fields, fields.data, fields.eye, raw=fields.format == 2))
        # A representation may be padded. Some files give it the length of the whole record.
        if fields.end < start + fields.length < len(stream.getbuffer()) - _SHORTEST:
            stream.seek(start + fields.length)
    return images


def _parse_2005(stream: io.BytesIO) -> list[Stored]:
    header = _HEADER_2005.parse_stream(stream)
    if header.polar:
        raise UnreadableInput("the record holds polar images: export the eye images themselves")
    if header.format in (10, 12):
        raise UnreadableInput("the record holds JPEG-LS images: export them in another format")
    images: list[Stored] = []
    for _ in range(header.count):
        eye = _EYE_2005.parse_stream(stream)
        limit(len(images) + eye.count, MAX_IMAGES, "images")
        for image in _IMAGE_2005[eye.count].parse_stream(stream):
            images.append(_stored(header, image.data, eye.eye, raw=header.format in (2, 4)))
    return images


def _stored(fields: Any, data: bytes, eye: int, raw: bool) -> Stored:
    mirrored, upside_down = (fields.properties >> bit & 3 == FLIPPED for bit in (0, 2))
    image = raw_pixels(data, fields.width, fields.height) if raw else data
    return Stored(image, EYE_CODES.get(eye), mirrored, upside_down)
