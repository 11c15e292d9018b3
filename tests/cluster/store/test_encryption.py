"""Galleries with a key, in both kinds of store and through a cluster."""

import secrets
import struct
from contextlib import suppress

import psutil
import pytest

import irisgrid
from cluster.registry.browsing import Fetch
from cluster.store import Store, codec, schema
from cluster.store.cipher import KEY_FILE
from irisgrid.gallery.transfers import copy_gallery
from tests import support
from tests.cluster.store.support import files_of, run, unpack
from tests.support import run_sql, served, subjects, until
from workers.ranking.sketch import make_sketch

HEIGHT = 171.03125


def quick_template(person, visit=0):
    """Eyes of these tests' own, since other tests' plain ones are in PostgreSQL's log."""
    return support.quick_template(770_000 + person, visit)


@pytest.fixture(autouse=True)
def key(tmp_path, monkeypatch):
    (path := tmp_path / "key").write_text(secrets.token_hex(32) + "\n")
    monkeypatch.setenv(KEY_FILE, str(path))
    return path


def fill(gallery):
    """People with two, one and no measurements, and an applicant who waits in a case."""
    for n, measured in enumerate(({"height": HEIGHT, "weight": 60}, {"height": 180}, {})):
        gallery.enroll(f"p{n}", quick_template(n), measurements=measured)
    applicant = gallery.register("again", quick_template(0, 1), measurements={"height": HEIGHT})
    assert applicant.status == "duplicate"


def secrets_in(data):
    templates = (quick_template(0), quick_template(0, 1))
    traces = {
        "strip": [template.pixels[9000:9032] for template in templates],
        "sketch": [make_sketch(templates[0].strip)[40:72]],
        "digest": [template.digest for template in templates],
        "measurement": [struct.pack("<d", HEIGHT), struct.pack(">d", HEIGHT), b"171.03125"],
        "sum": [str(int(HEIGHT * 2**64)).encode()],
    }
    return {kind for kind, some in traces.items() if any(trace in data for trace in some)}


def everything(location):
    with irisgrid.open(location) as gallery:
        found = gallery.identify(quick_template(0, 2), measurements={"height": HEIGHT})
        assert not gallery.check().damage
        records = [(gallery.templates(s.subject), gallery.show(s.subject)) for s in gallery.list()]
        return found.candidates, records, list(gallery.cases())


def test_copies_encrypt_and_decrypt_and_only_the_plain_one_shows_anything(
    gallery, location, tmp_path
):
    fill(gallery)
    assert secrets_in(files_of(location)) == set()
    plain, again, same = (tmp_path / name for name in ("plain", "again", "same"))
    for words in ((location, plain, "--decrypt"), (plain, again), (again, same)):
        assert run("copy", *words).exit_code == 0
    assert secrets_in(files_of(plain)) == {"strip", "sketch", "digest", "measurement", "sum"}
    assert secrets_in(files_of(again)) == secrets_in(files_of(same)) == set()
    assert everything(location) == everything(plain) == everything(again) == everything(same)
    assert subjects(gallery.identify(quick_template(2, 1))) == ["p2"]


def test_corrections_and_cases_work_as_without_a_key(gallery, location):
    fill(gallery)
    gallery.drop_measure("weight")
    gallery.resolve(1, merge_into="p0")
    assert [one.template for one in gallery.templates("p0")] == [
        quick_template(0),
        quick_template(0, 1),
    ]
    assert not gallery.enroll("p0", quick_template(0)) and secrets_in(files_of(location)) == set()
    assert [match.subject for match in everything(location)[0]] == ["p0"]


@pytest.mark.parametrize(
    "text, cause",
    [
        (None, "is encrypted: set"),
        ("ab" * 32, "another key"),
        ("ab" * 31, "64 hexadecimal"),
        ("", "64 hexadecimal"),
    ],
)
def test_a_missing_or_wrong_key_is_named(tmp_path, key, monkeypatch, text, cause):
    Store(tmp_path / "gallery", create=True).close()
    monkeypatch.delenv(KEY_FILE) if text is None else key.write_text(text)
    with (
        pytest.raises(irisgrid.WrongKey, match=cause),
        irisgrid.open(tmp_path / "gallery") as gallery,
    ):
        gallery.enroll("a", quick_template(0))


def test_no_gallery_is_made_if_the_key_cannot_be_read(tmp_path, key):
    key.unlink()
    with pytest.raises(irisgrid.WrongKey, match="cannot be read"):
        Store(tmp_path / "gallery", create=True)
    assert not Store.exists(tmp_path / "gallery")


