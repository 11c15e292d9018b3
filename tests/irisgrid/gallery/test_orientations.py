"""Pictures that come at any angle or mirrored, on either side."""

import math
from dataclasses import replace

import numpy as np
import pytest

import irisgrid
from scheduler import rule
from tests.support import eye, quick_template, subjects, template, turned
from workers.pose import Pose
from workers.strip import COLUMNS
from workers.synthetic import Capture, render_eye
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
    other = irisgrid.inspect(flipped(eye(0), orientation)).stages.strip
    strip = reoriented(other, orientation)
    found = irisgrid.compare(template(0), irisgrid.Template.from_strip(strip))
    assert found.score > 250 and abs(found.rotation_deg) < 1
    assert (reoriented(strip, orientation) == other).all()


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
    assert not (found and orientation.startswith("mirrored"))
    gallery.enroll("second", images[1])
    assert [(p.subjects, p.orientation) for p in gallery.dedupe()] == [
        (("first", "second"), orientation)
    ]


def test_a_plain_search_finds_an_upside_down_probe_with_its_whole_rotation(gallery):
    gallery.enroll("a", eye(0))
    (match,) = gallery.identify(turned(eye(0), 170)).candidates
    assert match.orientation == "upside_down" and match.rotation_deg == pytest.approx(170, abs=2)


def lying(whole, degrees, footing):
    """As if its picture lay so, and that had not been undone."""
    strip = np.roll(whole.strip, -round(degrees * COLUMNS / 360), axis=1)
    return replace(whole, pixels=strip.tobytes(), pose=footing and Pose(footing))


@pytest.mark.parametrize("wrong_side", ["probe", "gallery"])
@pytest.mark.parametrize(
    "degrees, footing", [(180, "level"), (60, "unknown"), (-100, "unknown"), (90, None)]
)
def test_a_strip_whose_top_is_not_known_is_found_from_any_angle(
    gallery, wrong_side, degrees, footing
):
    both = [quick_template(100), lying(quick_template(100, 1), degrees, footing)]
    held, probe = both if wrong_side == "probe" else both[::-1]
    gallery.enroll("first", held)
    (match,) = gallery.identify(probe, all=True, shortlist=1).candidates
    turn = degrees if wrong_side == "probe" else -degrees
    assert match.subject == "first" and abs((match.rotation_deg - turn + 180) % 360 - 180) < 2
    is_presumed = wrong_side == "gallery" and not footing
    assert subjects(gallery.identify(probe, shortlist=1)) == ["first"] * (not is_presumed)
    assert gallery.authenticate("first", probe).status == "match"
    assert gallery.register("second", probe).status == "duplicate"
    gallery.enroll("third", probe)
    assert [pair.subjects for pair in gallery.dedupe()] == [("first", "third")]


@pytest.mark.parametrize("degrees", [35, 90, -75])
def test_a_picture_that_shows_its_top_gives_an_upright_strip(degrees):
    other = irisgrid.extract(turned(np.pad(eye(3, 1), 40, "edge"), degrees))
    found, plain = (irisgrid.compare(template(3), one) for one in (other, template(3, 1)))
    assert abs(other.pose.degrees - degrees) < 20 and found.score > 0.7 * plain.score
    assert abs((found.rotation_deg - plain.rotation_deg - degrees + 180) % 360 - 180) < 2


def test_a_tight_crop_does_not_pretend_to_show_its_top():
    for n in range(6):
        found = irisgrid.inspect(picture := render_eye(n, Capture(n, upper_lid=1.3, lower_lid=1.3)))
        y, x = np.indices(picture.shape)
        inside = np.hypot(x - found.limbus.x, y - found.limbus.y) < 1.05 * found.limbus.radius
        assert irisgrid.extract(np.where(inside, picture, 0)).pose == Pose("unknown")


def test_the_threshold_pays_for_each_view(gallery):
    def views(probe, **options):
        return 10 ** (gallery.identify(probe, **options).threshold / 10) / (60 / 1e-4)

    assert views(template(0)) == pytest.approx(1) and views(quick_template(0)) == pytest.approx(1)
    assert views(template(0), all=True) == pytest.approx(2)
    assert math.isclose(views(template(0), all=True, upright=True), 1)


def test_a_picture_and_its_mirror_image_are_not_two_eyes(gallery):
    gallery.enroll("p0", quick_template(0, 2))
    probe = quick_template(0, 1)
    mirrored = replace(probe, pixels=reoriented(probe.strip, "mirrored").tobytes())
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
    assert 3 <= len(fetched) == len(set(fetched)) and 3 <= len(compared) == len(set(compared))
