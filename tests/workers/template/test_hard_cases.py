"""Guards on the shipped weights and the quality limits, on seeded synthetic pictures."""

from functools import cache

import cv2
import numpy as np
import pytest

import irisgrid
from tests.support import template
from tests.workers import alterations as alter
from training.drawing.example import draw_example
from workers.oracles.compare import compare_strips
from workers.segmentation.contour import Contour, even_angles, harmonics
from workers.segmentation.regions import Region
from workers.segmentation.scene import find_irises
from workers.template.rubber_sheet import sampling_grid

EYES = 12
#: No training run has used it.
UNSEEN_SEED = 1_000_000
RECOVERABLE = (
    alter.grey_pupil,
    alter.off_axis,
    alter.eyeliner,
    alter.dark_collarette,
    alter.glare,
    alter.dim,
    alter.distant,
    alter.dilated,
    alter.bright_wide_pupil,
)
DAMAGED = (alter.long_lashes, alter.low_lid, alter.no_focus, alter.black_iris, alter.patterned_lens)
eye = cache(alter.Eye)


def outcomes(alteration):
    """The accepted eyes' scores against their mates, and their highest against each other."""
    found = {n: irisgrid.inspect(alteration(eye(n))) for n in range(EYES)}
    strips = {n: one.stages.strip for n, one in found.items() if not one.reason}
    scores = [compare_strips([strips[n]], [template(n, 1).strip]).scores[0, 0] for n in strips]
    among = compare_strips(*[list(strips.values())] * 2).scores if strips else np.zeros((1, 1))
    return np.array(scores), np.tril(among, -1).max()


@pytest.mark.parametrize("alteration", RECOVERABLE)
def test_an_iris_that_still_shows_is_matched(alteration):
    scores, highest_unrelated = outcomes(alteration)
    assert np.sum(scores >= 100) == EYES
    assert highest_unrelated < 50


@pytest.mark.parametrize("alteration", DAMAGED)
def test_a_damaged_capture_is_matched_or_rejected_and_matches_no_one_else(alteration):
    scores, highest_unrelated = outcomes(alteration)
    assert np.sum(scores < 60) <= 1
    assert highest_unrelated < 50


@pytest.mark.parametrize(
    "alteration, problem",
    [
        (alter.dim, "too_dark"),
        (alter.washed_out, "too_bright"),
        (alter.soft_focus, "out_of_focus"),
        (alter.no_focus, "out_of_focus"),
        (alter.low_lid, "half_closed"),
        (alter.long_lashes, "lashes"),
        (alter.glare, "glare"),
        (alter.off_axis, "looking_away"),
        (alter.shaken, "shaken"),
        (alter.patterned_lens, "patterned_lens"),
        (alter.dilated, "wide_pupil"),
    ],
)
def test_the_problem_is_named(alteration, problem):
    assert sum(problem in irisgrid.inspect(alteration(eye(n))).problems for n in range(6)) >= 5


@pytest.mark.parametrize(
    "alteration, trait", [(alter.distant, "too_small"), (alter.upside_down, "upside_down")]
)
def test_what_is_true_of_the_camera_is_said_apart(alteration, trait):
    found = [irisgrid.inspect(alteration(eye(n))) for n in range(6)]
    assert sum(trait in one.camera for one in found) >= 5
    assert not any(trait in one.problems for one in found)


def test_an_operator_is_told_of_two_problems_at_most():
    spoilt = eye(0).taken(upper_lid=0.1, blur_px=4, pupil=0.68) // 5
    found = irisgrid.inspect(spoilt)
    assert len({one.problem for one in found.stages.findings}) > 3 and len(found.problems) == 2


def test_an_eye_that_looks_away_is_sampled_as_if_from_the_front():
    squeeze, angles = 0.75, even_angles(64)
    radii = 1 / np.hypot(np.cos(angles) / squeeze, np.sin(angles))
    size, _, _, *bends = np.linalg.lstsq(harmonics(angles, 4), radii)[0]
    x, y = sampling_grid(*(Contour(0, 0, r * size, tuple(r * np.array(bends))) for r in (40, 100)))
    front_x, front_y = sampling_grid(Contour(0, 0, 40), Contour(0, 0, 100))
    # At even angles in the picture, samples would be ten pixels out.
    assert np.hypot(x - squeeze * front_x, y - front_y).max() < 1.5


def test_a_small_eye_is_found_in_a_large_picture():
    picture = cv2.copyMakeBorder(eye(0).grey, 300, 1200, 1900, 400, cv2.BORDER_CONSTANT, value=175)
    assert irisgrid.compare(picture, template(0, 1)).score > 100


@pytest.mark.slow
def test_random_hard_pictures_are_outlined_and_those_of_no_eye_are_rejected():
    errors, accepted = [], []
    for example in (draw_example(UNSEEN_SEED, n) for n in range(200)):
        pupil, iris = example.regions[[Region.PUPIL, Region.IRIS]] / 255
        radii = np.sqrt([pupil.sum(), iris.sum()] / np.float64(np.pi))
        if not iris.any():
            accepted.append(
                not irisgrid.inspect(cv2.resize(example.image, None, fx=2, fy=2)).reason
            )
        elif radii[1] > 50:
            found = find_irises(example.image)
            measured = (found[0].pupil.radius, found[0].limbus.radius) if found else 0
            errors.append(np.abs(measured - radii).max() / radii[1])
    assert len(accepted) > 10 and not any(accepted)
    assert np.median(errors) < 0.03 and np.mean(np.array(errors) < 0.1) > 0.85
