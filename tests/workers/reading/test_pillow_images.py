import io

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageSequence

import irisgrid
from tests.records import encoded
from tests.support import eye, template
from workers.reading.pictures import read_pictures


def grey(source):
    (picture,) = read_pictures(source)
    return picture.pixels


@pytest.mark.parametrize("mode", sorted(set(Image.MODES) - {"1", "LAB"}))
def test_every_mode_gives_the_pictures_brightness(mode):
    image = Image.fromarray(eye(0))
    if mode.startswith("I;16"):
        order = {"I;16B": ">", "I;16N": "="}.get(mode, "<")
        image = Image.frombytes(mode, image.size, (eye(0) * 16.0).astype(f"{order}u2").tobytes())
    else:
        image = image.convert(mode.replace("a", "A")).convert(mode)
    assert image.mode == mode and np.array_equal(grey(image), eye(0))


def test_black_and_white_and_lab_images_give_their_lightness():
    light, flat = Image.fromarray(eye(0)), Image.new("L", eye(0).shape[::-1], 128)
    assert np.array_equal(grey(Image.merge("LAB", (light, flat, flat))), eye(0))
    assert np.array_equal(grey(Image.fromarray(eye(0) > 99)), 255 * (eye(0) > 99))


@pytest.mark.parametrize("loaded", [False, True])
@pytest.mark.parametrize("orientation", [1, 2, 6])
@pytest.mark.parametrize("kind, scale", [("JPEG", 1), ("PNG", 16), ("TIFF", 1), ("TIFF", 16)])
def test_an_opened_file_reads_as_that_file_each_time(tmp_path, kind, scale, orientation, loaded):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    pixels = eye(0)[9:] * (np.uint16(scale) if scale > 1 else 1)
    Image.fromarray(pixels).save(path := tmp_path / "eye", kind, exif=exif)
    # Given a path, Pillow's own load() scrambles a sideways TIFF that is not compressed.
    with path.open("rb") as file, Image.open(file if loaded else path) as image:
        if loaded:
            image.load()
        assert np.array_equal(grey(image), grey(path)) and np.array_equal(grey(image), grey(path))
        with Image.open(io.BytesIO(path.read_bytes()) if loaded else path) as untouched:
            assert np.array_equal(image, untouched)


def test_edits_count_and_so_do_formats_that_only_pillow_reads():
    image = Image.open(io.BytesIO(encoded(eye(0))))
    image.paste(7, (0, 0, 20, 20))
    assert (grey(image)[:20, :20] == 7).all()
    assert np.array_equal(grey(Image.open(io.BytesIO(encoded(eye(0), "GIF")))), eye(0))


def test_an_image_of_several_pages_gives_the_one_that_it_is_at():
    first, second = (Image.fromarray(eye(n)) for n in range(2))
    first.save(file := io.BytesIO(), "TIFF", save_all=True, append_images=[second])
    pages = [grey(page).tobytes() for page in ImageSequence.Iterator(Image.open(file))]
    assert pages == [eye(0).tobytes(), eye(1).tobytes()]


def test_an_image_that_cannot_be_read_is_refused_with_its_cause():
    with Image.open(io.BytesIO(encoded(eye(0)))) as closed:
        pass
    for image, cause in (
        (closed, "closed"),
        (Image.open(io.BytesIO(encoded(eye(0))[:5000])), "truncated"),
        (Image.new("1", (6000, 6000)), "the limit is 32,000,000"),
        (Image.new("L", (0, 0)), "no image"),
    ):
        with pytest.raises(irisgrid.UnreadableInput, match=cause):
            read_pictures(image)


@pytest.mark.parametrize("processes_after", [300, 0], ids=["threads", "processes"])
def test_pillow_images_enrol_and_search(tmp_path, monkeypatch, processes_after):
    monkeypatch.setattr("irisgrid.inputs.extractor.PROCESSES_AFTER", processes_after)
    monkeypatch.setattr("irisgrid.inputs.extractor.core_count", lambda: 2)
    whole, cut = (Image.open(io.BytesIO(encoded(eye(0))[:end])) for end in (None, 5000))
    with irisgrid.open(tmp_path) as gallery:
        results = gallery.enroll_many(irisgrid.Sample(image, "ada") for image in (whole, cut))
        assert [result.status for result in results] == ["enrolled", "error"]
        assert gallery.templates("ada")[0].template == template(0)
        assert gallery.identify(Image.fromarray(eye(0, 1))).candidates[0].subject == "ada"
