"""Galleries that release 0.2.0 wrote: see the scripts in `tests/fixtures/format_2`."""

import hashlib
import json
from contextlib import closing
from dataclasses import asdict

import pytest

import irisgrid
from cluster.model.names import canonical
from cluster.registry.packets import ListUnchecked
from cluster.store import Store, digest_of
from tests.cluster.store.old_galleries import killed_while_migrating, lay_out_old, new_places
from tests.cluster.store.support import (
    FIXTURES,
    KEY_FILE,
    files_of,
    run,
    succeed,
    tables_of,
    unpack,
    zero_page,
)
from tests.support import quick_template, run_sql, subjects, template

FACTS = json.loads((FIXTURES / "format_2/facts.json").read_text())
TEMPLATES = 10


@pytest.fixture(params=["plain", "encrypted"])
def fixture(request, monkeypatch):
    if request.param == "encrypted":
        monkeypatch.setenv(KEY_FILE, str(FIXTURES / "format_2/key"))
    return f"format_2/{request.param}"


@pytest.fixture
def old(fixture, location, tmp_path):
    return lay_out_old(fixture, location, tmp_path)


@pytest.fixture
def upgraded(old):
    with irisgrid.open(old) as gallery:
        yield gallery


@pytest.fixture
def tangled(location, tmp_path):
    with irisgrid.open(lay_out_old("format_2/tangled", location, tmp_path)) as gallery:
        yield gallery


def as_before(items, facts):
    """As JSON, with only the fields that the earlier release had."""
    return [{key: json.loads(json.dumps(asdict(one)))[key] for key in facts[0]} for one in items]


def assert_whole(location):
    with irisgrid.open(location) as gallery:
        assert as_before(gallery.events(), FACTS["audit"]) == FACTS["audit"]
        checkup, status = gallery.check(), gallery.status()
        assert (checkup.intact, checkup.damage) == (TEMPLATES, ())
        assert (status.format, status.subjects, status.measures) == (3, 6, ("year",))
        assert {one.subject for one in gallery.list()} == set(map(canonical, FACTS["captures"]))
        for name, captures in FACTS["captures"].items():
            assert as_before(gallery.show(name).captures, captures) == captures
            held = (one.template.pixels for one in gallery.templates(name))
            assert [hashlib.sha256(pixels).hexdigest() for pixels in held] == FACTS["strips"][name]
        cases = json.loads(json.dumps(FACTS["cases"]).replace("\\u00a0", " "))
        assert as_before([*gallery.cases(), *gallery.cases(settled=True)], cases) == cases
        assert gallery.show("three eyes").other_names == ("merged",)
        assert gallery.show("second").other_names == ("first",)
        (listed,) = gallery.connection.run(ListUnchecked())
        assert (listed.reference, listed.problem, listed.decision, listed.note) == (
            *("reference", "no_iris", "passed", "seen in person"),
        )
    with closing(Store(location)) as store, store.snapshot() as moment:
        assert moment.holder_of(digest_of(FACTS["token"])) == ("kiosk", ["search"])
        marks = moment.books.erased.of(["deleted", "forgotten", "back"])
        states = {name: mark.state for name, mark in marks.items()}
        assert states == {"deleted": "erased", "forgotten": "forgotten"}
    assert not [name for name in tables_of(location) if name.startswith("old_")]


def test_it_opens_whole(old, fixture):
    assert_whole(old)
    with irisgrid.open(old) as gallery:
        assert gallery.status().encrypted == fixture.endswith("encrypted")


@pytest.mark.slow
@pytest.mark.parametrize("kind, stride", [("sqlite", 7), ("postgresql", 17)])
def test_it_survives_kill_9_at_any_point(tmp_path, request, fixture, kind, stride):
    places = (lay_out_old(fixture, place, tmp_path) for place in new_places(kind, request))
    for place in killed_while_migrating(places, stride, records_a_step=6):
        assert_whole(place)


def test_a_third_eye_is_kept_for_a_reviewer_and_authenticates_no_one(upgraded):
    (doubtful,) = upgraded.check().to_review
    assert (doubtful.subject, doubtful.capture, doubtful.standing) == ("three eyes", 4, "stray")
    third = template(3, 1)
    assert upgraded.authenticate("three eyes", third).status != "match"
    assert upgraded.authenticate("three eyes", template(2, 2)).status == "match"
    with pytest.raises(irisgrid.InvalidRequest):
        upgraded.move_capture("three eyes", 4, "its owner")
    upgraded.move_capture("three eyes", 4, "its owner", force=True)
    assert upgraded.authenticate("its owner", third).status == "match"
    assert len(upgraded.templates("three eyes")) == 3 and not upgraded.check().to_review


def test_an_applicant_who_waited_is_enrolled_with_what_they_gave(upgraded):
    assert upgraded.resolve(3, distinct=True).next_case is None
    (capture,) = upgraded.show("waiting").captures
    assert (capture.eye, capture.source) == ("left", "waiting/left.png")
    assert capture.measurements == {"year": 1980}
    assert upgraded.authenticate("waiting", template(4, 3)).status == "match"


def test_earlier_decisions_hold(upgraded):
    assert [pair.subjects for pair in upgraded.dedupe()] in (
        [("second", "third")],
        [("third", "second")],
    )
    assert [case.case for case in upgraded.cases()] == [3, 5]
    claimed = upgraded.authenticate("merged", template(1, 2))
    assert (claimed.subject, claimed.status) == ("three eyes", "match")
    with pytest.raises(irisgrid.InvalidRequest, match="earlier release"):
        upgraded.reopen(1)
    assert upgraded.reopen(2).case == 8


