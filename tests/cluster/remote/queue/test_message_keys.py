"""No key encrypts many messages, and what release 0.2.0 encrypted can still be read."""

from unittest import mock

import pytest
from cryptography.hazmat.primitives.ciphers import aead

import irisgrid
from cluster.remote.compute.actors import OracleAddresses, oracle_task
from cluster.remote.queue.connection import connect
from cluster.remote.queue.lanes import Lanes
from cluster.store.cipher import KEY_FILE, AesCipher
from tests.cluster.store.test_copying import enrol
from tests.support import quick_template, served, subjects
from workers.errors import InvalidRequest

KEY = bytes(range(32))
#: What release 0.2.0 made of b"iris" at b"place" under that key, and of b"a write" as "ticket".
STORED = {
    "strip": "6d4990e39a2a342d11cb6903ba27072cea7c9066735e90f4298c5ea5cf1aa246",
    "entry": "80884bf29c6551917a40fbd817ce9071420072977ddb863b385b5dda80f8d6ef",
    "detail": "713ff01da185fc10ae23fe7b4c46f483812611bbd7e6987002d73873dddedc82",
    "gallery key": "c07bbf5da013eee500a560a475d107731ac14a903399bd6538a4987955943a6f",
}
QUEUED = "c1c53a54230530d450d39f1384235488e08ed9140b6eb3ebe5872c00f6f26aca9c29e9a9"


@pytest.fixture
def lanes(url, client):
    with connect(url) as redis:
        yield Lanes(redis, AesCipher(KEY))


@pytest.fixture
def keys_used(monkeypatch):
    """The key of each encryption, in order."""
    used, real = [], aead.AESGCM

    def watched(key):
        def encrypt(*arguments):
            used.append(key)
            return real(key).encrypt(*arguments)

        return mock.Mock(encrypt=encrypt, decrypt=real(key).decrypt)

    monkeypatch.setattr(aead, "AESGCM", watched)
    return used


@pytest.fixture
def encrypted(tmp_path, monkeypatch):
    (tmp_path / "key").write_text(KEY.hex())
    monkeypatch.setenv(KEY_FILE, str(tmp_path / "key"))
    enrol(tmp_path / "gallery", [0])
    return tmp_path / "gallery"


def test_each_request_and_each_answer_has_a_key_of_its_own(lanes, keys_used):
    for ticket in "abc":
        lanes.submit(ticket, b"a write", "caller", 60, is_write=True)
    for delivery in lanes.take("scheduler", {}, 1, 1):
        assert lanes.decrypt(delivery.ticket, delivery.message) == b"a write"
        lanes.finish(delivery.ticket, b"its answer")
        assert lanes.collect(delivery.ticket, 5) == b"its answer"
    assert len(keys_used) == len(set(keys_used)) == 6


def test_each_oracle_task_has_a_key_of_its_own(url, keys_used, encrypted):
    keys_used.clear()
    for ticket in "abc":
        oracle_task(OracleAddresses(str(encrypted), url, "verdicts"), ticket, [])
    assert len(keys_used) == len(set(keys_used)) == 3


def test_a_cluster_reads_its_own_requests_verdicts_and_answers(encrypted):
    with served(encrypted) as (_, url), irisgrid.open(url) as gallery:
        assert subjects(gallery.identify(quick_template(0, 1))) == ["p0"]


def test_a_message_that_is_altered_cut_short_or_misplaced_is_refused(lanes):
    lanes.submit("ticket", b"a write", "caller", 60, is_write=True)
    (sent,) = (delivery.message for delivery in lanes.take("scheduler", {}, 1, 1))
    attempts = [
        (lanes, "another", sent),
        (Lanes(lanes.redis, AesCipher(bytes(32))), "ticket", sent),
    ]
    for at in range(1, len(sent)):
        altered = sent[:at] + bytes([sent[at] ^ 1]) + sent[at + 1 :]
        attempts += [(lanes, "ticket", altered), (lanes, "ticket", sent[:at])]
    for reader, ticket, message in attempts:
        with pytest.raises(InvalidRequest, match="altered"):
            reader.decrypt(ticket, message)


def test_a_write_that_the_last_release_left_in_the_queue_is_read(lanes):
    assert lanes.decrypt("ticket", bytes.fromhex(QUEUED)) == b"a write"


@pytest.mark.parametrize("purpose", STORED)
def test_a_value_that_the_last_release_stored_is_read(purpose):
    assert AesCipher(KEY).decrypt(purpose, bytes.fromhex(STORED[purpose]), b"place") == b"iris"
