import msgpack
import pytest

from cluster.addresses import without_password
from cluster.model import answers, status
from cluster.model.capture import DatedRecord, Record
from cluster.model.case import Case
from cluster.model.event import Event
from cluster.model.packet import UncheckedReference
from cluster.model.policy import Policy
from cluster.registry import auditing, browsing, correcting, moving, packets
from cluster.registry.administering import (
    Check,
    Describe,
    DropMeasure,
    IssueToken,
    ListTokens,
    RevokeToken,
    SetPolicy,
    ShowPolicy,
)
from cluster.registry.authenticating import Authenticate
from cluster.registry.catalogue import KINDS
from cluster.registry.deduping import Dedupe, OpenCases
from cluster.registry.enrolling import Enrol, EnrolPolicy
from cluster.registry.erasing import Delete, Forget
from cluster.registry.identifying import Identify, TurnAway
from cluster.registry.registering import Register
from cluster.registry.reopening import Reopen
from cluster.registry.settling import Resolve
from cluster.remote.queue import messages
from cluster.search.duplicates import Stretch
from cluster.store import TokenHolder
from scheduler.found import Found, Match
from scheduler.options import SearchOptions
from tests.support import quick_template
from workers.errors import GalleryError, InvalidRequest, RejectedImage
from workers.oracles.choices import PaperOracle

OPTIONS = SearchOptions(shortlist="all", exclude=("x",), oracle=PaperOracle(8), threshold=5.0)
TEMPLATE, TIME = quick_template(0), "2027-01-02T03:04:05+00:00"
RECORD = Record("Zoë", TEMPLATE, "left", {"h": 1.5}, "a.png")
MATCH, PAIR = Match("a", None, 70.5, -1.0, "mirrored"), answers.Duplicate(("a", "b"), 70.0)
CASE = Case(
    *(1, ("b", "a"), 70.5, TIME, "desk", "b", (MATCH,), 60.0),
    *("merged", "a", TIME, "reviewer", "a note", 2, 3, "twins"),
)
CAPTURE = answers.CaptureDetails(1, "left", TIME, "a.png", 300, ("blur",), {"h": 1.5}, "forced", 1)
SUBJECT = answers.SubjectRecord("a", {"h": 1.5}, (CAPTURE,), (CASE,), ("b",), "one eye")
IMAGE = answers.EnrolledImage("left", TEMPLATE, 1, TIME, "a.png")
EVENT = Event(TIME, "desk", "register", "id", ["a"], 7, "enrolled", "Text.", (1,), (2,), 1.5, 2.5)
PARCEL = moving.ExportedSubjects(
    (DatedRecord(RECORD, 5, "unconfirmed"),), ("h",), (2.0,), {"b": "no eyes"}, True
)
UNCHECKED = UncheckedReference("a", "digest", "no_iris", "why", TIME, "passed", "me", "a note")
LISTING, INTAKES = packets.Listing("waiting", "no_iris"), (answers.Intake("error", "why"),)
WHAT_WENT = {"found": True, "other_names": ("b",), "applicants": ("c",), "may_remain": ("d",)}
SHARD = status.ShardStatus("10.0.0.1", 2, 0, (0, 4095), "serving")
CLUSTER = status.ClusterStatus(("10.0.0.1",), 1, (SHARD,), 0, 0, 2, 1)
CHANGES = {"both_eyes": True, "max_failures": 1, "fmr": 0.5, "fpir": "1e-3", "other": None}

