"""Pictures of both eyes, or of a whole face."""

import cv2
import numpy as np
import pytest

import irisgrid
from tests.support import eye, subjects, template, turned


def scene(width, height, *places):
    """Each place has an eye's identity and its middle. Skin, hair and spectacles lie round them."""
    picture = np.full((height, width), 175, np.uint8)
    random = np.random.default_rng(0)
    for x, y in random.uniform(0, 1, (400, 2)) * (width, max(0, places[0][2] - 700)):
        cv2.ellipse(picture, (round(x), round(y)), (90, 60), x, 0, 250, 40, 7 * (height > 1000))
    for identity, x, y in places:
        own = eye(identity, 1) if identity is not None else np.full((280, 340), 170, np.uint8)
        top, left = y - len(own) // 2, x - own.shape[1] // 2
        picture[top : top + len(own), left : left + own.shape[1]] = own
        cv2.ellipse(picture, (x, y), (420, 290), 0, 0, 360, 30, 25)
    return picture


TWO_EYES = scene(1600, 480, (1, 300, 240), (0, 1300, 240))


@pytest.mark.parametrize(
    "picture",
    [
        TWO_EYES,
        np.rot90(TWO_EYES),
        TWO_EYES[::-1, ::-1],
        turned(np.pad(TWO_EYES, ((300, 300), (0, 0)), "edge"), 25),
        scene(3460, 4620, (1, 1200, 1900), (0, 2260, 1930)),
    ],
    ids=["camera", "on its side", "upside down", "slanted", "face"],
)
def test_both_eyes_give_two_labelled_captures(picture):
    left, right = (irisgrid.extract(picture, side) for side in ("left", "right"))
    assert irisgrid.compare(left, template(0), any_rotation=True).score > 150
    assert irisgrid.compare(right, template(1), any_rotation=True).score > 150
    assert left.digest != right.digest


def test_they_are_taken_wherever_an_image_is(tmp_path):
    with irisgrid.open(tmp_path) as gallery:
        assert gallery.register("ada", TWO_EYES).status == "enrolled"
        assert [capture.eye for capture in gallery.show("ada").captures] == ["left", "right"]
        assert not gallery.enroll("ada", TWO_EYES)
        assert subjects(gallery.identify(eye(1))) == subjects(gallery.identify(TWO_EYES)) == ["ada"]
        assert len(gallery.authenticate("ada", TWO_EYES).eyes) == 2
    with pytest.raises(irisgrid.UnreadableInput, match="say which eye"):
        irisgrid.extract(TWO_EYES)


def test_a_face_with_one_eye_shut_gives_the_other():
    found = irisgrid.extract(scene(1600, 480, (None, 300, 240), (0, 1300, 240)))
    assert irisgrid.compare(found, template(0)).score > 150


@pytest.mark.parametrize("count", [3, 4])
def test_more_than_two_eyes_are_refused(count):
    crowd = scene(4000, 1500, *((n, 500 + 1000 * n, 900) for n in range(count)))
    found = irisgrid.inspect(crowd)
    assert found.problems == ("too_many_eyes",) and f"shows {count} eyes" in found.reason
