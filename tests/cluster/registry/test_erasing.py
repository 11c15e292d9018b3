from dataclasses import replace

import pytest

import irisgrid
from cluster.model.names import digest_of_name
from cluster.store import schema
from irisgrid.gallery.transfers import copy_gallery
from tests.support import audit_of, eyes_of, quick_template, register, run_sql


def everything(location):
    if not isinstance(location, str):
        return b"".join(path.read_bytes() for path in location.iterdir()).decode("latin-1")
    return "".join(
        str(run_sql(location, f"SELECT * FROM {name}")) for name in schema.metadata.tables
    )


def test_erasing_a_subject_erases_the_captures_that_wait_in_their_cases(gallery, location):
    register(gallery, "ada", 1)
    register(gallery, "alias", 1, visit=1)
    assert gallery.delete("ada") == {"ada": 2}
    assert run_sql(location, "SELECT * FROM waiting_captures") == [] and not list(gallery.cases())
    assert gallery.case(1).outcome == "erased"
    assert eyes_of(1, 1)[0].pixels[9000:9040].decode("latin-1") not in everything(location)
    with pytest.raises(irisgrid.AlreadySettled, match="erased"):
        gallery.resolve(1, distinct=True)


def test_an_erased_person_does_not_come_back_under_a_name_from_their_cases(gallery):
    names = ["ada", "merged", "refused", "waiting", "twin"]
    for visit, name in enumerate(names):
        register(gallery, name, 1, visit)
    gallery.resolve(1, merge_into="ada")
    gallery.resolve(2, refuse=True)
    gallery.resolve(4, distinct=True)
    gallery.delete("ada")
    statuses = [register(gallery, name, 1, visit).status for visit, name in enumerate(names)]
    assert statuses == ["rejected"] * 4 + ["already_enrolled"]


def test_a_waiting_applicant_can_be_erased(gallery, location):
    register(gallery, "ada", 1)
    register(gallery, "alias", 1, visit=1)
    with pytest.raises(irisgrid.UnknownSubject, match="waits in case 1"):
        gallery.show("alias")
    assert gallery.delete("alias", "nobody") == {"alias": 2, "nobody": 0}
    assert run_sql(location, "SELECT * FROM waiting_captures") == []
    assert gallery.status().subjects == 1 and register(gallery, "nobody", 2).status == "enrolled"


@pytest.mark.parametrize("deleted_before", [False, True])
def test_a_forgotten_name_is_nowhere_in_the_store(gallery, location, deleted_before):
    register(gallery, "Zoë Quixote", 1)
    register(gallery, "Z. Quixote", 1, visit=1)
    register(gallery, "twin", 1, visit=2)
    gallery.resolve(1, merge_into="Zoë Quixote", note="Ms Quixote again")
    gallery.resolve(2, distinct=True)
    gallery.authenticate("Zoe\N{COMBINING DIAERESIS} Quixote ", eyes_of(1, 3)[0])
    gallery.identify(eyes_of(1, 3)[0], all=True)
    (refused,) = gallery.enroll_many([irisgrid.Sample(quick_template(3), "Zoë Quixote", "left")])
    assert "'Zoë Quixote'" in refused.reason
    own = list(gallery.audit(subject="Zoë Quixote"))
    assert [entry.action for entry in own] == [
        *["register"] * 3, *["resolve"] * 2, "authenticate", "identify", "enrol"
    ]  # fmt: skip
    assert "Quixote" in everything(location)
    if deleted_before:
        gallery.delete("Zoë Quixote")
    (forgotten,) = gallery.forget("Zoë Quixote")
    assert forgotten.deleted == (0 if deleted_before else 4) and forgotten.audit_entries >= len(own)
    assert not list(gallery.audit(subject="Zoë Quixote"))
    assert "Quixote" not in everything(location)
    assert next(gallery.audit(subject="twin")).subjects == ["twin", "(erased)"]
    assert gallery.show("twin").cases[0].subjects == ("twin", "(erased)")
    assert not gallery.check().damage


def test_the_audit_of_one_subject_takes_the_name_literally(gallery, monkeypatch):
    monkeypatch.setattr("cluster.registry.browsing.MAX_PAGE", 2)
    names = ["a%", "A%", "ab", "a_", 'a"\\', "a"]
    for number, name in enumerate(names):
        gallery.enroll(name, quick_template(number))
    for name in names:
        assert [entry.subjects for entry in gallery.audit(subject=name)] == [[name]]


def test_a_subjects_entries_are_found_across_pages_and_in_a_copy(
    gallery, location, tmp_path, monkeypatch
):
    monkeypatch.setattr("cluster.registry.browsing.MAX_PAGE", 2)
    gallery.measure([])
    for n in range(20):
        gallery.on_behalf_of("desk", str(n)).templates("bob" if n % 2 else " ada")
    copy_gallery(location, tmp_path / "a copy")
    with irisgrid.open(tmp_path / "a copy") as copy:
        for either in (gallery, copy):
            assert [int(e.request) for e in either.audit(subject="ada")] == list(range(0, 20, 2))
            assert either.forget("ada")[0].audit_entries == 10
            assert [entry.subjects for entry in either.audit(subject="bob")] == [["bob"]] * 10
    # A request's id is random, and may spell the name.
    assert "ada" not in str([replace(event, request="") for event in audit_of(location)])
    assert (digest_of_name("ada"),) not in run_sql(location, "SELECT digest FROM event_names")
