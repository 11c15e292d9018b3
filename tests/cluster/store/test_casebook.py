"""Cases are verified, repaired and copied like the rest of a gallery."""

import pytest

import irisgrid
from cluster.store import Store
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
    Store.copy(location, tmp_path / "copy")
    with irisgrid.open(location) as gallery, irisgrid.open(tmp_path / "copy") as copy:
        assert list(copy.cases()) == list(gallery.cases())
        assert register(copy, "gone", 3).status == "rejected"
        copy.resolve(2, distinct=True)
        assert len(copy.templates("alias2")) == 2


DAMAGE = {
    "a case": "UPDATE cases SET details = replace(details, 'p1', 'p2') WHERE number = 1",
    "no case": "DELETE FROM cases WHERE number = 1",
    "a name": "UPDATE case_names SET name = 'p3' WHERE name = 'p1'",
    "a capture": "UPDATE waiting_captures SET eye = NULL WHERE case_number = 1",
    "no capture": "DELETE FROM waiting_captures WHERE case_number = 1 AND number = 2",
}


@pytest.mark.parametrize("what", DAMAGE)
def test_check_finds_a_damaged_case_and_removes_it(location, tmp_path, what):
    fill(location)
    run_sql(location, DAMAGE[what])
    with irisgrid.open(location) as gallery:
        if what != "a name":
            with pytest.raises(irisgrid.DamagedGallery, match="case 1"):
                register(gallery, "alias1", 1, visit=1)
        (damage,) = gallery.check().damage
        assert "case 1" in damage.problem
        with pytest.raises(irisgrid.DamagedGallery):
            Store.copy(location, tmp_path / "copy")
        Store.copy(location, tmp_path / "copy", skip_damaged=True)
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
