"""The pictures in a file: one, its pages or frames, or an ISO, CBEFF or ANSI/NIST record's."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from workers.arrays import Array, GrayImage
from workers.errors import NoIris, UnreadableInput
from workers.label import Eye
from workers.reading import iso, nist
from workers.reading.cbeff import is_xml, parse_cbeff
from workers.reading.clips import container_of, read_clip, sharpest
from workers.reading.files import HEAD_BYTES, head_of, open_input
from workers.reading.images import burst_length, decode, decode_burst, to_grey
from workers.reading.limits import MAX_BYTES, MAX_IMAGES, MAX_PIXELS, limit
from workers.reading.pillow_images import pixels_of
from workers.reading.stored import Stored

ImageSource = str | os.PathLike[str] | bytes | Array | Image.Image


@dataclass(frozen=True)
class Picture:
    pixels: GrayImage
    #: The label that its record gives it.
    eye: Eye | None
    #: Whether it is one of a clip's or a burst's, of which only the best are wanted.
    is_frame: bool = False


def read_pictures(source: ImageSource) -> list[Picture]:
    """At least one picture. If any is damaged, the whole file is refused."""
    if isinstance(source, Image.Image):
        source = pixels_of(source)
    if isinstance(source, np.ndarray):
        return [Picture(to_grey(source), None)]
    data = source if isinstance(source, bytes) else _read(Path(source))
    limit(len(data), MAX_BYTES, "bytes")
    if container_of(data):
        return [Picture(frame, None, True) for frame in read_clip(data)]
    if count := burst_length(data):
        return [Picture(frame, None, True) for frame in sharpest(decode_burst(data), count)]
    pictures: list[Picture] = []
    for stored in _unpack(data):
        before = sum(picture.pixels.size for picture in pictures)
        pages = decode(stored.data, before) if isinstance(stored.data, bytes) else [stored.data]
        for grey in map(to_grey, pages):
            upright = grey[:: -1 if stored.upside_down else 1, :: -1 if stored.mirrored else 1]
            pictures.append(Picture(np.ascontiguousarray(upright), stored.eye))
        limit(len(pictures), MAX_IMAGES, "images")
        limit(sum(picture.pixels.size for picture in pictures), MAX_PIXELS, "pixels")
    if not pictures:
        raise NoIris("the record holds no iris image")
    return pictures


def is_record(path: Path) -> bool:
    """Records have no one extension, so the first bytes decide."""
    if is_xml(head := head_of(path)):
        return _mentions(head, b"BIR") or _mentions(head, nist.XML_ROOT)
    return head.startswith(iso.MAGIC) or nist.is_transaction(head)


def _unpack(data: bytes) -> list[Stored]:
    if not data:
        raise UnreadableInput("the file is empty")
    if data.startswith(iso.MAGIC):
        return iso.parse_record(data)
    if nist.is_transaction(data):
        return nist.parse_transaction(data)
    if not is_xml(data):
        return [Stored(data)]
    if _mentions(data, nist.XML_ROOT):
        raise UnreadableInput(
            "the ANSI/NIST transaction is in the XML encoding: export it in the traditional one"
        )
    return parse_cbeff(data)


def _mentions(xml: bytes, name: bytes) -> bool:
    """Whether the name stands near the start. UTF-16 has a zero beside each of its letters."""
    return name in xml[:HEAD_BYTES].replace(b"\0", b"")


def _read(path: Path) -> bytes:
    try:
        status = path.stat()
        limit(status.st_size, MAX_BYTES, "bytes")
        with open_input(path) as file:
            # A pipe has no size to check.
            return file.read(-1 if stat.S_ISREG(status.st_mode) else MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UnreadableInput(f"cannot read the image: {cause}") from None
