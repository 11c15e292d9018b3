import numpy as np
import pytest

import irisgrid
from tests.support import quick_template

LEFT, RIGHT, STRANGER = range(3)


def turned_over(identity):
    return irisgrid.Template(
        np.roll(quick_template(identity, 7).strip, 256, 1).tobytes(), bytes(16)
    )


def mostly_covered(identity):
    strip = quick_template(identity, 8).strip.copy()
    strip[:, 115:] = 0
    return irisgrid.Template(strip.tobytes(), bytes(16))


@pytest.mark.parametrize(
    "enrolled, image, label, objection",
    [
        ([(LEFT, None)], quick_template(STRANGER), None, None),
        ([(LEFT, "left")], quick_template(RIGHT), "right", None),
        ([(LEFT, "left"), (RIGHT, "right")], quick_template(RIGHT, 1), None, None),
        ([(LEFT, None), (RIGHT, None)], quick_template(RIGHT, 1), "right", None),
        ([(LEFT, "left"), (RIGHT, "right")], turned_over(LEFT), "left", None),
        ([(LEFT, "left"), (RIGHT, "right")], mostly_covered(STRANGER), "left", None),
        ([(LEFT, None), (RIGHT, None)], quick_template(STRANGER), None, "neither of the two"),
        ([(LEFT, "left"), (RIGHT, None)], quick_template(STRANGER), "right", "neither of the two"),
        ([(LEFT, "left")], quick_template(STRANGER), "left", "not show the eye enrolled as left"),
        ([(LEFT, "left")], quick_template(LEFT, 1), "right", "shows the eye enrolled as left"),
    ],
)
def test_an_image_that_is_plainly_not_the_subjects_eye_is_refused_unless_forced(
    tmp_path, enrolled, image, label, objection
):
    with irisgrid.open(tmp_path) as gallery:
        for identity, eye in enrolled:
            gallery.enroll("a", quick_template(identity), eye=eye)
        if objection:
            with pytest.raises(irisgrid.InvalidRequest, match=objection):
                gallery.enroll("a", image, eye=label)
            assert gallery.status().templates == len(enrolled)
        assert gallery.enroll("a", image, eye=label, force=bool(objection))


def test_twelve_people_in_one_batch_do_not_become_one_subject(gallery):
    samples = [irisgrid.Sample(quick_template(n, v), "all") for n in range(12) for v in (0, 1)]
    statuses = [result.status for result in gallery.enroll_many(samples)]
    assert statuses == ["enrolled"] * 4 + ["error"] * 20


def test_a_subject_has_a_limited_number_of_templates(gallery, monkeypatch):
    monkeypatch.setattr("cluster.gate.admission.MAX_CAPTURES", 3)
    results = gallery.enroll_many(irisgrid.Sample(quick_template(0, v), "a") for v in range(4))
    assert [result.reason for result in results][2:] == [
        None,
        "for 'a', this image is past the limit of 3 templates",
    ]
