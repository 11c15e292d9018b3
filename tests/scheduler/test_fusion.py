import numpy as np
import pytest

from scheduler.fusion import fuse, least_useful
from scheduler.likeness import group_eyes
from tests.support import template


def test_images_are_grouped_by_texture_at_any_rotation():
    first, again, other = template(0).strip, template(0, 1).strip, template(1).strip
    eyes = group_eyes([first, other, again, np.roll(first, 256, axis=1)])
    assert eyes[0] == eyes[2] == eyes[3] != eyes[1]


def test_two_eyes_add_up_but_one_eye_twice_does_not():
    scores = np.array([[50.0, 1.0], [2.0, 45.0]])
    assert fuse(scores, (0, 1)) == pytest.approx(95 - 13.6 - 3, abs=0.1)
    assert fuse(scores, (0, 0)) == 50


def test_two_eyes_on_one_template_do_not_add_up():
    assert fuse(np.array([[50.0, 0.0], [45.0, 0.0]]), (0, 1)) < 50


@pytest.mark.parametrize("eyes, templates", [((0, 1), 2), ((0, 1, 1), 5)])
def test_fused_scores_keep_their_meaning_and_pass_the_gate(eyes, templates):
    chances = np.random.default_rng(0).random((20_000, len(eyes), templates))
    singles = -10 * np.log10(chances)
    fused = np.array([fuse(scores, eyes) for scores in singles])
    claimed = len(eyes) * templates * 10**-2.5
    assert claimed / 3 < np.mean(fused >= 25) < claimed
    assert (singles.max(axis=(1, 2)) >= [least_useful(score, eyes) for score in fused]).all()
