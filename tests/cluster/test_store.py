import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

import irisgrid
from cluster.local import open_local
from cluster.requests import Delete, Describe, Enrol, Record
from cluster.store.database import Database
from cluster.store.reads import current_state, of_subject
from tests.support import quick_template
from workers.sketch import make_sketch


def test_a_store_from_a_newer_version_is_refused_and_left_alone(tmp_path):
    open_local(tmp_path, create=True).close()
    with closing(sqlite3.connect(tmp_path / "gallery.sqlite")) as file, file:
        file.execute("UPDATE gallery SET format = format + 1")
    before = (tmp_path / "gallery.sqlite").read_bytes()
    with pytest.raises(irisgrid.GalleryError, match=r"newer irisgrid.*Upgrade"):
        irisgrid.open(tmp_path).enroll("a", quick_template(0))
    assert (tmp_path / "gallery.sqlite").read_bytes() == before


def test_a_damaged_store_gives_a_clear_error(tmp_path):
    (tmp_path / "gallery.sqlite").write_bytes(b"something else" * 100)
    with pytest.raises(irisgrid.GalleryError, match="not a database"):
        irisgrid.open(tmp_path).status()


def test_strips_are_kept_losslessly_in_files_of_the_owner_alone(gallery, tmp_path):
    gallery.enroll("a", quick_template(0), eye="left")
    with closing(Database(tmp_path / "gallery")) as database:
        (stored,) = of_subject(database, "a", 1)
    assert stored.eye == "left" and stored.strip.tobytes() == quick_template(0).pixels
    modes = {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {0o700, 0o600}


def test_a_write_delivered_again_changes_nothing(tmp_path):
    enrol, delete = Enrol((Record("a", quick_template(0)),)), Delete(("a",))
    with closing(open_local(tmp_path, create=True)) as engine:
        assert [engine.run(request) for request in (enrol, delete, enrol)] == [
            (True,),
            (1,),
            (True,),
        ]
        assert engine.run(Describe()).templates == 0
        engine.run(Enrol(enrol.records))
        assert engine.run(delete) == (1,)
        assert engine.run(Describe()).templates == 1


def test_deletion_leaves_no_trace_in_the_files(gallery, tmp_path):
    for n, name in enumerate(("to-be-forgotten", "to-be-remembered")):
        gallery.enroll(name, quick_template(n))
    gallery.delete("to-be-forgotten")
    files = b"".join(path.read_bytes() for path in (tmp_path / "gallery").iterdir())
    for n, name in enumerate((b"to-be-forgotten", b"to-be-remembered")):
        template = quick_template(n)
        traces = (name, template.pixels[9000:9040], make_sketch(template.strip), template.digest)
        assert [trace in files for trace in traces] == [bool(n)] * 4


def test_writers_that_start_together_share_one_gallery_and_double_nothing(tmp_path):
    def enrol(_):
        with irisgrid.open(tmp_path) as gallery:
            return sum(gallery.enroll(f"p{n // 2}", quick_template(n)) for n in range(20))

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(enrol, range(4))) == 20
    with irisgrid.open(tmp_path) as gallery:
        assert (gallery.status().subjects, gallery.status().templates) == (10, 20)


def test_the_noise_model_follows_enrolments_and_deletions(gallery, tmp_path):
    rows = [("a", 170), ("a", 170), ("a", 173), ("b", 180), ("c", 150), ("c", 190), ("d", None)]
    for n, (subject, height) in enumerate(rows):
        gallery.enroll(subject, quick_template(n), measurements={"height": height})
    gallery.enroll("e", quick_template(9), measurements={"weight": 70})
    gallery.delete("c")
    with closing(Database(tmp_path / "gallery")) as database:
        model = current_state(database).measures.model
    assert np.array_equal(model.population.counts, [2, 1])
    assert np.array_equal(model.population.mean, [175, 70])
    assert np.array_equal(model.repeats.counts, [1, 0]) and model.repeats.mean[0] == 3