EXCHANGES = [
    (Enrol((RECORD,), ("h",), (2.0,), EnrolPolicy(True, True, True, True), 1), INTAKES),
    (
        Register("Zoë", (RECORD,), ("h",), (2.0,), True, 1e-5, True, "one eye", ("a.png",)),
        answers.Registration("Zoë", "duplicate", "why", ("blur",), (MATCH,), 1),
    ),
    (Register("a", (), exception="no eyes"), answers.Registration("a", "enrolled")),
    (
        Authenticate("a", (RECORD,), 1e-7, True),
        answers.Authentication(
            "a", "match", "why", 70.5, 60.0, (answers.EyeScore("left", 70.5, 1, "same"),), "same"
        ),
    ),
    (Identify((TEMPLATE,), {}, OPTIONS), Found((MATCH,), 3, 9, 60.0, "why", (4,), 1.5)),
    (TurnAway("register", "a", True, ("blur",)), None),
    (Resolve(1, "merged", "a", "a note", (2,), True), CASE),
    (Reopen(1, "twins"), CASE),
    (Dedupe(Stretch(0, 9, 60.0)), (PAIR,)),
    (OpenCases((PAIR,), 9, 60.0), (True,)),
    (Delete(("007",)), (answers.Erasure("007", 2, **WHAT_WENT),)),
    (Forget(("007",)), (answers.Forgotten("007", 2, 5, **WHAT_WENT),)),
    (correcting.DeleteCapture("a", 1), SUBJECT),
    (correcting.ReplaceCapture("a", 1, TEMPLATE, "left", "a.png", True), SUBJECT),
    (correcting.MoveCapture("a", 1, "b", True), SUBJECT),
    (correcting.Relabel("a", ((1, "right"), (2, None)), True), SUBJECT),
    (correcting.Remeasure("a", {"h": 1.5, "w": None}), SUBJECT),
    (correcting.Rename("a", "b", True), SUBJECT),
    (browsing.List("a", True, 5), (answers.ListedSubject("b", 2),)),
    (browsing.ToRecapture("a", True, 5), (answers.Recapture("b", 2, "too poor"),)),
    (browsing.Show("a"), SUBJECT),
    (browsing.Fetch("a"), (IMAGE,)),
    (browsing.Cases(1, 5, True), (CASE,)),
    (browsing.ShowCase(1), CASE),
    (browsing.FetchApplicant(1), browsing.WaitingImages("b", (IMAGE,))),
    (auditing.Audit(1, 5, 1.5, "a"), (EVENT,)),
    (auditing.Events(1, 5, 1.5), (EVENT,)),
    (moving.Export(("Zoë",)), PARCEL),
    (moving.Import(PARCEL, True, True), (answers.Copied("Zoë", "error", 1, "why"),)),
    (Describe(), status.Status(1, 2, ("h",), (), 2, 1, 2, CLUSTER, True, 1)),
    (
        Check(token=b"digest"),
        status.Checkup(
            3, (status.Damage("lost", 4, "a"),), False, (status.DoubtfulCapture("a", 3, "stray"),)
        ),
    ),
    (DropMeasure("h"), None),
    (ShowPolicy(), Policy()),
    (SetPolicy(CHANGES), Policy(5, 1e-3, 1e-2, True, 3, 4, 30)),
    (IssueToken("desk", b"digest", ("search",), True), True),
    (RevokeToken("desk"), None),
    (ListTokens(), (TokenHolder("desk", ["search"]),)),
    *(
        (packets.Lookup("a", "id"), packets.Insertion(True, a))
        for a in (INTAKES, LISTING, (), None)
    ),
    (packets.NoteUnchecked("a", "digest", "no_iris", "why", True), LISTING),
    (packets.DecideUnchecked("a", "passed", "a note"), None),
    (packets.ForgetUnchecked("a"), True),
    (packets.FindUnchecked(("a",)), (UNCHECKED,)),
    (packets.ListUnchecked("a"), (UNCHECKED,)),
]


def test_every_kind_of_request_has_an_example():
    assert {type(asked) for asked, _ in EXCHANGES} == set(KINDS.values())


@pytest.mark.parametrize("asked, answer", EXCHANGES, ids=[asked.kind() for asked, _ in EXCHANGES])
def test_requests_and_answers_survive_the_trip(asked, answer):
    arrived = messages.decode_request(messages.encode_request(asked))
    assert arrived == asked
    assert not asked.is_write or arrived.fingerprint() == asked.fingerprint()
    returned = messages.decode_answer(type(asked), messages.encode_answer(asked, answer))
    assert returned == answer and type(returned) is type(answer)


@pytest.mark.parametrize(
    "asked",
    [
        SetPolicy({"planned_people": 10**30}),
        correcting.Relabel("a", ((-(10**30), "left"),)),
        correcting.Remeasure("a", {"caf\udce9": 1.0}),
    ],
)
def test_a_value_that_no_message_can_hold_is_the_callers_mistake(asked):
    with pytest.raises(InvalidRequest, match="too large, or text that is not valid Unicode"):
        messages.encode_request(asked)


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
