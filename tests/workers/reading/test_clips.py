"""Clips, bursts, and the image formats of phones."""

import io
import socket
from functools import cache

import numpy as np
import pillow_heif
import pytest
from PIL import Image

import irisgrid
from tests.clips import KINDS, clip
from tests.support import eye, subjects, template
from workers.reading import clips
from workers.reading.pictures import read_pictures
from workers.synthetic import Capture, render_eye

GREY = np.full((64, 64), 128, np.uint8)


@cache
def frame(identity, number):
    """It comes into focus, and every seventh frame is a blink."""
    lids = (-0.3, 0.3) if number % 7 == 3 else (0.7 + number % 3 / 10, 0.95)
    blur = max(0.8, 7 - number / 2)
    return render_eye(identity, Capture(number, 88, 0.35 + number / 300, 0, *lids, blur))[
        :254, :316
    ]


def saved(kind, *frames, **options):
    pillow_heif.register_heif_opener()
    first, *others = map(Image.fromarray, frames)
    first.save(file := io.BytesIO(), kind, save_all=bool(others), append_images=others, **options)
    return file.getvalue()


def burst(identity=0, count=40):
    return [frame(identity, number) for number in range(count)]


FORMS = {
    **{kind: lambda kind=kind: [clip(burst(), kind)] for kind in KINDS},
    "animated PNG": lambda: [saved("PNG", *burst())],
    "long TIFF": lambda: [saved("TIFF", *burst())],
    "forty files": burst,
}


@pytest.mark.parametrize("form", FORMS)
def test_three_good_frames_are_kept_and_nothing_is_said_of_the_rest(tmp_path, form):
    images = FORMS[form]()
    with irisgrid.open(tmp_path) as gallery:
        answer = gallery.register("ada", *images)
        assert (answer.status, answer.reason, answer.problems) == ("enrolled", None, ())
        kept = [one.template for one in gallery.templates("ada")]
        assert len(kept) == 3 and min(irisgrid.compare(t, template(0)).score for t in kept) > 250
        assert subjects(gallery.identify(*images)) == ["ada"]
        assert gallery.authenticate("ada", *images).status == "match"


def test_a_burst_of_one_still_picture_gives_one_capture(tmp_path):
    with irisgrid.open(tmp_path) as gallery:
        gallery.register("ada", saved("TIFF", *[frame(0, 20)] * 40))
        assert len(gallery.templates("ada")) == 1


def test_each_of_two_eyes_keeps_its_frames_and_a_third_eye_is_refused(tmp_path):
    def in_turn(*identities):
        return clip([frame(one, number) for one in identities for number in range(18, 24)], "avi")

    with irisgrid.open(tmp_path) as gallery:
        assert gallery.register("ada", in_turn(0, 1)).status == "enrolled"
        assert sorted(c.eye_number for c in gallery.show("ada").captures) == [1, 1, 1, 2, 2, 2]
        assert gallery.register("bo", in_turn(2, 3, 4)).problems == ("too_many_eyes",)


def test_a_clip_with_no_good_frame_gives_one_reason():
    with pytest.raises(irisgrid.RejectedImage, match="out of focus"):
        irisgrid.extract(clip([render_eye(0, Capture(n, blur_px=9))[:270, :340] for n in range(5)]))


@pytest.mark.parametrize("kind", ["WEBP", "AVIF", "HEIF"])
def test_a_phones_formats_are_read(kind):
    data = saved(kind, eye(0), quality=90)
    assert irisgrid.compare(data, template(0, 1)).score > 200
    with pytest.raises(irisgrid.UnreadableInput):
        read_pictures(data[: len(data) // 2])


@pytest.mark.parametrize(
    "data, message",
    [
        (lambda: clip([GREY] * 40, rate=1), "too long; the limit is 30 seconds"),
        (lambda: clip([GREY] * 1900, "avi", rate=120), "1,800 frames"),
        (lambda: clip([np.zeros((3000, 4000), np.uint8)], "avi"), "pixels in a frame"),
        (lambda: clip([GREY] * 3, "avi", codec="msmpeg4v2"), "codec is not read"),
        (lambda: clip(burst(count=5))[:3000], "damaged or cut short"),
    ],
)
def test_a_clip_past_a_limit_or_damaged_is_refused_with_the_cause(data, message):
    with pytest.raises(irisgrid.UnreadableInput, match=message):
        read_pictures(data())


def test_too_many_pixels_in_all_are_refused_at_the_first_frame(monkeypatch):
    monkeypatch.setattr(clips, "MAX_CLIP_PIXELS", 10 * GREY.size)
    with pytest.raises(irisgrid.UnreadableInput, match="in all its frames"):
        read_pictures(clip([GREY] * 11))


def test_a_playlist_is_no_clip_and_nothing_that_it_names_is_opened(tmp_path):
    (other := tmp_path / "other.mp4").write_bytes(clip(burst(count=20)))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.ts"
        for text in (f"#EXTM3U\n#EXTINF:1,\n{url}\n", f"ffconcat version 1.0\nfile '{other}'\n"):
            for head in (b"", b"\0\0\0\x08ftyp", b"RIFF\0\0\0\0AVI "):
                with pytest.raises(irisgrid.UnreadableInput):
                    read_pictures(head + text.encode())
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("kind", KINDS)
def test_a_clip_with_any_bytes_changed_gives_frames_or_a_message(kind):
    whole = np.frombuffer(clip([one[:64, :64].copy() for one in burst(count=6)], kind), np.uint8)
    random, refused = np.random.default_rng(0), 0
    for _ in range(100):
        data = whole[: random.choice([len(whole), random.integers(20, len(whole))])].copy()
        data[random.integers(len(data), size=8)] = random.integers(256, size=8)
        try:
            assert all(picture.pixels.ndim == 2 for picture in read_pictures(data.tobytes()))
        except irisgrid.UnreadableInput:
            refused += 1
    assert 0 < refused < 100
