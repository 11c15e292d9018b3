"""Images that the caller has opened, or made, with Pillow."""

import threading

from PIL import Image, ImageFile, ImageOps

from workers.arrays import Array
from workers.errors import UnreadableInput
from workers.reading.depth import grey_levels
from workers.reading.images import FORMATS, damage_as_unreadable, decode_frame
from workers.reading.limits import MAX_BYTES, MAX_PIXELS, limit

#: Pillow reads an image's file only when it must. Two threads may be given the same image.
_using_file = threading.Lock()


def pixels_of(image: Image.Image) -> Array:
    """The current frame, upright. The caller's image keeps its pixels and its orientation."""
    limit(image.width * image.height, MAX_PIXELS, "pixels")
    with damage_as_unreadable():
        with _using_file:
            if not (data := _file_not_yet_decoded(image)):
                image.load()
        # Our own reading of a file keeps the low bits of 16-bit colour, which Pillow would drop.
        if data:
            return decode_frame(data, image.tell())
        return grey_levels(ImageOps.exif_transpose(image))


def _file_not_yet_decoded(image: Image.Image) -> bytes | None:
    """None if the image has pixels of its own, which may have been edited, or another format."""
    if not isinstance(image, ImageFile.ImageFile) or not image.tile:
        return None
    if image.fp is None:
        raise UnreadableInput("the Pillow image's file is closed: call its load() before that")
    if image.format not in FORMATS:
        return None
    position = image.fp.tell()
    image.fp.seek(0)
    data = image.fp.read(MAX_BYTES + 1)
    image.fp.seek(position)
    limit(len(data), MAX_BYTES, "bytes")
    return data
