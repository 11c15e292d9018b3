import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.records import encoded
from tests.support import eye
from workers.errors import UnreadableInput
from workers.reading.pictures import read_pictures


def deep(bits):
    return eye(0).astype(np.uint16) << bits - 8


def colour(pixels, suffix, *options, alpha=False):
    opaque = [np.full_like(pixels, 65535)] if alpha else []
    return cv2.imencode(suffix, np.dstack([pixels] * 3 + opaque), options)[1].tobytes()


def png(channels, kind, exif=b""):
    """Of 16 bits, with what OpenCV does not write."""

    def chunk(name, body):
        return struct.pack(">I", len(body)) + name + body + zlib.crc32(name + body).to_bytes(4)

    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in np.dstack(channels))
    header = struct.pack(">IIBB3x", *channels[0].shape[::-1], 16, kind)
    chunks = chunk(b"IHDR", header) + (chunk(b"eXIf", exif) if exif else b"")
    return b"\x89PNG\r\n\x1a\n" + chunks + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def sideways(pixels):
    exif = Image.Exif()
    exif[0x0112] = 6
    return png([np.rot90(pixels)] * 3, 2, exif.tobytes().removeprefix(b"Exif\0\0"))


FORMS = {
    "PNG": lambda pixels: colour(pixels, ".png"),
    "PNG with alpha": lambda pixels: colour(pixels, ".png", alpha=True),
    "grey PNG with alpha": lambda pixels: png([pixels, np.full_like(pixels, 65535)], 4),
    "sideways PNG": sideways,
    "TIFF": lambda pixels: colour(pixels, ".tif", cv2.IMWRITE_TIFF_COMPRESSION, 1),
    "compressed TIFF": lambda pixels: colour(pixels, ".tif", cv2.IMWRITE_TIFF_COMPRESSION, 5),
    "array with alpha": lambda pixels: np.dstack([pixels] * 3 + [np.full_like(pixels, 65535)]),
}


@pytest.mark.parametrize("bits", [10, 16])
@pytest.mark.parametrize("form", FORMS)
def test_16_bit_colour_keeps_the_bits_in_use(form, bits):
    assert np.array_equal(read_pictures(FORMS[form](deep(bits)))[0].pixels, eye(0))


@pytest.mark.parametrize("form", [form for form in FORMS if "array" not in form])
def test_16_bit_colour_that_pillow_has_opened_keeps_them_too(form):
    image = Image.open(io.BytesIO(FORMS[form](deep(10))))
    assert np.array_equal(read_pictures(image)[0].pixels, eye(0))


@pytest.mark.parametrize("suffix", [".jp2", ".ppm"])
def test_colour_whose_low_bits_cannot_be_read_is_refused(suffix):
    with pytest.raises(UnreadableInput, match="low bits"):
        read_pictures(colour(deep(10), suffix))
    assert read_pictures(colour(deep(16), suffix))[0].pixels.max() > 200


@pytest.mark.parametrize("level", [1024, 65535])
@pytest.mark.parametrize(
    "defect", [np.s_[5, 5], np.s_[:2, :2], np.s_[:, 7]], ids=["pixel", "cluster", "column"]
)
def test_hot_pixels_change_only_themselves(defect, level):
    pixels, expected = deep(10), eye(0).copy()
    pixels[defect], expected[defect] = level, 255
    assert np.array_equal(read_pictures(encoded(pixels))[0].pixels, expected)


def test_floats_that_overshoot_1_are_clipped():
    pixels, expected = eye(0) / 255, eye(0).copy()
    pixels[:9, :9], expected[:9, :9] = 1.02, 255
    assert np.array_equal(read_pictures(pixels)[0].pixels, expected)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM", "JPEG2000", "BMP"])
def test_a_dark_8_bit_image_is_left_as_it_is(kind):
    dark = eye(0) // 8
    assert np.array_equal(read_pictures(encoded(np.dstack([dark] * 3), kind))[0].pixels, dark)
