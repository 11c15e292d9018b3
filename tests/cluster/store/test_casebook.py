"""Cases are verified, repaired and copied like the rest of a gallery."""

import pytest

import irisgrid
from tests.cluster.store.support import run, succeed, tables_of
from tests.support import register, run_sql


def fill(location):
    with irisgrid.open(location) as gallery:
        for person in (1, 2):
            register(gallery, f"p{person}", person)
            register(gallery, f"alias{person}", person, visit=1)
        register(gallery, "gone", 3)
        gallery.delete("gone")


def test_a_copy_keeps_the_cases_and_who_was_erased(location, tmp_path):
    fill(location)
    succeed("copy", location, tmp_path / "copy")
    with irisgrid.open(location) as gallery, irisgrid.open(tmp_path / "copy") as copy:
        assert list(copy.cases()) == list(gallery.cases())
        assert register(copy, "gone", 3).status == "rejected"
        copy.resolve(2, distinct=True)
        assert len(copy.templates("alias2")) == 2


DAMAGE = {
    "a case": "UPDATE cases SET body = (SELECT body FROM cases WHERE number = 2) WHERE number = 1",
    "no case": "DELETE FROM cases WHERE number = 1",
    "a party": "UPDATE case_parties SET person = 99 WHERE person = 1",
    "a capture": "UPDATE waiting_captures SET number = 3 WHERE case_number = 1 AND number = 2",
    "no capture": "DELETE FROM waiting_captures WHERE case_number = 1 AND number = 2",
}


@pytest.mark.parametrize("what", DAMAGE)
def test_check_finds_a_damaged_case_and_removes_it(location, tmp_path, what):
    fill(location)
    run_sql(location, DAMAGE[what])
    with irisgrid.open(location) as gallery:
        if what != "a party":
            with pytest.raises(irisgrid.DamagedGallery, match="case 1"):
                register(gallery, "alias1", 1, visit=1)
        (damage,) = gallery.check().damage
        assert "case 1" in damage.problem
        assert "is damaged" in run("copy", location, tmp_path / "copy").stderr
        succeed("copy", location, tmp_path / "copy", "--skip-damaged")
        assert gallery.check(repair=True).repaired
        with irisgrid.open(tmp_path / "copy") as copy:
            for mended in (gallery, copy):
                assert not mended.check().damage and [c.case for c in mended.cases()] == [2]
                assert register(mended, "alias1", 1, visit=1).case == 3


def test_check_finds_a_damaged_mark_of_erasure(location):
    fill(location)
    run_sql(location, "UPDATE erased_names SET digest = 7")
    with irisgrid.open(location) as gallery:
        assert "erased subject" in gallery.check(repair=True).damage[0].problem
        assert not gallery.check().damage
        assert register(gallery, "gone", 3).status == "rejected"


def test_check_finds_a_removed_mark_of_erasure_and_puts_it_back(location):
    fill(location)
    run_sql(location, "DELETE FROM erased_names")
    with irisgrid.open(location) as gallery:
        assert ["erased_names" in one.problem for one in gallery.check().damage] == [True]
        assert gallery.check(repair=True).repaired and not gallery.check().damage
        assert register(gallery, "gone", 3).status == "rejected"


def test_a_repair_does_not_mark_someone_who_was_allowed_back(location):
    with irisgrid.open(location) as gallery:
        register(gallery, "back", 1)
        gallery.forget("back")
        register(gallery, "back", 1, allow_erased=True)
        run_sql(location, "DELETE FROM erased_names")
        assert gallery.check(repair=True).repaired
        gallery.show("back")
        assert list(gallery.events())[-1].subjects == ["back"]


def test_check_finds_a_case_that_was_removed_with_all_its_rows(location):
    fill(location)
    run_sql(location, "DELETE FROM cases WHERE number = 2")
    for table in tables_of(location) & {"case_names", "case_parties", "waiting_captures"}:
        run_sql(location, f"DELETE FROM {table} WHERE case_number = 2")
    with irisgrid.open(location) as gallery:
        assert ["table cases" in one.problem for one in gallery.check().damage] == [True]
        assert gallery.check(repair=True).repaired and not gallery.check().damage
        assert register(gallery, "alias2", 2, visit=1).case == 3
