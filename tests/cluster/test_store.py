import itertools
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

import irisgrid
from cluster.local import open_local
from cluster.requests import Delete, Describe, Enrol, Record
from cluster.store.audit import read_audit
from cluster.store.copying import copy_gallery
from cluster.store.database import Database
from cluster.store.reads import current_state
from tests.support import quick_template
from workers.sketch import make_sketch


def test_a_store_from_a_newer_version_is_refused_and_left_alone(location):
    with closing(Database(location, create=True)) as database:
        with database.writing() as connection:
            connection.exec_driver_sql("UPDATE gallery SET format = format + 1")
        with pytest.raises(irisgrid.GalleryError, match=r"newer irisgrid.*Upgrade"):
            irisgrid.open(location).enroll("a", quick_template(0))
        assert current_state(database).templates == 0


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
        copy_gallery(tmp_path / "gallery", tmp_path / "copy")
        modes = {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {0o700, 0o600}


def test_a_write_that_fails_changes_nothing(gallery, monkeypatch):
    gallery.enroll("a", quick_template(0))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("cluster.store.audit.record", lambda *_: 1 / 0)
        gallery.enroll("b", quick_template(1))
    assert gallery.status().templates == 1 and gallery.templates("b") == ()
    assert gallery.enroll("b", quick_template(1))


def test_a_write_delivered_again_changes_nothing(location):
    enrol, delete = Enrol((Record("a", quick_template(0)),)), Delete(("a",))
    with closing(open_local(location, create=True)) as engine:
        assert [engine.run(request) for request in (enrol, delete, enrol)] == [
            (True,),
            (1,),
            (True,),
        ]
        assert engine.run(Describe()).templates == 0
        engine.run(Enrol(enrol.records))
        assert engine.run(delete) == (1,)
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
        gallery.enroll(subject, quick_template(n), measurements={"height": height})
    gallery.enroll("e", quick_template(9), measurements={"weight": 70})
    gallery.delete("c")
    with closing(Database(location)) as database:
        model = current_state(database).measures.model
    assert np.array_equal(model.population.counts, [2, 1])
    assert np.array_equal(model.population.mean, [175, 70])
    assert np.array_equal(model.repeats.counts, [1, 0]) and model.repeats.mean[0] == 3


def test_a_copy_there_and_back_keeps_every_row_and_takes_a_new_epoch(tmp_path, new_database):
    places = [tmp_path / "first", new_database(), tmp_path / "last"]
    with irisgrid.open(places[0]) as gallery:
        samples = (
            irisgrid.Sample(quick_template(n % 9), f"p{n}", None, {"a": n}) for n in range(600)
        )
        list(gallery.enroll_many(samples))
        gallery.delete("p7")
        gallery.identify(quick_template(0))
    assert [copy_gallery(*pair) for pair in itertools.pairwise(places)] == [599, 599]
    dumps, epochs = [], set()
    for place in (places[0], places[2]):
        with closing(sqlite3.connect(place / "gallery.sqlite")) as file:
            epochs.add(epoch := file.execute("SELECT epoch FROM gallery").fetchone()[0])
            dumps.append(sorted(line.replace(epoch, "") for line in file.iterdump()))
    assert dumps[0] == dumps[1] and len(epochs) == 2
    for place in places[1:]:
        with pytest.raises(irisgrid.GalleryError, match="already"):
            copy_gallery(places[0], place)


def test_a_copy_that_is_interrupted_leaves_no_gallery(tmp_path, location):
    with irisgrid.open(tmp_path / "source") as gallery:
        gallery.enroll("a", quick_template(0))
    with pytest.raises(ZeroDivisionError):
        copy_gallery(tmp_path / "source", location, lambda *_: 1 / 0)
    assert not irisgrid.open(location).exists()


def test_the_audit_record_says_who_did_what(gallery, location):
    gallery.on_behalf_of("clerk").enroll("a", quick_template(0))
    gallery.on_behalf_of("guard").identify(quick_template(0, 1))
    gallery.on_behalf_of("guard").identify(quick_template(1))
    for _ in range(2):
        gallery.on_behalf_of("chief", "one request").delete("a")
    assert [(e.caller, e.action, e.subjects) for e in read_audit(location)] == [
        ("clerk", "enrol", ["a"]),
        ("guard", "identify", ["a"]),
        ("guard", "identify", []),
        ("chief", "delete", ["a"]),
    ]


def test_a_database_out_of_reach_is_an_error_without_its_password(tmp_path):
    with pytest.raises(irisgrid.GalleryError) as raised:
        irisgrid.open(f"postgresql://me:hunter2@/iris?host={tmp_path}").status()
    assert "me:***@" in str(raised.value) and "hunter2" not in str(raised.value)
