import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

import irisgrid
from cluster.local import open_local
from cluster.model.capture import Record
from cluster.registry.administering import Describe
from cluster.registry.enrolling import Enrol, EnrolPolicy
from cluster.registry.erasing import Delete
from cluster.store import Store, history
from irisgrid.gallery.transfers import copy_gallery
from tests.support import audit_of, quick_template, run_sql, subjects
from workers.ranking.sketch import make_sketch


def test_a_store_from_a_newer_version_is_refused_and_left_alone(gallery, location):
    gallery.enroll("a", quick_template(0))
    run_sql(location, "UPDATE gallery SET format = format + 1")
    for opened in (gallery, irisgrid.open(location)):
        with pytest.raises(irisgrid.GalleryError, match=r"newer irisgrid.*Upgrade"):
            opened.enroll("b", quick_template(1))
        with pytest.raises(irisgrid.GalleryError, match="newer irisgrid"):
            opened.delete("a")
    assert run_sql(location, "SELECT count(*) FROM strips") == [(1,)]


def test_a_damaged_store_gives_a_clear_error(tmp_path):
    (tmp_path / "gallery.sqlite").write_bytes(b"something else" * 100)
    with pytest.raises(irisgrid.GalleryError, match="not a database"):
        irisgrid.open(tmp_path).status()


def test_strips_are_kept_losslessly(gallery):
    gallery.enroll("a", quick_template(0), eye="left")
    assert [(held.eye, held.template) for held in gallery.templates("a")] == [
        ("left", quick_template(0))
    ]


def test_files_are_the_owners_alone(tmp_path):
    with irisgrid.open(tmp_path / "gallery") as gallery:
        gallery.enroll("a", quick_template(0))
        gallery.enroll("b", quick_template(1))
        gallery.delete("b")
        copy_gallery(tmp_path / "gallery", tmp_path / "copy")
        modes = {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {0o700, 0o600}


def test_a_write_that_fails_changes_nothing(gallery, monkeypatch):
    gallery.enroll("a", quick_template(0))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("cluster.store.events.EventLog.append", lambda *_: 1 / 0)
        gallery.enroll("b", quick_template(1))
    assert gallery.status().templates == 1 and gallery.templates("b") == ()
    assert gallery.enroll("b", quick_template(1))


def test_a_write_delivered_again_changes_nothing(location):
    enrol, delete = Enrol((Record("a", quick_template(0)),)), Delete(("a",))
    with closing(open_local(location, create=True)) as engine:
        (enrolled,), (erased,), (again,) = map(engine.run, (enrol, delete, enrol))
        assert (enrolled.status, erased.deleted, again) == ("enrolled", 1, enrolled)
        assert engine.run(Describe()).templates == 0
        engine.run(Enrol(enrol.records, policy=EnrolPolicy(allow_erased=True)))
        assert engine.run(delete) == (erased,)
        assert engine.run(Describe()).templates == 1


def test_deletion_leaves_no_biometric_trace_in_the_files(tmp_path):
    with irisgrid.open(tmp_path) as gallery:
        for n, name in enumerate(("forgotten", "remembered")):
            gallery.enroll(name, quick_template(n))
        gallery.delete("forgotten")
        files = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    for n in range(2):
        template = quick_template(n)
        traces = (template.pixels[9000:9040], make_sketch(template.strip), template.digest)
        assert [trace in files for trace in traces] == [bool(n)] * 3


def test_writers_that_start_together_share_one_gallery_and_double_nothing(location):
    def enrol(_):
        with irisgrid.open(location) as gallery:
            return sum(gallery.enroll(f"p{n // 2}", quick_template(n)) for n in range(20))

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(enrol, range(4))) == 20
    with irisgrid.open(location) as gallery:
        assert (gallery.status().subjects, gallery.status().templates) == (10, 20)


def test_the_noise_model_follows_enrolments_and_deletions(gallery, location):
    rows = [("a", 170), ("a", 170), ("a", 173), ("b", 180), ("c", 150), ("c", 190), ("d", None)]
    for n, (subject, height) in enumerate(rows):
        gallery.enroll(subject, quick_template(n), measurements={"height": height}, force=True)
    gallery.enroll("e", quick_template(9), measurements={"weight": 70})
    gallery.delete("c")
    with closing(Store(location)) as store:
        model = store.state().measures.model
    assert np.array_equal(model.population.counts, [2, 1])
    assert np.array_equal(model.population.mean, [175, 70])
    assert np.array_equal(model.repeats.counts, [1, 0]) and model.repeats.mean[0] == 3


def test_the_audit_record_says_who_did_what(gallery, location):
    gallery.on_behalf_of("clerk").enroll("a", quick_template(0))
    gallery.on_behalf_of("guard").identify(quick_template(0, 1))
    gallery.on_behalf_of("guard").identify(quick_template(1))
    for _ in range(2):
        gallery.on_behalf_of("chief", "one request").delete("a")
    assert [(e.caller, e.action, e.subjects) for e in audit_of(location)] == [
        ("clerk", "enrol", ["a"]),
        ("guard", "identify", ["a"]),
        ("guard", "identify", []),
        ("chief", "delete", ["a"]),
    ]


