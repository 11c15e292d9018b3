from dataclasses import replace

import numpy as np
import pytest

import irisgrid
from tests.support import eye, eyes_of, quick_template, register, subjects, template
from workers.synthetic import Capture, render_eye
from workers.template.reach import reach_of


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
    limit = reach_of(poor)
    assert gallery.identify(poor, threshold=limit - 1).status == "no_match"
    result = gallery.identify(poor, threshold=limit + 1)
    assert (result.status, result.problems) == ("rejected", ("half_closed",))
    assert result.threshold == limit + 1 and "too poor" in result.reason


def test_a_poor_probe_that_finds_its_mate_is_a_match(gallery):
    poor = mostly_hidden(template(0))
    assert gallery.identify(poor, threshold=reach_of(poor) + 1).status == "match"


def test_two_poor_eyes_reach_further_than_one(gallery):
    eyes = [mostly_hidden(quick_template(n)) for n in (1, 2)]
    threshold = max(reach_of(eye) for eye in eyes) + 1
    assert gallery.identify(eyes[0], threshold=threshold).status == "rejected"
    assert gallery.identify(*eyes, threshold=threshold).status == "no_match"


def test_results_name_problems_and_the_gallery_keeps_them(gallery):
    small, blurred = (render_eye(2, c) for c in (Capture(iris_radius_px=45), Capture(blur_px=9)))
    kept, refused = gallery.enroll_many(irisgrid.Sample(image, "b") for image in (small, blurred))
    assert (kept.status, refused.status) == ("enrolled", "rejected")
    assert "too_small" in kept.camera and "out_of_focus" in refused.problems
    assert gallery.templates("b")[0].template.problems == kept.problems
    both = gallery.identify(small, blurred)
    assert both.problems[0] == "out_of_focus" and "too_small" in both.camera
    (result,) = gallery.identify_many([irisgrid.Probe("p", (irisgrid.Sample(blurred),))])
    assert (result.status, result.problems, result.threshold) == (
        "rejected",
        refused.problems,
        None,
    )


def test_noise_is_not_taken_for_texture(gallery):
    noisy = irisgrid.inspect(render_eye(1, Capture(blur_px=4.5, noise=6))).quality
    assert noisy.reach < 0.5 * noisy.ideal_reach and noisy.noise_share > 45
    assert irisgrid.inspect(eye(1)).quality.reach > 200


def test_two_takes_measure_what_one_only_predicts(gallery):
    doubted = [replace(quick_template(7, visit, 0.9), clarity=0.1) for visit in (1, 2)]
    assert gallery.register("b", doubted[0]).status == "rejected"
    assert gallery.identify(doubted[0], threshold=100).status == "rejected"
    assert gallery.identify(*doubted, threshold=100).status == "no_match"
    assert gallery.register("b", *doubted).status == "enrolled"
    assert all(capture.quality > 200 for capture in gallery.show("b").captures)
    noisy = [quick_template(8, visit, 1.9) for visit in (1, 2)]
    assert min(map(reach_of, noisy)) > 300 and 60 < irisgrid.compare(*noisy).score < 180
    assert "too poor" in gallery.register("c", *noisy).reason


def test_a_copy_is_no_second_take(gallery):
    doubted = replace(quick_template(7), clarity=0.1)
    assert gallery.register("b", doubted, replace(doubted, digest=bytes(16))).status == "rejected"


def test_whoever_might_not_be_found_again_is_listed_and_not_refused_outright(gallery):
    gallery.enroll("faint", replace(quick_template(7), clarity=0.05))
    register(gallery, "good", 1)
    assert [(one.subject, "too poor" in one.reason) for one in gallery.to_recapture()] == [
        ("faint", True)
    ]
    assert "captured again" in gallery.authenticate("faint", quick_template(9)).reason
    gallery.enroll("faint", quick_template(7, 1))
    assert not list(gallery.to_recapture())


def test_two_peoples_images_in_one_search_are_no_match(gallery):
    for person in (1, 2):
        register(gallery, f"p{person}", person)
    mixed = eyes_of(1, 1)[0], eyes_of(2, 1)[1]
    for options in ({}, {"all": True}):
        result = gallery.identify(*mixed, **options)
        assert result.status == "rejected" and "two people" in result.reason and subjects(result)
    assert "3 different eyes" in gallery.identify(*eyes_of(3), eyes_of(4)[0]).reason
    assert gallery.identify(*eyes_of(1, 1)).status == "match"


def test_no_match_is_not_said_if_the_enrolled_eye_was_never_compared(gallery):
    left, right = eyes_of(1)
    gallery.enroll("one-eyed", right, eye="right")

    def search(*samples, **options):
        return next(gallery.identify_many([irisgrid.Probe("p", samples)], **options))

    own = irisgrid.Sample(left, eye="left")
    assert "only the other is enrolled" in search(own, among="one-eyed").reason
    closed = irisgrid.Sample(np.zeros((200, 200), np.uint8), eye="right")
    assert (search(own, closed).status, search(own).status) == ("rejected", "no_match")


def test_a_template_cannot_name_a_problem_of_its_own():
    with pytest.raises(irisgrid.InvalidRequest, match="not known"):
        replace(template(0), problems=("<b>",))
