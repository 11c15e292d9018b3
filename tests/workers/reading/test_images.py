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


def pages(*images, kind="TIFF", **options):
    first, *rest = (Image.fromarray(i) if isinstance(i, np.ndarray) else i for i in images)
    return saved(first, kind, save_all=True, append_images=rest, **options)


def tagged(pixels, tags):
    image = Image.fromarray(pixels)
    image.encoderinfo = {"tiffinfo": tags}
    return image


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_every_page_of_a_tiff_is_a_picture_but_a_thumbnail_is_not(compression):
    data = pages(
        eye(0),
        tagged(eye(0)[::8, ::8], {254: 1}),
        tagged(np.rot90(eye(1)), {274: 6}),
        eye(2)[9:] * np.uint16(4),
        compression=compression,
    )
    pictures = read_pictures(data)
    assert len(pictures) == 3
    for picture, expected in zip(pictures, (eye(0), eye(1), eye(2)[9:]), strict=True):
        assert np.array_equal(picture.pixels, expected)


def test_a_stereo_jpeg_is_two_pictures_but_a_preview_is_none():
    assert len(read_pictures(pages(eye(0), eye(0)[::-1], kind="MPO"))) == 2
    with_preview = pages(eye(0), eye(0)[::4, ::4], kind="MPO")
    assert len(read_pictures(with_preview)) == 1
    assert len(read_pictures(with_preview[: with_preview.rindex(b"\xff\xd8\xff")])) == 1


@pytest.mark.parametrize(
    "write, cause",
    [
        (lambda: 2 * saved(Image.fromarray(eye(0)), "PPM"), "several frames"),
        (lambda: pages(*[eye(0)[:9, :9]] * 1801), "limit is 1,800"),
        (lambda: pages(*[Image.new("1", (3300, 3300))] * 3, compression="group4"), "pixels"),
        (lambda: pages(eye(0), eye(1))[:-5000], "truncated"),
    ],
    ids=["PGM", "1,801 pages", "large pages", "last page cut short"],
)
def test_later_frames_that_cannot_be_read_are_not_passed_over(write, cause):
    with pytest.raises(UnreadableInput, match=cause):
        read_pictures(write())
