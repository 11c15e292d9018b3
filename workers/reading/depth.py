"""Images of more than 8 bits, which often use only the low 10 or 12 of their 16."""

import io
import sys

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from workers.arrays import Array
from workers.errors import UnreadableInput
from workers.reading import jpeg2000

#: Pillow keeps only the high byte of a 16-bit colour sample. Told that the file has the other byte
#: order, it keeps the low byte. `N` is the machine's own order.
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
#: High bytes that stay under this are those of a picture of at most 14 bits.
_FEW_LEVELS = 64
_SAVE_AS_GREY = "save it as grey, or as PNG"
#: How the names begin of Pillow's modes for grey of more than 8 bits.
_DEEP_GREY = ("I", "F")


def decode_page(image: ImageFile.ImageFile, data: bytes) -> Array:
    """The current page of the file `data`, upright, with all the bits that it needs."""
    if image.mode.startswith(_DEEP_GREY) or not _is_deep_colour(image, data):
        return grey_levels(_upright(image))
    layout = _layout(image)
    if image.format == "TIFF" and image.getexif().get(ExifTags.Base.PlanarConfiguration) == 2:
        if image.tile[0].codec_name == "raw":
            raise UnreadableInput(f"it has 16-bit colours in separate planes: {_SAVE_AS_GREY}")
    elif layout == "LA;16B":
        # Taken as four 8-bit channels, the first two are the grey's high and low bytes.
        channels = _decode_as("RGBA", image, data)
        return _join(channels[..., 0], channels[..., 1])
    elif layout[:-1] in ("RGB;16", "RGBA;16", "RGBX;16"):
        low = _decode_as(layout[:-1] + _OTHER_ORDER[layout[-1]], image, data)
        return _join(np.asarray(_upright(image))[..., :3], low[..., :3])
    grey = grey_levels(_upright(image))
    if 0 < _brightest_patch(grey) < _FEW_LEVELS:
        raise UnreadableInput(f"it uses only the low bits of its 16-bit colours: {_SAVE_AS_GREY}")
    return grey


def grey_levels(image: Image.Image) -> Array:
    """The brightness of an image of any of Pillow's modes, at the depth that it has."""
    # Pillow's conversion to 8 bits clips deeper grey images instead of scaling them.
    if image.mode.startswith(_DEEP_GREY):
        return np.asarray(image)
    if image.mode == "LAB":
        return np.asarray(image.getchannel("L"))
    # Colours that have been multiplied by their alpha must be divided by it first.
    if image.mode in ("La", "RGBa"):
        image = image.convert(image.mode.upper())
    return np.asarray(image.convert("L"))


def to_bytes(pixels: Array) -> Array:
    """Keep the top eight bits in use. Floats may run to 1 or to any integer depth's maximum."""
    pixels = np.nan_to_num(pixels, posinf=0).clip(0)
    if pixels.dtype.kind == "f":
        # Resampling leaves an image that ran to 1 a little above it.
        pixels = np.rint(pixels.clip(max=1) * 255.0 if _brightest_patch(pixels) < 2 else pixels)
    step = 2 ** max(0, int(_brightest_patch(pixels)).bit_length() - 8)
    return np.asarray(np.minimum(pixels // step, np.uint8(255)), np.uint8)


def _brightest_patch(pixels: Array) -> float:
    """The highest level that fills 3x3 pixels, which a hot pixel or a stuck line does not."""
    if min(pixels.shape[:2]) < 3:
        return float(pixels.max())
    down = np.minimum(np.minimum(pixels[:-2], pixels[1:-1]), pixels[2:])
    return float(np.minimum(np.minimum(down[:, :-2], down[:, 1:-1]), down[:, 2:]).max())


def _is_deep_colour(image: ImageFile.ImageFile, data: bytes) -> bool:
    if image.format == "JPEG2000":
        return jpeg2000.bit_depth(data) > 8
    if image.format == "TIFF":
        return 16 in np.ravel(image.getexif().get(ExifTags.Base.BitsPerSample, 1))
    if image.format == "PPM":
        # Where it is not 255, the header's highest level follows the layout.
        arguments = image.tile[0].args
        return isinstance(arguments, tuple) and int(arguments[1]) > 255
    return image.format == "PNG" and ";16" in _layout(image)


def _layout(image: ImageFile.ImageFile) -> str:
    """How the file stores a pixel, as Pillow's "raw mode". It is known only until decoding."""
    arguments = image.tile[0].args
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _decode_as(layout: str, image: ImageFile.ImageFile, data: bytes) -> Array:
    """The same page, from a second reader that is told of another layout."""
    with Image.open(io.BytesIO(data), formats=[str(image.format)]) as again:
        again.seek(image.tell())
        again.tile = [
            tile._replace(args=(layout, *tile.args[1:]) if isinstance(tile.args, tuple) else layout)
            for tile in again.tile
        ]
        return np.asarray(_upright(again))


def _join(high: Array, low: Array) -> Array:
    joined: Array = high.astype(np.uint16) << 8 | low
    return joined


def _upright(image: Image.Image) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    return image