def test_a_database_out_of_reach_is_an_error_without_its_password(tmp_path):
    with pytest.raises(irisgrid.GalleryError) as raised:
        irisgrid.open(f"postgresql://me:hunter2@/iris?host={tmp_path}").status()
    assert "me:***@" in str(raised.value) and "hunter2" not in str(raised.value)


def test_each_capture_has_its_number_time_and_source(gallery, location):
    samples = [irisgrid.Sample(quick_template(0, n), "a", name=f"{n}\udcff.png") for n in (1, 2)]
    list(gallery.enroll_many(samples))
    first, second = gallery.templates("a")
    assert (first.capture, second.capture, second.source) == (1, 2, "2\ufffd.png")
    noted = datetime.fromisoformat(audit_of(location)[0].time)
    assert 0 <= (noted - datetime.fromisoformat(first.time)).total_seconds() < 60


def test_a_request_id_is_refused_for_other_content(gallery):
    once = gallery.on_behalf_of("clerk", "an id")
    assert once.enroll("a", quick_template(0)) and once.enroll("a", quick_template(0))
    for other in (
        lambda: once.delete("a"),
        lambda: once.enroll("b", quick_template(0)),
        lambda: once.enroll("a", quick_template(0, 1)),
    ):
        with pytest.raises(irisgrid.InvalidRequest, match="used for a different write"):
            other()
    assert gallery.status().templates == 1


def test_many_samples_under_one_id_are_all_stored_and_a_repeat_redoes_none(gallery):
    samples = [irisgrid.Sample(quick_template(n), f"p{n}") for n in range(128)]
    once = gallery.on_behalf_of("clerk", "an id")
    assert {result.status for result in once.enroll_many(samples)} == {"enrolled"}
    assert gallery.status().templates == 128
    gallery.delete("p100")
    assert {result.status for result in once.enroll_many(samples)} == {"enrolled"}
    assert gallery.status().templates == 127


@pytest.mark.parametrize("old, far_back", [(True, False), (False, True), (True, True)])
def test_only_writes_both_old_and_far_back_are_forgotten_and_no_shard_misses_one(
    gallery, location, monkeypatch, old, far_back
):
    monkeypatch.setattr(history, "PRUNE_EVERY", 4)
    monkeypatch.setattr(history, "KEPT_SECONDS", -5 if old else 3600)
    monkeypatch.setattr(history, "KEPT_WRITES", 3 if far_back else 100)
    gallery.enroll("erased", quick_template(0))
    with irisgrid.open(location) as idle:
        assert subjects(idle.identify(quick_template(0, 1))) == ["erased"]
        gallery.delete("erased")
        for n in range(1, 15):
            gallery.enroll(f"p{n}", quick_template(n))
        counts = [run_sql(location, f"SELECT count(*) FROM {t}") for t in ("history", "tombstones")]
        assert counts == ([[(3,)], [(0,)]] if old and far_back else [[(16,)], [(1,)]])
        found = [idle.identify(quick_template(n, 1)) for n in (0, 1)]
    assert [(subjects(result), result.scanned) for result in found] == [([], 14), (["p1"], 14)]


def test_a_wild_measurement_leaves_no_trace_once_it_is_deleted(gallery):
    years = np.random.default_rng(0).integers(1930, 2010, 2000).tolist()
    samples = (
        irisgrid.Sample(quick_template(1 + n % 40), f"p{n}", None, {"year": year})
        for n, year in enumerate(years)
    )
    list(gallery.enroll_many(samples))
    gallery.enroll("mate", quick_template(0), measurements={"year": 1975})
    before = gallery.identify(quick_template(0, 1), measurements={"year": 1975})
    gallery.enroll("typo", quick_template(50), measurements={"year": 197501011234})
    gallery.delete("typo")
    after = gallery.identify(quick_template(0, 1), measurements={"year": 1975})
    assert subjects(after) == ["mate"] and after.scanned == before.scanned < 1000


def test_a_measurement_can_be_dropped_and_its_values_are_erased(tmp_path):
    secret = 123456.789
    with irisgrid.open(tmp_path) as gallery, irisgrid.open(tmp_path) as other:
        gallery.measure(["wrong", "year"], [5, 1])
        for n in range(300):
            measured = {"wrong": secret, "year": 1700 + n}
            gallery.enroll(f"p{n}", quick_template(n % 30), measurements=measured)
        assert subjects(other.identify(quick_template(7, 1), measurements={"year": 1737})) == [
            "p37"
        ]
        gallery.drop_measure("wrong")
        found = other.identify(quick_template(7, 1), measurements={"year": 1767})
        assert subjects(found) == ["p67"] and found.scanned < 300
        assert (other.status().measures, other.status().noise) == (("year",), (1,))
        assert np.float64(secret).tobytes() not in b"".join(
            map(Path.read_bytes, tmp_path.iterdir())
        )
        assert not gallery.check().damage
        with pytest.raises(irisgrid.InvalidRequest, match="does not keep"):
            gallery.drop_measure("wrong")


def test_the_audit_record_is_read_whole_across_its_pages(gallery, location, monkeypatch):
    monkeypatch.setattr("cluster.registry.browsing.MAX_PAGE", 3)
    for n in range(11):
        gallery.enroll(f"p{n}", quick_template(n))
    run_sql(location, "UPDATE events SET time = 1e9 WHERE number <= 7")
    for read in (gallery.events, gallery.audit):
        assert [name for e in read() for name in e.subjects] == [f"p{n}" for n in range(11)]
