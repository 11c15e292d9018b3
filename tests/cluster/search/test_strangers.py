"""A registry's check of what scores claim. The patterns are laid on the strips, past the filter."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import irisgrid
from cluster.store import strangers as stored
from irisgrid.cli import main
from scheduler.strangers import MOST_SEEN, StrangerTally
from tests.support import patterned_template, quick_template


def enrol(gallery, camera, count=150):
    list(gallery.enroll_many(irisgrid.Sample(camera(n), f"p{n}") for n in range(count)))


@pytest.mark.parametrize("camera, too_high", [(quick_template, False), (patterned_template, True)])
@pytest.mark.parametrize("work", ["identify", "register"])
def test_a_camera_with_a_pattern_shows_and_a_clean_one_does_not(gallery, camera, too_high, work):
    enrol(gallery, camera)
    for n in range(1000, 1020):
        if work == "identify":
            gallery.identify(camera(n))
        else:
            gallery.register(f"p{n}", camera(n))
    found = gallery.status().strangers
    assert found.too_high == too_high == (len(found.callers) == 1)
    (tally,) = found.tallies
    assert (tally.seen > tally.claimed) == too_high


def test_the_claim_is_that_of_the_searches_that_tried_their_whole_list(gallery):
    enrol(gallery, quick_template)
    for n in range(4):
        assert gallery.identify(quick_template(n, 1)).status == "match"
        gallery.identify(quick_template(1000 + n), among=["p1", "p2"])
        gallery.identify(quick_template(1000 + n), oracle=irisgrid.PaperOracle(), threshold=1)
    assert gallery.status().strangers.tallies == ()
    for n in range(4):
        gallery.identify(quick_template(1000 + n))
    (tally,) = gallery.status().strangers.tallies
    assert (tally.score, tally.claimed) == (20, pytest.approx(4 * 150 / 100))


def test_one_desks_camera_shows_among_many_clean_ones_and_for_a_week(tmp_path, monkeypatch):
    with irisgrid.open(tmp_path) as gallery:
        enrol(gallery, patterned_template)
        for n in range(150):
            gallery.on_behalf_of("clean desk").identify(quick_template(2000 + n))
        for n in range(10):
            gallery.on_behalf_of("odd desk").identify(patterned_template(1000 + n))
        found, today = gallery.status().strangers, stored._today()
        assert (found.too_high, found.callers) == (True, ("odd desk",))
        assert not found.tallies[0].is_too_high
        monkeypatch.setattr(stored, "_today", lambda: today + 6)
        assert gallery.status().strangers == found
        monkeypatch.setattr(stored, "_today", lambda: today + 7)
        assert gallery.status().strangers.tallies == ()


def test_one_odd_capture_raises_no_alarm():
    for comparisons in np.geomspace(3, 1e10, 40).astype(int).tolist():
        tally = StrangerTally.for_search(comparisons, 200).having_seen(10**6)
        assert 0.2 < tally.claimed <= 2 + 1e-9 and tally.seen == MOST_SEEN
        assert not tally.is_too_high


def test_people_who_are_enrolled_many_times_raise_no_alarm(tmp_path):
    with irisgrid.open(tmp_path) as gallery:
        enrol(gallery, lambda n: quick_template(n % 15, n // 15))
        assert len(gallery.dedupe()) == 15 * 45
        assert (found := gallery.status().strangers).tallies and not found.too_high


@pytest.mark.parametrize("camera, too_high", [(quick_template, False), (patterned_template, True)])
def test_dedupe_and_status_say_so(tmp_path, camera, too_high):
    with irisgrid.open(tmp_path) as gallery:
        enrol(gallery, camera)
    for command in ("dedupe", "status"):
        result = CliRunner().invoke(main, [command, str(tmp_path)])
        assert result.exit_code == 0
        assert ("strangers score higher than they should" in result.stderr) == too_high
    assert "reached 30, where at most" in result.stdout
    printed = json.loads(CliRunner().invoke(main, ["status", str(tmp_path), "--json"]).stdout)
    assert printed["strangers"]["too_high"] == too_high