def test_the_erased_stay_erased_but_for_the_one_who_came_back(upgraded):
    for name in ("deleted", "forgotten"):
        assert "erased" in upgraded.register(name, quick_template(1)).reason
    assert [e.subjects for e in upgraded.events()][-2:] == [["deleted"], ["(erased)"]]
    assert upgraded.register("back", template(8, 2)).status == "already_enrolled"


def test_a_write_from_before_the_migration_is_not_redone(upgraded):
    again = upgraded.on_behalf_of("chief", "an erasure").delete("deleted", "back")
    assert again == {"deleted": 1, "back": 1} and len(upgraded.templates("back")) == 1
    upgraded.delete("back")
    assert upgraded.on_behalf_of("clerk", "a return").enroll("back", template(8, 1))
    assert upgraded.templates("back") == ()


def test_with_a_key_no_source_or_note_is_left_readable(location, tmp_path, monkeypatch):
    def readable():
        files = files_of(location, with_server_log=False)
        texts = (b"twin/left.png", b"waiting/left.png", b"a sister", b"seen in person")
        return [text in files for text in texts]

    monkeypatch.setenv(KEY_FILE, str(FIXTURES / "format_2/key"))
    lay_out_old("format_2/encrypted", location, tmp_path)
    assert all(readable())
    succeed("status", location)
    assert not any(readable())


def test_every_name_of_a_chain_of_merges_leads_to_the_survivor(tangled):
    assert set(tangled.show("a3").other_names) == {"a1", "a2"}
    for name, identity, survivor in (("a1", 1, "a3"), ("a2", 1, "a3"), ("b2", 2, "b3")):
        found = tangled.authenticate(name, quick_template(identity, 7))
        assert (found.subject, found.status) == (survivor, "match")
    # Whom case 2 kept cannot be told from what that release stored.
    assert [tangled.case(n).merged_into for n in (1, 2, 4, 5)] == ["a3", None, "b2", "b3"]


def test_a_merged_name_that_someone_took_again_is_theirs_alone(tangled):
    assert tangled.forget("b3")[0].other_names == ("b2",)
    assert tangled.authenticate("b1", quick_template(3, 7)).status == "match"
    assert list(tangled.events())[-1].subjects == ["b1"]


def test_an_applicant_stays_distinct_from_whom_an_earlier_case_has_cleared(tangled):
    assert tangled.case(6).next_case == 7 and tangled.case(7).subjects == ("c applicant", "c2")
    assert tangled.resolve(7, distinct=True).next_case is None
    assert [case.case for case in tangled.show("c applicant").cases] == [6, 7]
    assert [case.case for case in tangled.cases()] == [8, 10]


def test_a_name_that_was_refused_and_waits_again_stands_for_the_one_who_waits(tangled):
    assert tangled.delete("d applicant") == {"d applicant": 1}
    assert tangled.case(10).outcome == "erased"


def test_those_erased_in_cases_stay_erased_and_can_still_be_forgotten(tangled):
    for name in ("e1", "e2", "e applicant", "f1", "f2", "f applicant", "g1", "g2"):
        assert "erased" in tangled.register(name, quick_template(20)).reason
    assert tangled.case(11).subjects == ("e1", "e2")
    tangled.forget("e2")
    assert {tangled.case(n).subjects for n in (11, 13, 15)} == {("(erased)", "(erased)")}
    named = {name for event in tangled.events() for name in event.subjects}
    assert not named & {"e1", "e2", "f1", "f2", "g1", "g2"} and not tangled.check().damage


@pytest.mark.parametrize(
    "damage, lost",
    [
        ("UPDATE captures SET eye = 'right' WHERE source = 'twin/left.png'", 1),
        ("DELETE FROM captures WHERE source = 'twin/left.png'", 1),
        ("DELETE FROM strips WHERE number = 2", 1),
        ("UPDATE people SET name = 'another' WHERE name = 'second'", 2),
    ],
)
def test_a_damaged_record_is_not_passed_off_as_sound(old, damage, lost):
    run_sql(old, damage)
    with irisgrid.open(old) as gallery:
        with pytest.raises(irisgrid.DamagedGallery):
            gallery.identify(template(8, 2))
        assert gallery.check(repair=True).damage
        checkup = gallery.check()
        assert (checkup.intact, checkup.damage) == (TEMPLATES - lost, ())
        assert subjects(gallery.identify(template(8, 2))) == ["back"]


@pytest.mark.parametrize(
    "damage", ["UPDATE cases SET is_settled = 1 WHERE number = 3", "DELETE FROM waiting_captures"]
)
def test_a_damaged_case_is_left_out_and_named(old, damage, caplog):
    run_sql(old, damage)
    with irisgrid.open(old) as gallery:
        assert [case.case for case in gallery.cases()] == [5] and not gallery.check().damage
        assert any("Left out case 3" in event.text for event in gallery.events())
        assert gallery.register("waiting", template(4, 2)).case == 8
    assert "case 3 is damaged" in caplog.text


def test_where_a_page_of_cases_is_lost_a_copy_saves_the_rest(tmp_path):
    zero_page(place := unpack("format_2/plain", tmp_path / "old"), b"a sister")
    succeed("copy", place, tmp_path / "saved", "--skip-damaged")
    with irisgrid.open(tmp_path / "saved") as gallery:
        assert (gallery.check().intact, gallery.check().damage) == (TEMPLATES, ())
        assert any("Left out case 2" in event.text for event in gallery.events())


@pytest.mark.parametrize("text", [b"seen in person", b"noteunchecked"])
def test_a_gallery_too_damaged_to_upgrade_is_left_to_its_own_release(tmp_path, text):
    zero_page(unpack("format_2/plain", tmp_path), text)
    assert "too damaged to upgrade" in run("status", tmp_path).stderr
    assert run_sql(tmp_path, "SELECT format FROM gallery") == [(2,)]
