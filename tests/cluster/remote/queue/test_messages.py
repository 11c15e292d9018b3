import msgpack
import pytest
from cluster.requests import Check

from cluster.addresses import without_password
from cluster.model.answers import Duplicate
from cluster.model.capture import Record
from cluster.model.status import Checkup, Damage, Status
from cluster.registry.administering import Describe, DropMeasure
from cluster.registry.deduping import Dedupe
from cluster.registry.enrolling import Enrol
from cluster.registry.erasing import Delete
from cluster.registry.identifying import Identify
from cluster.remote.queue import messages
from cluster.search.duplicates import Stretch
from scheduler.found import Found, Match
from scheduler.options import SearchOptions
from tests.support import quick_template
from workers.errors import GalleryError, InvalidRequest, RejectedImage
from workers.oracles.choices import PaperOracle

OPTIONS = SearchOptions(shortlist="all", exclude=("x",), oracle=PaperOracle(8), threshold=5.0)
EXCHANGES = [
    (
        Enrol((Record("Zoë", quick_template(0), "left", {"h": 1.5}),), ("h",), (2.0,)),
        (True, "refused"),
    ),
    (Identify((quick_template(0),), {}, OPTIONS), Found((Match("a", None, 70.5, -1.0),), 3, 9)),
    (Delete(("007",)), (2,)),
    (DropMeasure("h"), ()),
    (Dedupe(Stretch(0, 9, 60.0)), (Duplicate(("a", "b"), 70.0),)),
    (Check(token=b"digest"), Checkup(3, (Damage("lost", 4, "a"),), False)),
    (Describe(), Status(1, 2, ("h",), (), 2, 1, 2)),
]


@pytest.mark.parametrize("asked, answer", EXCHANGES)
def test_requests_and_answers_survive_the_trip(asked, answer):
    assert messages.decode_request(messages.encode_request(asked)) == asked
    assert messages.decode_answer(type(asked), messages.encode_answer(asked, answer)) == answer


@pytest.mark.parametrize(
    "options, sent",
    [
        (SearchOptions(), None),
        (
            SearchOptions(oracle=PaperOracle(), threshold=5.0),
            {"block": 12, "search": 12, "classifier": "std-x", "skip_masked": False},
        ),
    ],
)
def test_an_oracle_travels_as_its_settings(options, sent):
    data = messages.encode_request(Identify((quick_template(0),), {}, options))
    assert msgpack.unpackb(data)["body"]["options"]["oracle"] == sent
    assert messages.decode_request(data).options == options


def test_an_error_arrives_as_its_own_kind():
    with pytest.raises(GalleryError, match="disk full"):
        messages.decode_answer(Describe, messages.encode_error(GalleryError("disk full")))


@pytest.mark.parametrize(
    "data, cause",
    [
        (b"\xc1", "not a msgpack map"),
        (msgpack.packb(5), "not a msgpack map"),
        (msgpack.packb({"version": 1}), "version 1"),
        (msgpack.packb({"version": 2, "action": "delete", "body": {}}), "subjects"),
        (msgpack.packb({"version": 2, "action": "dance"}), "no known action"),
    ],
)
def test_a_malformed_message_is_refused_with_its_cause(data, cause):
    with pytest.raises(InvalidRequest, match=cause):
        messages.decode_request(data)


def test_a_blank_template_does_not_pass_the_queue():
    message = msgpack.unpackb(messages.encode_request(Identify((quick_template(0),))))
    message["body"]["templates"][0]["pixels"] = b"\x80" * (56 * 512)
    with pytest.raises(RejectedImage):
        messages.decode_request(msgpack.packb(message))


def test_passwords_are_not_shown():
    assert without_password("redis://me:s@cret@localhost:1/2") == "redis://me:***@localhost:1/2"
    assert without_password("unix:///a.sock?password=x&db=1") == "unix:///a.sock?password=***&db=1"
