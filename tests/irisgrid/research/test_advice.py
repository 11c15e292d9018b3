from dataclasses import replace

import numpy as np

import irisgrid
from tests.support import patterned_template, quick_template


def samples(camera, people=20):
    return [
        irisgrid.Sample(camera(2 * n + side, visit), f"p{n}", eye)
        for n in range(people)
        for side, eye in enumerate(("left", "right"))
        for visit in range(2)
    ]


def test_a_clean_camera_keeps_the_rate_that_was_asked_for():
    found = irisgrid.evaluate(samples(quick_template), gallery_size=2_000_000)
    advised = found.recommendation
    assert not found.strangers_too_high and "Warning" not in dict(found.rows())
    assert (advised.planned_people, advised.fpir, advised.both_eyes) == (10**6, 1e-4, False)
    assert (round(advised.threshold), advised.turned_away, advised.missed) == (106, 0, 0)


def test_a_shared_pattern_is_named_and_gets_a_threshold_above_its_strangers():
    found = irisgrid.evaluate(samples(patterned_template), gallery_size=40, fpir=0.01)
    assert found.strangers_too_high and "strangers score higher" in dict(found.rows())["Warning"]
    strangers = found.scores[found.pairs.unrelated]
    assert found.gallery_threshold < strangers.max() < found.recommendation.threshold
    assert found.recommendation.fpir < 0.01


def test_a_few_people_under_two_names_raise_no_alarm():
    found = irisgrid.evaluate(samples(lambda n, visit: quick_template(n % 34, visit + n // 34 * 2)))
    assert len(found.suspected_label_errors) == 6 and not found.strangers_too_high


def test_register_turns_away_as_many_as_the_recommendation_says(tmp_path):
    def dim(n, visit):
        return replace(quick_template(n, visit), clarity=float(np.linspace(0.05, 0.3, 40)[n]))

    advised = irisgrid.evaluate(given := samples(dim), gallery_size=2_000_000).recommendation
    assert irisgrid.Policy(advised.planned_people, fpir=advised.fpir) == irisgrid.Policy()
    with irisgrid.open(tmp_path / "one") as one, irisgrid.open(tmp_path / "two") as two:
        alone = [one.register(str(n), s.image).status for n, s in enumerate(given[::2])]
        both = [
            two.register(str(n), dim(n, 0), dim(n + 1, 0), eyes=("left", "right")).status
            for n in range(0, 40, 2)
        ]
    assert abs(advised.turned_away - alone.count("rejected") / 40) < 0.03
    assert abs(advised.turned_away_with_both_eyes - both.count("rejected") / 20) < 0.03
    assert advised.turned_away_with_both_eyes < advised.turned_away < 1 and advised.both_eyes