def test_a_key_may_be_saved_as_windows_does(tmp_path, key):
    Store(tmp_path, create=True).close()
    key.write_text(key.read_text().upper(), encoding="utf-8-sig", newline="\r\n")
    Store(tmp_path).close()


def test_the_key_changes_without_a_record_being_rewritten(gallery, location, key):
    fill(gallery)
    before, rows = everything(location), run_sql(location, "SELECT * FROM strips")
    old, new = key.read_text(), secrets.token_hex(32)
    key.write_text(f"{new}\n{old}")
    assert run("rekey", location).exit_code == 0
    key.write_text(old)
    with pytest.raises(irisgrid.WrongKey):
        everything(location)
    assert subjects(gallery.identify(quick_template(1, 1))) == ["p1"]
    key.write_text(new)
    assert everything(location) == before and run_sql(location, "SELECT * FROM strips") == rows


def swap_strips(location):
    run_sql(
        location,
        *(
            f"UPDATE strips SET number = {b} WHERE number = {a}"
            for a, b in ((1, 9), (2, 1), (9, 2))
        ),
    )


def alter_sketch(location):
    """With a seal that fits, as someone who meant to would give it."""
    ((entry,),) = run_sql(location, "SELECT entry FROM captures WHERE record = 1")
    forged = codec._seal(entry[:50] + bytes([entry[50] ^ 1]) + entry[51:-4])
    run_sql(location, f"UPDATE captures SET entry = x'{forged.hex()}' WHERE record = 1")


def rename(location):
    row = codec.encode_row(schema.people, 1, "another", 1, 1, None)
    run_sql(
        location,
        "UPDATE people SET name = '{name}', checksum = {checksum} WHERE id = 1".format(**row),
    )


@pytest.mark.parametrize("tamper", [swap_strips, alter_sketch, rename])
def test_a_swapped_or_altered_record_is_an_error(tmp_path, tamper):
    with irisgrid.open(tmp_path) as gallery:
        fill(gallery)
    tamper(tmp_path)
    with irisgrid.open(tmp_path) as gallery:
        with pytest.raises(irisgrid.DamagedGallery):
            gallery.identify(quick_template(0, 2))
        assert gallery.check(repair=True).damage
        assert subjects(gallery.identify(quick_template(2, 1))) == ["p2"]


def test_a_gallery_of_the_first_release_is_not_copied_unencrypted_by_mistake(tmp_path):
    unpack("format_1/gallery", tmp_path)
    with pytest.raises(irisgrid.InvalidRequest, match="cannot be encrypted as it is"):
        copy_gallery(tmp_path, tmp_path / "new")
    assert copy_gallery(tmp_path, tmp_path / "backup", decrypt=True) == irisgrid.Checkup(
        6, (), False
    )


@pytest.mark.slow
def test_a_cluster_leaves_nothing_readable_in_redis(tmp_path, key, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(KEY_FILE, key.name)
    with served(tmp_path / "gallery") as (_, url), irisgrid.open(url) as gallery:
        fill(gallery)
        queue = gallery.connection.location.queue()
        queue.submit(Fetch("p0"), "left there", 60)
        assert "strip" in secrets_in(until(lambda: queue.lanes.look_up("left there")[1]))
        kept = files_of(tmp_path / "gallery")
        assert b"left there" in kept and secrets_in(kept) == set()

        old, new = key.read_text(), secrets.token_hex(32)
        key.write_text(f"{new}\n{old}")
        wrapped = queue.redis.get("irisgrid:wrapped-key")
        assert run("rekey", tmp_path / "gallery").exit_code == 0
        until(lambda: queue.redis.get("irisgrid:wrapped-key") != wrapped)
        key.write_text(new)
        assert everything(url) == everything(tmp_path / "gallery")
        monkeypatch.delenv(KEY_FILE)
        with pytest.raises(irisgrid.WrongKey, match="is encrypted"):
            irisgrid.open(url).status()


@pytest.mark.slow
def test_a_node_that_has_lost_the_key_is_named_and_serves_once_it_is_back(tmp_path, key):
    log = tmp_path / "log"
    with (
        log.open("w") as file,
        served(tmp_path / "gallery", stderr=file) as (process, url),
        irisgrid.open(url, timeout=60) as gallery,
    ):
        fill(gallery)
        away = key.rename(tmp_path / "away")
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if child.name().startswith("ray::Shard"):
                    child.kill()
        with pytest.raises(irisgrid.WrongKey, match=r"on the node .* cannot be read"):
            gallery.identify(quick_template(1, 1))
        assert "a node cannot read the gallery" in log.read_text()
        away.rename(key)
        until(lambda: all(shard.node for shard in gallery.status().cluster.shards))
        assert subjects(gallery.identify(quick_template(1, 1))) == ["p1"]
