import json
import math

import pytest
from click.testing import CliRunner

import irisgrid
from cluster.search import duplicates
from irisgrid.cli import main
from tests.support import quick_template
from workers.template.turning import reoriented

TWINS = {("p10", "twin10"), ("p299", "twin299"), ("p10", "triplet"), ("triplet", "twin10")}


@pytest.fixture
def crowd(gallery):
    people = [(f"p{n}", n, 0) for n in range(300)]
    people += [
        ("twin10", 10, 1),
        ("twin299", 299, 1),
        ("triplet", 10, 2),
        ("p5", 5, 1),
        ("p10", 10, 3),
    ]
    list(gallery.enroll_many(irisgrid.Sample(quick_template(*t), name) for name, *t in people))
    return gallery


@pytest.fixture
def compared(monkeypatch):
    """The stretches that are worked out, and not read back."""
    stretches, search = [], duplicates._search

    def recorded(engine, state, stretch, control):
        stretches.append(stretch.after)
        return search(engine, state, stretch, control)

    monkeypatch.setattr(duplicates, "_search", recorded)
    return stretches


@pytest.mark.parametrize("refined_from", [1, 10**6])
def test_each_pair_of_subjects_is_listed_once_best_first(crowd, monkeypatch, refined_from):
    monkeypatch.setattr(duplicates, "REFINED_FROM", refined_from)
    pairs = crowd.dedupe()
    assert sorted(pair.subjects for pair in pairs) == sorted(TWINS)
    assert [pair.score for pair in pairs] == sorted((pair.score for pair in pairs), reverse=True)
    score = irisgrid.compare(quick_template(299), quick_template(299, 1)).score
    assert irisgrid.Duplicate(("p299", "twin299"), score) in pairs


def test_a_later_run_compares_only_what_is_new_and_drops_the_deleted(crowd, compared):
    assert crowd.dedupe() == crowd.dedupe() and sorted(compared) == [0, 256]
    crowd.delete("triplet", "twin10")
    crowd.enroll("late", quick_template(3, 1))
    assert {pair.subjects for pair in crowd.dedupe()} == {("p299", "twin299"), ("late", "p3")}
    assert compared[2:] == [256]


@pytest.mark.slow
def test_the_threshold_follows_the_false_pairs_allowed(crowd):
    assert crowd.dedupe(1e-200) == []
    assert {pair.subjects for pair in crowd.dedupe(100)} > TWINS
    assert {pair.subjects for pair in crowd.dedupe()} == TWINS


@pytest.mark.slow
def test_a_run_that_goes_on_after_more_enrolments_finds_the_pairs_of_a_fresh_one(tmp_path):
    """The mates are so faint that the sketch passes only some of them on."""
    early = [
        irisgrid.Sample(quick_template(n, visit, 2.0), f"{n}-{visit}")
        for n in range(128)
        for visit in (0, 1)
    ]
    late = [irisgrid.Sample(quick_template(1000 + n), f"late {n}") for n in range(1500)]
    with irisgrid.open(tmp_path / "resumed") as resumed, irisgrid.open(tmp_path / "new") as fresh:
        list(resumed.enroll_many(early))
        resumed.dedupe(1)
        list(resumed.enroll_many(late))
        list(fresh.enroll_many(early + late))
        assert set(resumed.dedupe(3)) >= set(fresh.dedupe(3)) != set()


def test_two_faint_eyes_make_a_pair_that_neither_does_alone(gallery):
    faint = {(eye, visit): quick_template(eye, visit, 1.5) for eye in (1, 2) for visit in (0, 1)}
    best = max(irisgrid.compare(faint[eye, 0], faint[eye, 1]).score for eye in (1, 2))
    false_pairs = 4 * math.comb(304, 2) / 10 ** ((best + 1) / 10)
    samples = [irisgrid.Sample(template, "ab"[visit]) for (_, visit), template in faint.items()]
    # The second eyes come a stretch after the first.
    between = [irisgrid.Sample(quick_template(10 + n), f"p{n}") for n in range(300)]
    list(gallery.enroll_many(samples[:2] + between + samples[2:]))
    ((subjects, score),) = [(pair.subjects, pair.score) for pair in gallery.dedupe(false_pairs)]
    assert subjects == ("a", "b") and score > 1.5 * best


def test_one_gallery_is_checked_against_another(crowd, tmp_path):
    mirrored = irisgrid.Template(
        reoriented(quick_template(7, 1).strip, "mirrored").tobytes(), bytes(16)
    )
    with irisgrid.open(other := tmp_path / "applicants") as applicants:
        for name, template in (
            ("z", mirrored),
            ("p1", quick_template(1, 1)),
            ("new", quick_template(999)),
        ):
            applicants.enroll(name, template)
        pairs = applicants.dedupe(against=crowd)
        assert not [*applicants.cases(), *crowd.cases()]
    assert {(pair.subjects, pair.orientation) for pair in pairs} == {
        (("z", "p7"), "mirrored"),
        (("p1", "p1"), "upright"),
    }
    words = [
        "dedupe",
        str(other),
        "--against",
        str(crowd.connection.location.text),
        "--json",
    ]
    printed = CliRunner().invoke(main, words, catch_exceptions=False).stdout.splitlines()
    assert [tuple(json.loads(line)["subjects"]) for line in printed] == [p.subjects for p in pairs]
