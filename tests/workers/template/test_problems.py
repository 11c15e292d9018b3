import pickle
from dataclasses import fields, replace

import numpy as np
import pytest

import irisgrid
from tests.support import eye, quick_template, template
from workers.synthetic import Capture, render_eye
from workers.template.problems import ADVICE, LIMITS
from workers.template.quality import Quality
from workers.template.reach import ideal_reach


def test_every_limit_is_on_a_figure_and_has_advice():
    assert {limit.figure for limit in LIMITS} <= {field.name for field in fields(Quality)}
    assert {limit.problem for limit in LIMITS} <= set(ADVICE)


def test_an_ordinary_capture_has_no_problem_and_reaches_far():
    for n in range(12):
        assert template(n).problems == ()
        assert min(ideal_reach(template(n).strip), ideal_reach(quick_template(n).strip)) > 150


def test_reach_falls_with_the_area_that_shows():
    strip, reaches = template(0).strip.copy(), []
    for hidden in (0, 256, 440, 512):
        strip[:, :hidden] = 0
        reaches.append(ideal_reach(strip))
    assert reaches == sorted(reaches, reverse=True)
    assert reaches[2] < 100 < reaches[1] and reaches[3] < 1


def test_problems_do_not_make_a_template_another():
    assert replace(template(0), problems=("glare",)) == template(0)


@pytest.mark.parametrize(
    "image, problem, words",
    [
        (render_eye(0, Capture(blur_px=9)), "out_of_focus", "out of focus (sharpness is"),
        (eye(0)[::4, ::4], "too_small", "too small (iris radius is"),
        (eye(0)[:40], "too_small", "too small"),
        (np.full((200, 200), 3, np.uint8), "too_dark", "too dark"),
        (np.full((200, 200), 255, np.uint8), "too_bright", "too bright"),
        (np.full((200, 200), 128, np.uint8), "no_iris", "no iris found"),
    ],
)
def test_a_rejection_gives_its_true_reason_in_any_process(image, problem, words):
    with pytest.raises(irisgrid.RejectedImage) as rejection:
        irisgrid.extract(image)
    error = pickle.loads(pickle.dumps(rejection.value))
    assert error.problems[0] == problem and problem in ADVICE and words in error.reason
