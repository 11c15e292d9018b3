"""Pictures that come upside down or mirrored, on either side."""

import math

import numpy as np
import pytest

import irisgrid
from scheduler import rule
from tests.support import eye, quick_template, subjects, template, turned
from workers.template.orientation import ORIENTATIONS
from workers.template.turning import reoriented

FLIPS = dict(zip(ORIENTATIONS, [(), (0, 1), (1,), (0,)], strict=True))


def flipped(image, orientation):
    return np.flip(image, FLIPS[orientation]).copy()


@pytest.fixture
def gallery(tmp_path):
    with irisgrid.open(tmp_path) as opened:
        list(opened.enroll_many(irisgrid.Sample(quick_template(n), f"p{n}") for n in range(60)))
        yield opened


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_a_strip_is_reoriented_as_its_picture_would_be(orientation):
    other = irisgrid.extract(flipped(eye(0), orientation))
    strip = reoriented(other.strip, orientation)
    found = irisgrid.compare(template(0), irisgrid.Template(strip.tobytes(), other.digest))
    assert found.score > 250 and abs(found.rotation_deg) < 1
    assert (reoriented(strip, orientation) == other.strip).all()


@pytest.mark.parametrize("wrong_side", ["probe", "gallery"])
@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_every_check_for_duplicates_finds_it_and_says_which(gallery, orientation, wrong_side):
    images = [eye(0), flipped(eye(0, 1), orientation)][:: 1 if wrong_side == "probe" else -1]
    gallery.enroll("first", images[0])
    for options in ({}, {"any_rotation": True}, {"among": ["first", "p1"]}):
        (match,) = gallery.identify(images[1], all=True, **options).candidates
        assert (match.subject, match.orientation) == ("first", orientation)
        assert (abs(match.rotation_deg) > 150) == orientation.endswith("upside_down")
    found = subjects(gallery.identify(images[1], all=True, upright=True))
    assert found == ["first"] * (orientation == "upright")
    gallery.enroll("second", images[1])
    assert [(p.subjects, p.orientation) for p in gallery.dedupe()] == [
        (("first", "second"), orientation)
    ]


def test_a_plain_search_finds_an_upside_down_probe_with_its_whole_rotation(gallery):
    gallery.enroll("a", eye(0))
    (match,) = gallery.identify(turned(eye(0), 170)).candidates
    assert match.orientation == "upside_down" and match.rotation_deg == pytest.approx(170, abs=2)


def test_the_threshold_pays_for_each_view(gallery):
    def views(probe, **options):
        return 10 ** (gallery.identify(probe, **options).threshold / 10) / (60 / 1e-4)

    assert views(template(0)) == pytest.approx(1) and views(quick_template(0)) == pytest.approx(2)
    assert views(template(0), all=True) == pytest.approx(4)
    assert math.isclose(views(template(0), all=True, upright=True), 1)


def test_a_picture_and_its_mirror_image_are_not_two_eyes(gallery):
    gallery.enroll("p0", quick_template(0, 2))
    probe = quick_template(0, 1)
    mirrored = irisgrid.Template(reoriented(probe.strip, "mirrored").tobytes(), bytes(16))
    alone, both = (
        gallery.identify(*some, all=True).candidates for some in ([probe], [probe, mirrored])
    )
    assert both[0].score == alone[0].score


@pytest.mark.parametrize("options", [{}, {"all": True}, {"all": True, "shortlist": "all"}])
def test_no_strip_is_fetched_or_compared_twice(gallery, monkeypatch, options):
    for visit in (1, 2):
        gallery.enroll("p0", quick_template(0, visit))
    store, fetched, compared = gallery.connection.location.backend().store, [], []
    strips, compare = store.strips, rule.compare_strips

    def fetching(records, known_at):
        fetched.extend(records)
        return strips(records, known_at)

    def comparing(probes, others, *settings):
        compared.extend((probe.tobytes(), other.tobytes()) for probe in probes for other in others)
        return compare(probes, others, *settings)

    monkeypatch.setattr(store, "strips", fetching)
    monkeypatch.setattr(rule, "compare_strips", comparing)
    assert subjects(gallery.identify(quick_template(0, 3), **options)) == ["p0"]
    assert 3 <= len(fetched) == len(set(fetched)) and 6 <= len(compared) == len(set(compared))
