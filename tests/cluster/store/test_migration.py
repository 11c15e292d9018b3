"""A gallery that release 0.1.0 wrote: see `tests/fixtures/format_1/make.py`."""

import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import irisgrid
from cluster.model.names import canonical
from cluster.store import Store
from cluster.store.tokens import RIGHTS, digest_of
from tests.cluster.store.old_galleries import killed_while_migrating, lay_out_old, new_places
from tests.cluster.store.support import FIXTURES, run, unpack
from tests.support import audit_of, run_sql, subjects

FIXTURE = FIXTURES / "format_1"
FACTS = json.loads((FIXTURE / "facts.json").read_text())
PROBES = [irisgrid.Template(s.tobytes(), bytes(16)) for s in np.load(FIXTURE / "probes.npy")]
RESPELT = {
    "Jose\N{COMBINING ACUTE ACCENT}": "Jos\N{LATIN SMALL LETTER E WITH ACUTE}",
    " ann": "ann",
}


def lay_out(location, tmp_path):
    return lay_out_old("format_1/gallery", location, tmp_path)


@pytest.fixture
def old(location, tmp_path):
    return lay_out(location, tmp_path)


def strips_of_the_fixture():
    with tempfile.TemporaryDirectory() as folder:
        unpack("format_1/gallery", Path(folder))
        return sorted(pixels for (pixels,) in run_sql(folder, "SELECT pixels FROM strips"))


def assert_whole(location, migrations=1):
    audit = [asdict(entry) for entry in audit_of(location)]
    old = [{key: entry[key] for key in FACTS["audit"][0]} for entry in audit]
    assert old[: len(FACTS["audit"])] == FACTS["audit"]
    assert [(e["action"], e["subjects"]) for e in audit[len(FACTS["audit"]) :]] == [
        ("same_name", ["bob", "bob "])
    ] * migrations
    with irisgrid.open(location) as gallery:
        assert gallery.check() == irisgrid.Checkup(6, (), False)
        status = gallery.status()
        assert (status.format, status.subjects, status.templates) == (3, 5, 6)
        assert (status.measures, status.noise) == (("year", "height"), (1, 2))
        for subject, held in FACTS["held"].items():
            assert [[h.eye, h.template.digest.hex()] for h in gallery.templates(subject)] == held
        for probe, answer in zip(PROBES, FACTS["answers"], strict=True):
            found = gallery.identify(probe, all=True)
            expected = [
                c | {"subject": RESPELT.get(c["subject"], c["subject"])}
                for c in answer["candidates"]
            ]
            assert found.status == answer["status"]
            assert [(match.subject, match.eye) for match in found.candidates] == [
                (c["subject"], c["eye"]) for c in expected
            ]
            # Today's oracle is not that release's, but its strips are the same to the byte.
            for match, old in zip(found.candidates, expected, strict=True):
                assert match.score >= old["score"]
                assert match.rotation_deg == pytest.approx(old["rotation_deg"], abs=1)
        held = (one for listed in gallery.list() for one in gallery.templates(listed.subject))
        assert sorted(one.template.pixels for one in held) == strips_of_the_fixture()
    with closing(Store(location)) as store:
        assert store.holder_of(digest_of(FACTS["token"])) == ("kiosk", ["search"])
        people = store.people_named(["007", "bob ", "bob"])
        measured = [[c.measurements for c in people[name].captures] for name in people]
        np.testing.assert_equal(
            measured, [[(1970, np.nan), (1971, np.nan)], [(1950, 181.5)], [(np.nan, 165)]]
        )
        years = store.state().measures.model.population.covariance[0, 0]
        assert years == pytest.approx(np.var([1970, 1950, 2001]))


def test_it_opens_whole_with_the_same_answers_and_says_what_it_does(old, caplog):
    assert_whole(old)
    assert "6 of 6 templates" in caplog.text and "'bob' and 'bob '" in caplog.text


def test_a_write_from_before_the_migration_is_not_redone(old):
    with irisgrid.open(old) as gallery:
        gallery.enroll("gone", PROBES[5], allow_erased=True)
        assert gallery.on_behalf_of("chief", "an erasure").delete("gone") == {"gone": 1}
        assert subjects(gallery.identify(PROBES[5])) == ["gone"]


def test_the_erased_stay_erased_and_a_token_with_every_right_keeps_every_right(old):
    rights = json.dumps(["search", "enroll", "review", "admin"])
    run_sql(old, f"INSERT INTO tokens VALUES ('chief', 'digest', '{rights}')")
    with irisgrid.open(old) as gallery, closing(Store(old)) as store:
        assert "erased" in gallery.register("gone", PROBES[5]).reason
        with store.snapshot() as moment:
            holders = list(moment.tokens.holders().values())
        assert holders == [("chief", list(RIGHTS)), ("kiosk", ["search"])]


def test_subjects_whose_names_look_the_same_are_erased_each_by_its_own(old):
    with irisgrid.open(old) as gallery:
        assert gallery.delete("bob ", "José") == {"bob ": 1, "José": 1}
        assert [subjects(gallery.identify(PROBES[n])) for n in (2, 3, 4)] == [[], [], ["bob"]]


def test_programs_that_open_it_together_migrate_it_once(old, monkeypatch):
    monkeypatch.setattr("cluster.store.upgrade.migration.AT_ONCE", 1)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: Store(old).close(), range(4)))
    assert_whole(old)


@pytest.mark.slow
@pytest.mark.parametrize("kind, stride", [("sqlite", 3), ("postgresql", 7)])
def test_it_survives_kill_9_at_any_point(tmp_path, request, kind, stride):
    places = (lay_out(place, tmp_path) for place in new_places(kind, request))
    for place in killed_while_migrating(places, stride):
        assert_whole(place)


def test_it_opens_whole_if_the_next_release_was_killed_while_migrating_it(tmp_path):
    unpack("format_2/interrupted", source := tmp_path / "fixture")
    assert "interrupted" in run("copy", source, tmp_path / "copy").stderr
    assert_whole(source, migrations=2)


@pytest.mark.parametrize(
    "damage",
    ["UPDATE records SET subject = '008' WHERE number = 2", "DELETE FROM records WHERE number = 2"],
)
def test_damage_from_before_the_migration_is_not_passed_off_as_sound(old, damage):
    run_sql(old, damage)
    with irisgrid.open(old) as gallery:
        with pytest.raises(irisgrid.DamagedGallery):
            gallery.identify(PROBES[1])
        assert [one.record for one in gallery.check(repair=True).damage] == [2]
        assert subjects(gallery.identify(PROBES[0])) == ["007"]


def test_the_old_audit_entries_are_found_by_subject(old):
    names = {canonical(name) for entry in FACTS["audit"] for name in entry["subjects"]}
    assert len(names) > 3
    with irisgrid.open(old) as gallery:
        everything = list(gallery.audit())
        for name in names:
            own = [entry for entry in everything if name in map(canonical, entry.subjects)]
            assert list(gallery.audit(subject=name)) == own


def test_a_damaged_audit_entry_does_not_stop_the_migration(tmp_path):
    unpack("format_1/gallery", tmp_path)
    run_sql(tmp_path, "INSERT INTO audit VALUES (1, 'a', 'enrol', 'r', CAST(x'5bff' AS TEXT))")
    with irisgrid.open(tmp_path) as gallery:
        assert gallery.status().templates == 6 and list(gallery.audit(subject="007"))
