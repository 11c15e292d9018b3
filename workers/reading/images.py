"""From an image file's bytes, or an array, to 8-bit grey."""

import io
import itertools
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from workers.arrays import Array, GrayImage
from workers.errors import UnreadableInput
from workers.reading import jpeg2000
from workers.reading.depth import decode_page, grey_levels, to_bytes
from workers.reading.limits import MAX_FRAME_PIXELS, MAX_FRAMES, MAX_IMAGES, MAX_PIXELS, limit

FORMATS = ("PNG", "JPEG", "JPEG2000", "BMP", "TIFF", "PPM", "WEBP", "AVIF", "HEIF")
_ANIMATED = ("PNG", "WEBP", "AVIF", "HEIF")
_DAMAGE = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    SyntaxError,
    TypeError,
    OverflowError,
    LookupError,
    struct.error,
)
#: The bits of a TIFF page's NewSubfileType that mark a thumbnail, and a transparency mask.
_THUMBNAIL_OR_MASK = 0b101
#: Each image may bring a thumbnail and a mask.
_MAX_FRAMES = 3 * MAX_FRAMES
_PGM_HEADER = re.compile(rb"\s?P[56]\s+(#|\d+\s+\d+\s)")


def decode(data: bytes, before: int = 0) -> Iterator[Array]:
    """The pixels of each page. `before` counts the pixels of the record's earlier images."""
    with _opened(data) as image:
        _refuse_sequence(image, data)
        for _ in _turn_pages(image):
            before += image.width * image.height
            limit(before, MAX_PIXELS, "pixels")
            yield decode_page(image, data)


def decode_frame(data: bytes, frame: int) -> Array:
    """The pixels of one frame that the caller has chosen, counted as Pillow does."""
    with _opened(data) as image:
        image.seek(frame)
        limit(image.width * image.height, MAX_PIXELS, "pixels")
        return decode_page(image, data)


def burst_length(data: bytes) -> int:
    """How many frames the file has, if it is an animation, or has too many pages to be a record."""
    with suppress(UnreadableInput), _opened(data) as image:
        if image.format == "TIFF":
            count = sum(1 for _ in itertools.islice(_turn_pages(image), MAX_FRAMES + 1))
            return count if count > MAX_IMAGES else 0
        if image.format in _ANIMATED and (count := getattr(image, "n_frames", 1)) > 1:
            return int(count)
    return 0


def decode_burst(data: bytes) -> Iterator[GrayImage]:
    with _opened(data) as image:
        for _ in _turn_pages(image):
            limit(image.width * image.height, MAX_FRAME_PIXELS, "pixels in a frame")
            yield to_grey(grey_levels(ImageOps.exif_transpose(image)))


@cache
def _heif_is_registered() -> bool:
    """It is slow to import, and few files need it."""
    import pillow_heif

    pillow_heif.register_heif_opener()
    return True


@contextmanager
def _opened(data: bytes) -> Iterator[ImageFile.ImageFile]:
    formats = FORMATS if data.startswith(b"ftyp", 4) and _heif_is_registered() else FORMATS[:-1]
    with damage_as_unreadable(), Image.open(io.BytesIO(data), formats=formats) as image:
        if image.format == "JPEG2000":
            jpeg2000.require_affordable(data)
        yield image


@contextmanager
def damage_as_unreadable() -> Iterator[None]:
    """Pillow has no one error for a file that it cannot read."""
    try:
        yield
    except UnidentifiedImageError:
        raise UnreadableInput(
            "not a PNG, JPEG, JPEG 2000, BMP, TIFF, PGM, WebP, AVIF or HEIC image, an MP4, AVI or "
            "WebM clip, or an ISO, CBEFF or ANSI/NIST record"
        ) from None
    except Image.DecompressionBombError:
        raise UnreadableInput(f"it has too many pixels; the limit is {MAX_PIXELS:,}") from None
    except _DAMAGE as error:
        raise UnreadableInput(f"cannot read the image: {error}") from None


def _refuse_sequence(image: ImageFile.ImageFile, data: bytes) -> None:
    """A record's image that is animated, or PGM files end to end."""
    several = image.format in _ANIMATED and getattr(image, "n_frames", 1) > 1
    if image.format == "PPM":
        # A sample takes one byte or two.
        start, size = image.tile[0].offset, image.width * image.height * len(image.getbands())
        several = any(_PGM_HEADER.match(data, start + n * size) for n in (1, 2))
    if several:
        raise UnreadableInput("it holds several frames: save each as a file of its own")


def _turn_pages(image: ImageFile.ImageFile) -> Iterator[None]:
    """Leave `image` at each page that is a picture of its own, and not a preview of another."""
    first_size, found = image.size, False
    for frame in itertools.count():
        try:
            image.seek(frame)
        except EOFError:
            break
        except _DAMAGE:
            # Editors cut a JPEG's previews off, and leave its list of them.
            if image.format == "MPO":
                break
            raise
        if frame >= _MAX_FRAMES:
            raise UnreadableInput(f"it has too many pages; the limit is {MAX_FRAMES:,}")
        if image.format == "TIFF":
            preview = image.getexif().get(ExifTags.Base.NewSubfileType, 0) & _THUMBNAIL_OR_MASK
        else:
            # Cameras add previews and depth maps to a JPEG, which are smaller than the photograph.
            preview = image.size != first_size
        if not preview:
            found = True
            yield
    if not found:
        image.seek(0)
        yield


def to_grey(pixels: Array) -> GrayImage:
    shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)
    if not shaped or not pixels.size or pixels.dtype.kind not in "uif":
        raise UnreadableInput(f"an array of {pixels.dtype} with shape {pixels.shape} is no image")
    limit(pixels.shape[0] * pixels.shape[1], MAX_PIXELS, "pixels")
    if pixels.ndim == 3:
        # Alpha goes first, as it may use more bits than the picture does.
        pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    if pixels.dtype != np.uint8:
        pixels = to_bytes(pixels)
    if pixels.ndim == 3:
        pixels = np.asarray(Image.fromarray(pixels).convert("L"))
    return np.ascontiguousarray(pixels)
