import pkgutil
import subprocess
import sys

import numpy as np
import psutil
import pytest

import irisgrid
from tests.support import eye, quick_template, subjects, template, turned


def test_enrol_identify_and_delete(gallery):
    assert [gallery.enroll(f"p{n}", eye(n), eye="right") for n in (0, 1, 1)] == [True, True, False]
    result = gallery.identify(eye(1, 1))
    assert (result.status, result.oracle_calls, result.scanned) == ("match", 1, 2)
    assert (result.candidates[0].subject, result.candidates[0].eye) == ("p1", "right")
    assert result.candidates[0].score == irisgrid.compare(eye(1), eye(1, 1)).score
    assert gallery.identify(eye(2)).status == "no_match"
    assert gallery.delete("p1", "nobody") == {"p1": 1, "nobody": 0}
    assert gallery.identify(eye(1, 1)).status == "no_match"
    gallery.delete("p0")
    assert gallery.identify(eye(0, 1), shortlist="all").status == "no_match"


def test_only_enrolment_creates_a_gallery(gallery, tmp_path):
    for operation in (gallery.status, gallery.delete, lambda: gallery.identify(template(0))):
        with pytest.raises(irisgrid.GalleryError, match="no gallery"):
            operation()
    assert not list(tmp_path.iterdir())


def test_a_search_sees_what_another_process_wrote(gallery, location):
    gallery.enroll("old", template(0))
    assert subjects(gallery.identify(template(0, 1))) == ["old"]
    with irisgrid.open(location) as other:
        other.enroll("new", template(0))
        other.delete("old")
    assert subjects(gallery.identify(template(0, 1), all=True)) == ["new"]


def test_all_lists_each_subject_once_best_first_and_exclude_hides_one(gallery):
    for name, visit, noise in (("worse", 1, 1.2), ("better", 2, 0.2), ("better", 3, 1.5)):
        gallery.enroll(name, quick_template(0, visit, noise))
    probe = quick_template(0)
    assert subjects(gallery.identify(probe, all=True)) == ["better", "worse"]
    assert len(subjects(gallery.identify(probe))) == 1
    assert subjects(gallery.identify(probe, exclude="better")) == ["worse"]


@pytest.mark.parametrize("degrees", [-20, 20])
def test_an_eye_turned_by_20_degrees_is_first_on_the_list(gallery, degrees):
    list(gallery.enroll_many(irisgrid.Sample(template(n), str(n)) for n in range(12)))
    (match,) = gallery.identify(turned(eye(4), degrees), shortlist=1).candidates
    assert match.subject == "4" and match.rotation_deg == pytest.approx(degrees, abs=1)


def test_an_eye_on_its_side_is_found(gallery):
    list(gallery.enroll_many(irisgrid.Sample(template(n), str(n)) for n in range(12)))
    probe = turned(eye(4, 1), 100)
    assert subjects(gallery.identify(probe, shortlist=1)) == ["4"]
    assert subjects(gallery.identify(probe, any_rotation=True, shortlist=1)) == ["4"]


@pytest.mark.parametrize("seed", range(8))
def test_wrong_measurements_never_lose_a_mate(gallery, seed):
    random = np.random.default_rng(seed)
    gallery.measure(["year", "height"], noise=[1, 2] if seed % 2 else [])
    # The mates are faint, so that strangers with the right measurements come before them.
    mates = [
        irisgrid.Sample(quick_template(0, n, 1.6), f"mate{n}", None, {"year": 1950 + 9 * n})
        for n in (1, 2)
    ]
    crowd = [
        irisgrid.Sample(quick_template(n), str(n), None, {"year": 1990, "height": 170 + n % 3})
        for n in range(1, 150)
    ]
    list(gallery.enroll_many(mates + crowd))
    probe, options = quick_template(0, 7, 1.6), {"shortlist": 3, "threshold": 45}
    assert set(subjects(gallery.identify(probe, all=True, **options))) == {"mate1", "mate2"}
    lies = [{"year": 1990, "height": 171}, {"year": 19590}, {"year": np.inf, "height": -1e300}]
    lies += [{"year": random.normal(1970, 20), "height": random.choice([np.nan, 17, 170])}]
    for lie in lies:
        kind = random.choice(["auto", "variances", "population"]).item()
        found = gallery.identify(probe, measurements=lie, all=True, covariance=kind, **options)
        assert set(subjects(found)) == {"mate1", "mate2"}
        assert gallery.identify(probe, measurements=lie, **options).status == "match"


def test_two_faint_eyes_match_together_but_one_sent_twice_does_not(gallery):
    for identity, side in ((0, "right"), (1, "left")):
        gallery.enroll("both", quick_template(identity), eye=side)
    first, second = quick_template(0, 1, 2.2), quick_template(1, 1, 2.2)
    singles = [gallery.identify(one, threshold=0).candidates[0].score for one in (first, second)]
    threshold = max(singles) + 10
    (match,) = gallery.identify(first, second, threshold=threshold).candidates
    assert threshold < match.score < sum(singles)
    copy = irisgrid.Template(np.roll(first.strip, 2, axis=1).tobytes(), bytes(16))
    for twin in (first, copy):
        assert gallery.identify(first, twin, threshold=threshold).status == "no_match"


def test_a_probe_is_searched_with_its_usable_images_and_says_which_were_not(gallery):
    gallery.enroll("a", template(0))
    result = gallery.identify(np.zeros((200, 200), np.uint8), eye(0, 1))
    assert subjects(result) == ["a"] and result.reason.startswith("image 1: no iris")


