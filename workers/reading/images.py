"""From an image file's bytes, or an array, to 8-bit grey."""

import io
import struct

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from workers.arrays import Array, GrayImage
from workers.errors import UnreadableInput
from workers.reading.limits import MAX_PIXELS, limit

FORMATS = ("PNG", "JPEG", "JPEG2000", "BMP", "TIFF", "PPM")
_DAMAGE = (OSError, ValueError, SyntaxError, TypeError, OverflowError, struct.error)


def decode(data: bytes, before: int = 0) -> Array:
    """`before` counts the pixels of the record's earlier images."""
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            limit(before + image.width * image.height, MAX_PIXELS, "pixels")
            ImageOps.exif_transpose(image, in_place=True)
            # Pillow's conversion to 8 bits clips deeper images instead of scaling them.
            deep = image.mode.startswith(("I", "F"))
            return np.asarray(image if deep else image.convert("L"))
    except UnidentifiedImageError:
        raise UnreadableInput(
            "not a PNG, JPEG, JPEG 2000, BMP, TIFF or PGM image, an ISO record or CBEFF"
        ) from None
    except Image.DecompressionBombError:
        raise UnreadableInput(f"it has too many pixels; the limit is {MAX_PIXELS:,}") from None
    except _DAMAGE as error:
        raise UnreadableInput(f"cannot read the image: {error}") from None


def to_grey(pixels: Array) -> GrayImage:
    shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)
    if not shaped or not pixels.size or pixels.dtype.kind not in "uif":
        raise UnreadableInput(f"an array of {pixels.dtype} with shape {pixels.shape} is no image")
    limit(pixels.shape[0] * pixels.shape[1], MAX_PIXELS, "pixels")
    if pixels.dtype != np.uint8:
        pixels = _to_bytes(np.nan_to_num(pixels, posinf=0).clip(0))
    if pixels.ndim == 3:
        colour = pixels.shape[2] >= 3
        pixels = np.asarray(Image.fromarray(pixels).convert("L")) if colour else pixels[..., 0]
    return np.ascontiguousarray(pixels)


def _to_bytes(pixels: Array) -> Array:
    """Keep the top eight bits in use. Floats may run to 1 or to any integer depth's maximum."""
    if pixels.dtype.kind == "f":
        pixels = np.rint(pixels * 255.0 if pixels.max() <= 1 else pixels)
    return np.asarray(pixels // 2 ** max(0, int(pixels.max()).bit_length() - 8), np.uint8)
