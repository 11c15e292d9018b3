from dataclasses import replace

import pytest

import irisgrid
from tests.support import quick_template, template
from workers.synthetic import Capture, render_eye
from workers.template.quality import reach


def mostly_hidden(whole):
    strip = whole.strip.copy()
    strip[:, :330] = 0
    return replace(whole, pixels=strip.tobytes(), problems=("half_closed",))


@pytest.fixture
def gallery(tmp_path):
    with irisgrid.open(tmp_path) as opened:
        opened.enroll("a", template(0))
        yield opened


def test_finding_no_one_is_a_rejection_if_the_probe_could_not_have_matched(gallery):
    poor = mostly_hidden(template(1))
    limit = reach(poor.strip)
    assert gallery.identify(poor, threshold=limit - 1).status == "no_match"
    result = gallery.identify(poor, threshold=limit + 1)
    assert (result.status, result.problems) == ("rejected", ("half_closed",))
    assert result.threshold == limit + 1 and "too poor" in result.reason


def test_a_poor_probe_that_finds_its_mate_is_a_match(gallery):
    poor = mostly_hidden(template(0))
    assert gallery.identify(poor, threshold=reach(poor.strip) + 1).status == "match"


def test_two_poor_eyes_reach_further_than_one(gallery):
    eyes = [mostly_hidden(quick_template(n)) for n in (1, 2)]
    threshold = max(reach(eye.strip) for eye in eyes) + 1
    assert gallery.identify(eyes[0], threshold=threshold).status == "rejected"
    assert gallery.identify(*eyes, threshold=threshold).status == "no_match"


def test_results_name_problems_and_the_gallery_keeps_them(gallery):
    small, blurred = (render_eye(2, c) for c in (Capture(iris_radius_px=45), Capture(blur_px=9)))
    kept, refused = gallery.enroll_many(irisgrid.Sample(image, "b") for image in (small, blurred))
    assert (kept.status, refused.status) == ("enrolled", "rejected")
    assert "too_small" in kept.problems and "out_of_focus" in refused.problems
    assert gallery.templates("b")[0].template.problems == kept.problems
    assert {"too_small", "out_of_focus"} <= set(gallery.identify(small, blurred).problems)
    (result,) = gallery.identify_many([irisgrid.Probe("p", (irisgrid.Sample(blurred),))])
    assert (result.status, result.problems, result.threshold) == (
        "rejected",
        refused.problems,
        None,
    )


def test_a_template_cannot_name_a_problem_of_its_own():
    with pytest.raises(irisgrid.InvalidRequest, match="not known"):
        replace(template(0), problems=("<b>",))