def test_mistakes_are_refused_before_anything_changes(gallery):
    gallery.enroll("a", template(0))
    for mistake in (
        lambda: gallery.enroll(" ", template(1)),
        lambda: gallery.enroll("b", template(1), eye="middle"),
        lambda: gallery.measure(["x", "y"], noise=[1]),
        lambda: gallery.identify(template(0), measurements={"shoe": 42}),
        lambda: gallery.identify(template(0), oracle=irisgrid.PaperOracle()),
    ):
        with pytest.raises(irisgrid.InvalidRequest):
            mistake()
    assert (gallery.status().templates, gallery.status().measures) == (1, ())


@pytest.mark.slow
def test_searching_in_process_imports_neither_ray_nor_redis(gallery, location, tmp_path):
    gallery.enroll("a", template(0))
    np.save(tmp_path / "probe.npy", eye(0, 1))
    script = (
        "import sys, numpy, irisgrid\n"
        "print(irisgrid.open(sys.argv[1]).identify(numpy.load('probe.npy')).status)\n"
        "print({'ray', 'redis'} & set(sys.modules))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script, location], cwd=tmp_path, text=True
    )
    assert printed.split() == ["match", "set()"]


def test_among_compares_with_the_named_subjects_alone(gallery):
    for name in ("a", "b", "c"):
        gallery.enroll(name, quick_template(0, ord(name)))
    found = gallery.identify(quick_template(0), among=["a", "c"], all=True)
    assert sorted(subjects(found)) == ["a", "c"] and (found.oracle_calls, found.scanned) == (2, 0)
    assert gallery.identify(quick_template(0), among="a", exclude="a").status == "no_match"
    assert gallery.identify(quick_template(0), among=[]).status == "no_match"


def test_a_refined_search_gives_the_answers_of_a_full_one(gallery, monkeypatch):
    list(gallery.enroll_many(irisgrid.Sample(quick_template(n), str(n)) for n in range(200)))
    probes = [quick_template(n, 1, 1.0) for n in range(180, 210)]
    full = [gallery.identify(probe).candidates for probe in probes]
    monkeypatch.setattr("cluster.search.plan.REFINED_FROM", 1)
    assert [gallery.identify(probe).candidates for probe in probes] == full
    assert sum(map(len, full)) == 20


def test_worker_processes_give_the_results_of_threads(tmp_path, monkeypatch):
    monkeypatch.setattr("irisgrid.inputs.extractor.PROCESSES_AFTER", 0)
    monkeypatch.setattr("irisgrid.inputs.extractor.core_count", lambda: 2)
    images = [eye(0), np.zeros((99, 99), np.uint8), tmp_path / "missing.png"]
    with irisgrid.open(tmp_path) as gallery:
        results = gallery.enroll_many(irisgrid.Sample(image, "a") for image in images)
        assert [result.status for result in results] == ["enrolled", "rejected", "error"]
        assert gallery.templates("a")[0].template == template(0)
    workers = [c for c in psutil.Process().children() if "LokyProcess" in " ".join(c.cmdline())]
    assert len(workers) == 2


def test_names_that_look_the_same_are_one_subject(gallery):
    composed, decomposed = "Jos\u00e9", "Jose\u0301"
    for visit, name in enumerate((decomposed, composed, f"\ufeff{composed}\u00a0")):
        gallery.enroll(name, quick_template(0, visit))
    gallery.enroll("bob ", quick_template(1))
    assert (gallery.status().subjects, len(gallery.templates(decomposed))) == (2, 3)
    assert subjects(gallery.identify(quick_template(0, 5), among=decomposed)) == [composed]
    assert subjects(gallery.identify(quick_template(0, 5), exclude=decomposed)) == []
    assert gallery.delete(decomposed, "bob") == {decomposed: 3, "bob": 1}


def test_a_claim_of_someone_unknown_is_no_answer(gallery):
    gallery.enroll("002", quick_template(0))
    for among in ("2", ["002", "2"]):
        with pytest.raises(irisgrid.InvalidRequest, match="no such subject: '2'"):
            gallery.identify(quick_template(0, 1), among=among)


def test_a_claimed_identity_is_by_default_checked_as_strictly_as_a_verification(gallery):
    gallery.enroll("a", quick_template(0))
    faint = (quick_template(0, visit, 4.0) for visit in range(1, 60))
    probe = next(p for p in faint if 42 < irisgrid.compare(quick_template(0), p).score < 58)
    assert gallery.identify(probe, among="a").status == "no_match"
    assert gallery.identify(probe, among="a", fpir=1e-4).status == "match"
    assert gallery.identify(quick_template(0, 1), among="a").status == "match"


@pytest.mark.parametrize("new_name", ["old", "new"])
@pytest.mark.parametrize("during", ["cluster.shards.host.Host.pages", "cluster.local.confirm"])
@pytest.mark.parametrize("options", [{}, {"all": True}])
def test_an_eye_whose_record_is_replaced_during_a_search_is_found(
    gallery, location, monkeypatch, new_name, during, options
):
    gallery.enroll("old", quick_template(0))
    step, pending = pkgutil.resolve_name(during), [True]

    def after_a_replacement(*arguments):
        if pending and pending.pop():
            with irisgrid.open(location) as other:
                other.enroll("meanwhile", quick_template(0, 2))
                other.delete("old")
                other.enroll(new_name, quick_template(0, 3), allow_erased=True)
                other.delete("meanwhile")
                other.enroll("left out", quick_template(0, 4))
        return step(*arguments)

    monkeypatch.setattr(during, after_a_replacement)
    found = gallery.identify(quick_template(0, 1), exclude="left out", **options)
    assert subjects(found) == [new_name] and not pending
