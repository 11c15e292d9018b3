import io

import numpy as np
import pytest
from PIL import Image

from tests.support import eye
from workers.errors import UnreadableInput
from workers.reading.pictures import read_pictures


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def sideways(pixels):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(Image.fromarray(np.rot90(pixels)), exif=exif)


FORMS = {
    **{
        kind: lambda pixels, kind=kind: saved(Image.fromarray(pixels), kind)
        for kind in ("PNG", "BMP", "TIFF", "PPM", "JPEG2000")
    },
    **{
        mode: lambda pixels, mode=mode: saved(Image.fromarray(pixels).convert(mode))
        for mode in ("RGB", "RGBA", "LA", "P")
    },
    "16 bits": lambda pixels: saved(Image.fromarray(pixels * np.uint16(257))),
    "12 bits": lambda pixels: saved(Image.fromarray(pixels * np.uint16(16)), "TIFF"),
    "EXIF orientation": sideways,
    "float array": lambda pixels: pixels / 255,
    "colour array": lambda pixels: np.dstack([pixels] * 3),
    "column-major array": np.asfortranarray,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_lossless_form_gives_the_same_pixels(form):
    assert np.array_equal(read_pictures(FORMS[form](eye(0)))[0].pixels, eye(0))


@pytest.mark.parametrize(
    "source, cause",
    [
        (b"", "empty"),
        (b"path,subject\n", "not a PNG"),
        (saved(Image.fromarray(eye(0)))[:5000], "truncated"),
        ("no such file.png", "No such file"),
        (b"P5 9000 9000 255 ", "limit"),
        (np.zeros(5), "no image"),
    ],
    ids=["empty", "text", "truncated", "missing", "too large", "vector"],
)
def test_bad_input_is_refused_with_its_cause(source, cause):
    with pytest.raises(UnreadableInput, match=cause):
        read_pictures(source)
