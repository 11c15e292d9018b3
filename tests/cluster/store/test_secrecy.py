"""What a gallery must not show of people, beside their irises."""

import hashlib
import secrets

import pytest

import irisgrid
from cluster.registry.packets import NoteUnchecked
from tests.cluster.store.support import KEY_FILE, files_of, succeed
from tests.support import eyes_of, register, run_sql


@pytest.fixture(autouse=True)
def key(tmp_path, monkeypatch):
    (path := tmp_path / "key").write_text(secrets.token_hex(32))
    monkeypatch.setenv(KEY_FILE, str(path))
    return path


def can_be_guessed(location, name):
    digest = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) >> 1
    ((mark,),) = run_sql(location, "SELECT digest FROM erased_names")
    return mark == digest or digest.to_bytes(8) in files_of(location, with_server_log=False)


def test_a_forgotten_name_cannot_be_guessed_without_the_key(gallery, location):
    register(gallery, "gone", 1)
    gallery.forget("gone")
    assert not can_be_guessed(location, "gone")


def test_a_forgotten_name_is_keyed_again_by_a_copy_that_encrypts(gallery, location, tmp_path):
    register(gallery, "gone", 1)
    gallery.forget("gone")
    succeed("copy", location, plain := tmp_path / "plain", "--decrypt")
    succeed("copy", plain, again := tmp_path / "again")
    assert can_be_guessed(plain, "gone") and not can_be_guessed(again, "gone")
    for place in (location, plain, again):
        with irisgrid.open(place) as copy:
            assert "erased" in register(copy, "gone", 1).reason


def test_sources_and_notes_are_encrypted(gallery, location, tmp_path):
    texts = [secrets.token_hex(8) for _ in range(3)]
    for visit, (name, source) in enumerate(zip(("ada", "waits"), texts, strict=False)):
        list(gallery.register_many([irisgrid.Sample(eyes_of(1, visit)[0], name, name=source)]))
    register(gallery, "bob", 2)
    gallery.resolve(register(gallery, "rob", 2, visit=1).case, distinct=True, note=texts[2])
    assert_shown_only_by_a_plain_copy(location, tmp_path, texts)


def test_exceptions_and_the_reasons_for_reopening_are_encrypted(gallery, location, tmp_path):
    texts = [secrets.token_hex(8) for _ in range(3)]
    gallery.register("ada", exception=texts[0])
    register(gallery, "bob", 2)
    gallery.register("waits", eyes_of(2, 1)[0], exception=texts[1])
    register(gallery, "cy", 3)
    gallery.resolve(case := register(gallery, "sy", 3, visit=1).case, distinct=True)
    gallery.reopen(case, texts[2])
    assert_shown_only_by_a_plain_copy(location, tmp_path, texts)


def assert_shown_only_by_a_plain_copy(location, tmp_path, texts):
    succeed("copy", location, plain := tmp_path / "plain", "--decrypt")
    succeed("copy", plain, again := tmp_path / "again")
    for place in (location, plain, again):
        files = files_of(place)
        assert [text.encode() in files for text in texts] == [place == plain] * len(texts)


def test_a_deletion_takes_a_reference_off_the_unchecked_list(gallery, location):
    register(gallery, "ada", 1)
    for reference in ("gone", "stays"):
        gallery.connection.run(NoteUnchecked(reference, "a packet", "no_iris", "no iris"))
    gallery.delete("gone")
    assert run_sql(location, "SELECT reference FROM unchecked") == [("stays",)]
