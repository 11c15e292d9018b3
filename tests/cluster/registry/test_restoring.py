"""However an earlier state takes a gallery's place, erasures and revocations stand."""

import json
import secrets
import shutil
import subprocess
import sys

import pytest

import irisgrid
from cluster.store import Store
from tests.cluster.store.support import (
    FIXTURES,
    KEY_FILE,
    files_of,
    is_postgres,
    run,
    succeed,
    unpack,
    zero_page,
)
from tests.support import ROOT, eyes_of, register, run_sql, subjects, until

PEOPLE = ("kept", "deleted", "forgotten")


@pytest.fixture(autouse=True)
def state_directory(tmp_path, monkeypatch):
    """Where a gallery in PostgreSQL keeps its ledger."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def key(tmp_path, monkeypatch):
    (path := tmp_path / "key").write_text(secrets.token_hex(32))
    monkeypatch.setenv(KEY_FILE, str(path))
    return path


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "backup"


def fill(location):
    with irisgrid.open(location) as gallery:
        for person, name in enumerate(PEOPLE):
            register(gallery, name, person)
    for holder in ("staying", "revoked"):
        succeed("token", location, holder, "--rights", "search")


def withdraw(location):
    with irisgrid.open(location) as gallery:
        gallery.delete("deleted")
        gallery.forget("forgotten")
        register(gallery, "later", 3)
    succeed("token", location, "revoked", "--revoke")


def live_past_a_backup(location, backup, *options):
    fill(location)
    succeed("copy", location, backup, *options)
    withdraw(location)


def names_in(location):
    with irisgrid.open(location) as gallery:
        return [one.subject for one in gallery.list()]


def assert_restored(location):
    assert names_in(location) == ["kept"]
    tokens = succeed("token", location)
    assert "staying" in tokens and "revoked" not in tokens
    with irisgrid.open(location) as gallery:
        found = [subjects(gallery.identify(eyes_of(person, 1)[0])) for person in range(4)]
        assert found == [["kept"], [], [], []]
        for person in (1, 2):
            assert "erased" in register(gallery, PEOPLE[person], person).reason
        assert not any("forgotten" in event.subjects for event in gallery.audit())
        assert not gallery.check().damage
    if not is_postgres(location):
        assert eyes_of(1)[0].pixels[9000:9040] not in files_of(location)


def ledger_of(tmp_path, location):
    folder = tmp_path / "state" if is_postgres(location) else location
    (path,) = folder.rglob("erasures*.jsonl")
    return path


def remove(location):
    if is_postgres(location):
        run_sql(location, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    else:
        (location / "gallery.sqlite").unlink()


def empty(location):
    if is_postgres(location):
        run_sql(location, "TRUNCATE gallery, people, captures, strips, withdrawals")
    else:
        (location / "gallery.sqlite").write_bytes(b"")


def start_afresh(location):
    """As a cluster does that starts without its gallery."""
    remove(location)
    Store(location, create=True).close()


def break_storage(location):
    if is_postgres(location):
        run_sql(location, "UPDATE withdrawals SET checksum = 0")
    else:
        zero_page(location, eyes_of(0)[0].pixels[14000:14040])


#: After these, the gallery's events and counts can still be read.
SURVIVABLE = {
    "nothing": lambda location: None,
    "a record": lambda location: run_sql(location, "UPDATE captures SET eye = NULL"),
    "a table": lambda location: run_sql(location, "DROP TABLE strips"),
    "the storage": break_storage,
}
MISHAPS = SURVIVABLE | {
    "its description": lambda location: run_sql(location, "UPDATE gallery SET people = 99"),
    "removed": remove,
    "emptied": empty,
    "started afresh": start_afresh,
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_restore_brings_no_one_back_whatever_became_of_the_gallery(location, backup, mishap):
    live_past_a_backup(location, backup)
    MISHAPS[mishap](location)
    restored = json.loads(succeed("restore", backup, location, "--json"))
    assert restored == {"templates": 2, "erased_again": 2, "revoked_again": 1}
    assert_restored(location)


def test_a_live_gallery_needs_no_ledger(location, backup, tmp_path):
    live_past_a_backup(location, backup)
    ledger_of(tmp_path, location).unlink()
    succeed("restore", backup, location)
    assert_restored(location)


def test_a_copy_to_where_the_gallery_was_brings_no_one_back(location, backup):
    live_past_a_backup(location, backup)
    remove(location)
    succeed("copy", backup, location)
    assert run_sql(location, "SELECT name FROM people") == [("kept",)]
    assert_restored(location)


def test_a_file_that_is_put_in_place_brings_no_one_back(tmp_path, backup):
    live_past_a_backup(location := tmp_path / "gallery", backup)
    shutil.copy(backup / "gallery.sqlite", location)
    assert_restored(location)


def test_a_restore_can_be_repeated_and_leaves_the_backup_as_it_was(location, backup):
    live_past_a_backup(location, backup)
    before = files_of(backup)
    for mishap in ("nothing", "nothing", "removed", "removed"):
        MISHAPS[mishap](location)
        succeed("restore", backup, location)
        assert_restored(location)
    assert files_of(backup) == before


def test_the_ledger_can_be_taken_to_a_new_place(location, backup, tmp_path):
    live_past_a_backup(old := tmp_path / "old", backup)
    succeed("restore", backup, location, "--erasures", ledger_of(tmp_path, old))
    assert_restored(location)
    remove(location)
    succeed("restore", backup, location)
    assert_restored(location)


def test_another_gallerys_ledger_is_refused(backup, tmp_path):
    live_past_a_backup(tmp_path / "own", backup)
    live_past_a_backup(other := tmp_path / "other", tmp_path / "other backup")
    for wrong in (ledger_of(tmp_path, other), FIXTURES / "format_2/plain.sqlite.xz"):
        refused = run("restore", backup, tmp_path / "new", "--erasures", wrong)
        assert "no record of this gallery's" in refused.stderr
    assert not irisgrid.open(tmp_path / "new").exists()


@pytest.mark.parametrize("mishap", ["nothing", "the storage", "removed"])
@pytest.mark.parametrize("kind", ["plain", "encrypted"])
def test_a_backup_of_the_earlier_release_brings_no_one_back(
    location, backup, monkeypatch, kind, mishap
):
    if kind == "encrypted":
        monkeypatch.setenv(KEY_FILE, str(FIXTURES / "format_2/key"))
    succeed("copy", unpack(f"format_2/{kind}", backup), location)
    with irisgrid.open(location) as gallery:
        gallery.delete("Ana Ruiz")
        gallery.forget("second")
        register(gallery, "later", 0)
    succeed("token", location, "kiosk", "--revoke")
    if mishap != "the storage" or kind == "plain":
        MISHAPS[mishap](location)
    succeed("restore", backup, location)
    assert names_in(location) == ["back", "third", "three eyes", "twin"]
    assert "kiosk" not in succeed("token", location)
    assert run_sql(backup, "SELECT format FROM gallery") == [(2,)]
    with irisgrid.open(location) as gallery:
        assert not list(gallery.cases()) and gallery.case(7).subjects == ("(erased)",) * 2
        assert not gallery.check().damage


def test_a_token_that_the_earlier_release_revoked_stays_so(location, backup):
    succeed("copy", unpack("format_2/plain", backup), location)
    run_sql(location, "DELETE FROM tokens")
    succeed("restore", backup, location)
    assert "kiosk" not in succeed("token", location)


@pytest.mark.parametrize("mishap", ["nothing", "removed"])
@pytest.mark.parametrize("made", ["with its key", "plain", "with another key"])
def test_an_encrypted_gallery_stays_so_whatever_the_backup_is(
    location, backup, tmp_path, key, made, mishap
):
    live_past_a_backup(location, backup, *["--decrypt"] * (made != "with its key"))
    if made == "with another key":
        own, other = key.read_text(), secrets.token_hex(32)
        key.write_text(other)
        succeed("copy", backup, backup := tmp_path / "other")
        key.write_text(own)
        assert "another key" in run("restore", backup, location).stderr
        key.write_text(f"{own}\n{other}")
    MISHAPS[mishap](location)
    succeed("restore", backup, location)
    assert_restored(location)
    assert eyes_of(0)[0].pixels[9000:9040] not in files_of(location, with_server_log=False)


def test_without_the_key_a_plain_backup_is_refused(location, backup, key, monkeypatch):
    live_past_a_backup(location, backup, "--decrypt")
    monkeypatch.delenv(KEY_FILE)
    for mishap in ("nothing", "removed"):
        MISHAPS[mishap](location)
        assert "is encrypted" in run("restore", backup, location).stderr
    assert not irisgrid.open(location).exists()


@pytest.mark.parametrize("is_encrypted", [False, True])
def test_a_plain_gallery_is_encrypted_only_by_an_encrypted_backup(
    location, backup, request, is_encrypted
):
    fill(location)
    request.getfixturevalue("key")
    succeed("copy", location, backup, *["--decrypt"] * (not is_encrypted))
    withdraw(location)
    with irisgrid.open(location) as gallery:
        before = list(gallery.events())
        gallery.restore(backup)
        assert gallery.status().encrypted == is_encrypted
        assert list(gallery.events())[:-1] == before
    assert_restored(location)


def test_the_ledger_needs_and_holds_no_key_that_has_been_retired(location, backup, tmp_path, key):
    live_past_a_backup(location, backup, "--decrypt")
    before = ledger_of(tmp_path, location).read_bytes()
    old_wrapped_key = json.loads(before.split()[0])[1].encode()
    key.write_text(f"{(new := secrets.token_hex(32))}\n{key.read_text()}")
    succeed("rekey", location)
    key.write_text(new)
    assert old_wrapped_key not in ledger_of(tmp_path, location).read_bytes()
    remove(location)
    succeed("restore", backup, location)
    assert_restored(location)


def test_wrong_arguments_change_nothing(location, backup, tmp_path):
    live_past_a_backup(location, backup)
    fill(other := tmp_path / "other")
    for words, reason in (
        ((location, backup), "which comes first"),
        ((location, location), "one and the same"),
        ((tmp_path / "nowhere", location), "there is no gallery"),
        ((other, location), "not of the gallery"),
        ((unpack("format_2/plain", tmp_path / "old"), location), "not of the gallery"),
        ((backup, f"unix://{tmp_path}/no.sock"), "director"),
    ):
        refused = run("restore", *words)
        assert refused.exit_code and reason in refused.stderr
    assert names_in(location) == ["kept", "later"] and names_in(backup) == sorted(PEOPLE)


def test_galleries_of_the_earlier_release_are_not_mixed_up(location, backup, tmp_path):
    succeed("copy", unpack("format_2/plain", backup), location)
    with irisgrid.open(location) as gallery:
        gallery.delete("twin")
    other = unpack("format_2/tangled", tmp_path / "other")
    assert "not of the gallery" in run("restore", other, location).stderr
    assert "which comes first" in run("restore", location, backup).stderr
    assert run_sql(backup, "SELECT format FROM gallery") == [(2,)]


def test_a_later_backup_can_follow_one_that_was_too_early(location, backup, tmp_path):
    live_past_a_backup(location, backup)
    succeed("copy", location, tmp_path / "later")
    for one in (backup, tmp_path / "later"):
        succeed("restore", one, location)
    assert names_in(location) == ["kept", "later"]


@pytest.mark.parametrize("damage", ["a record", "a table", "the storage", "its description"])
def test_a_damaged_backup_leaves_the_gallery_as_it_was(location, backup, damage):
    live_past_a_backup(location, backup)
    MISHAPS[damage](backup)
    assert run("restore", backup, location).exit_code == 1
    assert names_in(location) == ["kept", "later"] and succeed("check", location)


def test_a_damaged_backup_of_the_earlier_release_is_refused_too(location, backup):
    succeed("copy", unpack("format_2/plain", backup), location)
    run_sql(backup, "DELETE FROM strips WHERE number = 2")
    assert "damaged" in run("restore", backup, location).stderr
    assert "10 templates are intact" in succeed("check", location)


def killed_while_restoring(backup, location):
    script = (
        "import os, sys, irisgrid\n"
        "irisgrid.open(sys.argv[2]).restore(sys.argv[1], (), lambda *_: os.kill(os.getpid(), 9))"
    )
    killed = subprocess.run([sys.executable, "-c", script, backup, location], cwd=ROOT)
    assert killed.returncode == -9


@pytest.mark.slow
@pytest.mark.parametrize("mishap", ["nothing", "removed"])
def test_a_restore_that_is_killed_changes_nothing(location, backup, mishap):
    live_past_a_backup(location, backup)
    MISHAPS[mishap](location)
    killed_while_restoring(backup, location)
    if mishap == "removed":
        assert not irisgrid.open(location).exists()
    else:
        assert names_in(location) == ["kept", "later"] and succeed("check", location)
    succeed("restore", backup, location)
    assert_restored(location)


@pytest.mark.slow
def test_a_killed_restore_of_an_old_backup_leaves_no_strips_behind(location, backup, tmp_path):
    killed_while_restoring(unpack("format_2/plain", backup), location)
    (folder,) = (tmp_path / "state").glob("*/*") if is_postgres(location) else [location]
    until(lambda: not list(folder.iterdir()), 10)


def test_a_draft_that_a_power_cut_left_is_removed_at_the_next_use(tmp_path):
    fill(location := tmp_path / "gallery")
    unpack("format_2/plain", location / f".restoring-{'a' * 32}")
    succeed("status", location)
    assert [path.name for path in location.iterdir()] == ["gallery.sqlite"]


@pytest.mark.parametrize("erase", ["delete", "forget"])
@pytest.mark.parametrize("goes, stays", [("renamed", 1), ("ada", 0)])
def test_of_two_who_bore_one_name_only_the_erased_one_stays_away(
    gallery, location, backup, erase, goes, stays
):
    register(gallery, "ada", 0)
    succeed("copy", location, backup)
    gallery.rename("ada", "renamed")
    register(gallery, "ada", 1)
    getattr(gallery, erase)(goes)
    assert gallery.restore(backup).erased_again == stays
    assert names_in(location) == ([] if stays else ["ada"])
    if not stays:
        assert gallery.authenticate("ada", *eyes_of(0, 1)).status == "match"
        assert list(gallery.events())[-1].subjects == ["ada"]


def test_someone_merged_since_is_erased_under_both_names(gallery, location, backup):
    for visit, name in enumerate(("ada", "alias")):
        gallery.enroll(name, eyes_of(0, visit)[0])
    succeed("copy", location, backup)
    gallery.dedupe()
    gallery.resolve(1, merge_into="ada")
    gallery.delete("ada")
    assert gallery.restore(backup).erased_again == 2 and names_in(location) == []


@pytest.mark.parametrize("mishap", ["nothing", "removed"])
def test_someone_who_was_allowed_back_returns_only_with_a_later_backup(
    location, backup, tmp_path, mishap
):
    live_past_a_backup(location, backup)
    with irisgrid.open(location) as gallery:
        register(gallery, "deleted", 1, visit=2, allow_erased=True)
    succeed("copy", location, later := tmp_path / "later")
    for one, back in ((later, True), (backup, False), (later, True)):
        MISHAPS[mishap](location)
        succeed("restore", one, location)
        assert ("deleted" in names_in(location)) == back


@pytest.mark.parametrize("mishap", SURVIVABLE)
def test_events_and_case_numbers_go_on(location, backup, mishap):
    live_past_a_backup(location, backup)
    with irisgrid.open(location) as gallery:
        assert register(gallery, "again", 0, visit=1).case == 1
        before = list(gallery.events())
    MISHAPS[mishap](location)
    with irisgrid.open(location) as gallery:
        gallery.on_behalf_of("chief").restore(backup)
        *earlier, last = gallery.events()
        assert earlier == before
        assert (last.number, last.caller, last.action) == (len(before) + 1, "chief", "restore")
        assert register(gallery, "again", 0, visit=1).case == 2


def test_a_program_that_has_the_gallery_open_goes_on_searching_rightly(gallery, location, backup):
    def found():
        return [subjects(gallery.identify(eyes_of(person, 1)[0])) for person in range(5)]

    live_past_a_backup(location, backup)
    gallery.delete_capture("kept", 1)
    assert found() == [[], [], [], ["later"], []]
    succeed("restore", backup, location)
    register(gallery, "new", 4)
    assert found() == [["kept"], [], [], [], ["new"]]


@pytest.mark.parametrize("torn", [b"", b'\n["half a li', b"\0" * 70_000], ids=len)
@pytest.mark.parametrize("is_first", [False, True])
def test_erasures_are_kept_after_a_torn_line(tmp_path, backup, torn, is_first):
    fill(location := tmp_path / "gallery")
    succeed("copy", location, backup)
    with irisgrid.open(location) as gallery:
        gallery.delete("deleted")
        ledger = ledger_of(tmp_path, location)
        ledger.write_bytes((b"" if is_first else ledger.read_bytes()) + torn)
        gallery.forget("forgotten")
    shutil.copy(backup / "gallery.sqlite", location)
    assert names_in(location) == ["kept"]


def test_an_erasure_stands_where_no_ledger_can_be_kept(new_database, backup, tmp_path, caplog):
    (tmp_path / "state").write_text("not a folder")
    live_past_a_backup(location := new_database(), backup)
    assert "cannot keep a record of erasures" in caplog.text
    succeed("restore", backup, location)
    assert_restored(location)
    (tmp_path / "state").unlink()
    succeed("status", location)
    remove(location)
    succeed("restore", backup, location)
    assert_restored(location)


@pytest.mark.parametrize("which", ["<= 1", ">= 3"])
def test_a_damaged_record_of_an_erasure_is_repaired_and_the_erasure_stands(location, backup, which):
    live_past_a_backup(location, backup)
    run_sql(location, f"UPDATE withdrawals SET checksum = 0 WHERE number {which}")
    assert "the record of erasure" in succeed("check", location, "--repair")
    assert names_in(location) == ["kept", "later"] and succeed("check", location)
    succeed("restore", backup, location)
    assert_restored(location)
