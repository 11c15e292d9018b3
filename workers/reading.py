"""From a file, bytes or an array to an upright 8-bit grey image."""

import io
import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from workers.arrays import Array, GrayImage
from workers.errors import UnreadableInput

ImageSource = str | os.PathLike[str] | bytes | Array

FORMATS = ("PNG", "JPEG", "JPEG2000", "BMP", "TIFF", "PPM")
MAX_BYTES = 128 * 2**20
MAX_PIXELS = 32_000_000


def read_image(source: ImageSource) -> GrayImage:
    if isinstance(source, np.ndarray):
        return _to_grey(source)
    try:
        return _to_grey(_decode(source if isinstance(source, bytes) else _read(Path(source))))
    except UnidentifiedImageError:
        raise UnreadableInput("not a PNG, JPEG, JPEG 2000, BMP, TIFF or PGM image") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UnreadableInput(f"cannot read the image: {cause}") from None


def _read(path: Path) -> bytes:
    _limit(path.stat().st_size, MAX_BYTES, "bytes")
    return path.read_bytes()


def _limit(amount: int, most: int, unit: str) -> None:
    if amount > most:
        raise UnreadableInput(f"the image has {amount:,} {unit}; the limit is {most:,}")


def _decode(data: bytes) -> Array:
    _limit(len(data), MAX_BYTES, "bytes")
    with Image.open(io.BytesIO(data), formats=FORMATS) as image:
        _limit(image.width * image.height, MAX_PIXELS, "pixels")
        ImageOps.exif_transpose(image, in_place=True)
        # Pillow's conversion to 8 bits clips deeper images instead of scaling them.
        deep = image.mode.startswith(("I", "F"))
        return np.asarray(image if deep else image.convert("L"))


def _to_grey(pixels: Array) -> GrayImage:
    shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)
    if not shaped or not pixels.size or pixels.dtype.kind not in "uif":
        raise UnreadableInput(f"an array of {pixels.dtype} with shape {pixels.shape} is no image")
    _limit(pixels.shape[0] * pixels.shape[1], MAX_PIXELS, "pixels")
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
