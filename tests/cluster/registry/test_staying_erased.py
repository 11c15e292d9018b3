"""Erased stays erased, under each of a person's names, by every route."""

import secrets

import pytest
from click.testing import CliRunner

import irisgrid
from irisgrid.cli import main
from tests.support import audit_of, eyes_of, register


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


def test_a_forgotten_name_is_never_written_again(tmp_path):
    with irisgrid.open(tmp_path / "a") as gallery, irisgrid.open(tmp_path / "b") as other:
        for either in (gallery, other):
            register(either, "Quixote", 1)
        gallery.forget("Quixote")
        assert register(gallery, "Quixote", 1).status == "rejected"
        assert gallery.authenticate("Quixote ", eyes_of(1)[0]).status == "unknown_subject"
        assert next(other.copy_to(gallery)).status == "error"
        gallery.templates("Quixote"), gallery.delete("Quixote")
        assert len(audit_of(tmp_path / "a")) >= 7
    assert b"Quixote" not in on_disk(tmp_path / "a")


@pytest.mark.parametrize("deleted_before", [False, True])
def test_all_of_a_persons_names_are_erased_together(tmp_path, deleted_before):
    with irisgrid.open(tmp_path) as gallery:
        for visit, name in enumerate(("Xavier", "Yolanda")):
            sample = irisgrid.Sample(eyes_of(1, visit)[0], name, name=f"{name}/1.png")
            list(gallery.enroll_many([sample]))
        gallery.dedupe()
        gallery.resolve(1, merge_into="Yolanda")
    refused = run("delete", tmp_path, "Xavier", "--forget")
    assert refused.exit_code == 1 and "merged into 'Yolanda'" in refused.stderr
    if deleted_before:
        run("delete", tmp_path, "Yolanda")
    done = run("delete", tmp_path, "Xavier" if deleted_before else "Yolanda", "--forget")
    assert done.exit_code == 0 and "other names are erased too" in done.stdout
    with irisgrid.open(tmp_path) as gallery:
        assert [register(gallery, n, 1).status for n in ("Xavier", "Yolanda")] == ["rejected"] * 2
    assert b"Xavier" not in on_disk(tmp_path) and b"Yolanda" not in on_disk(tmp_path)


def test_enrolling_the_old_folder_does_not_bring_the_erased_back(gallery):
    samples = [irisgrid.Sample(eyes_of(n)[0], f"p{n}") for n in range(2)]
    list(gallery.enroll_many(samples))
    gallery.delete("p0")
    results = list(gallery.enroll_many(samples))
    assert [one.status for one in results] == ["rejected", "already_enrolled"]
    assert "--allow-erased" in results[0].reason
    assert next(gallery.enroll_many(samples, allow_erased=True)).status == "enrolled"


def test_an_erasure_says_what_else_went_and_who_may_still_be_that_person(tmp_path):
    with irisgrid.open(tmp_path) as gallery:
        register(gallery, "ada", 1)
        register(gallery, "applicant", 1, visit=1)
        gallery.enroll("lookalike", eyes_of(1, 2)[0])
        gallery.dedupe()
    printed = run("delete", tmp_path, "ada").stdout
    assert "are erased too: applicant" in printed and "the same person: lookalike" in printed


def test_an_encrypted_gallerys_subjects_are_not_appended_to_a_plain_one(tmp_path, monkeypatch):
    with irisgrid.open(plain := tmp_path / "plain") as gallery:
        register(gallery, "bob", 2)
    (tmp_path / "key").write_text(secrets.token_hex(32))
    monkeypatch.setenv("IRISGRID_GALLERY_KEY_FILE", str(tmp_path / "key"))
    with irisgrid.open(encrypted := tmp_path / "encrypted") as gallery:
        register(gallery, "ada", 1)
    refused = run("copy", encrypted, plain, "--append")
    assert refused.exit_code and "--decrypt" in refused.stderr
    assert eyes_of(1)[0].pixels[9000:9040] not in on_disk(plain)
    assert run("copy", encrypted, plain, "--append", "--decrypt").stdout == "1 copied\n"
    for place, is_encrypted in ((plain, "false"), (encrypted, "true")):
        assert f'"encrypted": {is_encrypted}' in run("status", place, "--json").stdout
