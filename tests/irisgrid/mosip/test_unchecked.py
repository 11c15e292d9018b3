"""People whose irises cannot be checked, with the adapter's logic in process."""

import json
import uuid
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import irisgrid
from cluster.registry import packets
from irisgrid.cli import main
from irisgrid.gallery.transfers import copy_gallery
from irisgrid.mosip import protocol
from irisgrid.mosip.abis import Abis
from tests.irisgrid.mosip.stand_in import candidates, identify, message, outcome
from tests.records import cbeff
from tests.support import audit_of, eye, quick_template, template
from workers.template.reach import ideal_reach

BLANK = cbeff([("left", np.zeros((240, 320), np.uint8))])
FINGERS_ONLY = cbeff([("left", None), ("right", None)])


class Mosip:
    """Each request meets a newly started adapter, so nothing can be remembered but in the store."""

    def __init__(self, location):
        self.location, self.files, self.passes = location, {}, False

    def ask(self, fields):
        with irisgrid.open(self.location) as gallery:
            abis = Abis(gallery, self.files.pop, [], self.passes)
            try:
                result = abis.run(protocol.parse(fields), 0)
            except protocol.Failure as failure:
                result = failure
        return json.loads(protocol.reply(fields, result))

    def insert(self, reference, data):
        """As with a data share, the URL can be fetched once."""
        self.files[url := uuid.uuid4().hex] = data
        return message("insert", referenceId=reference, referenceURL=url)

    def attempt(self, reference, data):
        """An insert and, if it succeeds, an identify. Return the last reply."""
        reply = self.ask(self.insert(reference, data))
        return self.ask(identify(reference)) if outcome(reply) == "success" else reply

    def operator(self, *options, status=0):
        result = CliRunner().invoke(main, ["unchecked", str(self.location), *options])
        assert result.exit_code == status, result.output
        return result.output

    def listed(self, *options):
        return [json.loads(line) for line in self.operator("--json", *options).splitlines()]


def platform_at(location):
    with irisgrid.open(location) as gallery:
        gallery.enroll("someone", template(0))
    return Mosip(location)


@pytest.fixture
def mosip(tmp_path):
    return platform_at(tmp_path / "gallery")


@pytest.mark.parametrize(
    "data, problem, reason",
    [(BLANK, "unusable", "18"), (FINGERS_ONLY, "no_iris", "11")],
    ids=[1, 2],
)
def test_a_packet_fails_until_a_person_passes_it(location, data, problem, reason):
    mosip = platform_at(location)
    assert outcome(mosip.attempt("a", data)) == reason
    assert outcome(mosip.ask(identify("a"))) == reason
    # MOSIP tries again under a new reference, and need not write the XML the same way.
    assert outcome(mosip.attempt("b", data.replace(b"<BIR>", b"\n<BIR>"))) == reason
    (packet,) = mosip.listed()
    assert (packet["references"], packet["problem"]) == (["a", "b"], problem)
    assert packet["reason"] in mosip.operator()

    mosip.operator("--pass", "a", "--note", "seen in person")
    reply = mosip.attempt("c", data)
    assert candidates(reply) == [] and reply["analytics"]["irisChecked"] == "false"
    assert mosip.listed() == []
    (packet,) = mosip.listed("--all")
    assert packet["references"] == ["a", "b", "c"] and packet["note"] == "seen in person"
    (decision,) = (entry for entry in audit_of(location) if entry.action == "decide on unchecked")
    assert packet["decided_by"] == reply["analytics"]["passedBy"] == decision.caller != "mosip"


def test_passing_one_person_passes_no_other(mosip):
    mosip.attempt("a", BLANK)
    mosip.operator("--pass", "a")
    assert outcome(mosip.attempt("b", cbeff([("left", np.ones((240, 320), np.uint8))]))) == "18"


def test_with_another_engine_no_one_waits_but_all_are_listed_and_a_refusal_holds(mosip):
    mosip.passes = True
    assert mosip.attempt("a", BLANK)["analytics"]["passedBy"] == "mosip"
    assert [packet["decision"] for packet in mosip.listed("--all")] == ["passed"]
    mosip.operator("--refuse", "a")
    assert outcome(mosip.attempt("b", BLANK)) == "18"
    assert [packet["decision"] for packet in mosip.listed("--all")] == ["refused"]


def test_a_record_with_no_sample_at_all_is_no_ones_packet(mosip):
    mosip.passes = True
    empty = b"<BIR><BIR><BDBInfo><Type>Iris</Type></BDBInfo><BDB/></BIR></BIR>"
    assert outcome(mosip.attempt("a", empty)) == "11" and mosip.listed("--all") == []


def test_a_repeat_gets_the_same_reply_without_a_fetch_and_brings_no_one_back(mosip):
    held, passed = mosip.insert("a", BLANK), mosip.insert("b", BLANK)
    delete = message("delete", referenceId="b")
    assert outcome(mosip.ask(held)) == "18"
    mosip.operator("--pass", "a")
    assert [outcome(mosip.ask(request)) for request in (held, passed)] == ["18", "success"]
    assert outcome(mosip.ask(mosip.insert("b", BLANK))) == "10"
    assert {outcome(mosip.ask(request)) for request in (passed, delete, delete, passed)} == {
        "success"
    }
    assert outcome(mosip.ask(identify("b"))) == "12"


def test_a_gallery_may_name_nulls_and_people_with_no_iris(mosip):
    mosip.attempt("blank", BLANK)
    assert candidates(mosip.attempt("a", cbeff([("left", eye(0, 1))]))) == ["someone"]
    assert candidates(mosip.ask(identify("a", [None, "blank", "someone"]))) == ["someone"]
    for among in ([None], ["blank", None]):
        assert candidates(mosip.ask(identify("a", among))) == []
    assert outcome(mosip.ask(identify("a", [None, "stranger"]))) == "12"
    assert outcome(mosip.ask(identify("stranger", [None]))) == "12"


def test_a_poor_probe_does_not_get_through_by_matching_its_own_earlier_attempt(mosip):
    strip = quick_template(1).strip.copy()
    strip[:, :330] = 0
    poor = replace(quick_template(1), pixels=strip.tobytes())

    def attempt(reference):
        with irisgrid.open(mosip.location) as gallery:
            gallery.enroll(reference, poor)
        return mosip.ask(identify(reference, targetFPIR=str(target)))

    target = round(ideal_reach(strip)) + 1
    assert [outcome(attempt(reference)) for reference in "ab"] == ["18", "18"]
    (packet,) = mosip.listed()
    assert (packet["references"], packet["problem"]) == (["a", "b"], "too_poor")
    mosip.operator("--pass", "b")
    reply = attempt("c")
    assert candidates(reply) == ["a", "b"] and reply["analytics"]["irisChecked"] == "false"


def test_a_good_probe_that_finds_its_earlier_attempt_is_checked(mosip):
    data = cbeff([("left", eye(1))])
    replies = [mosip.attempt(reference, data) for reference in "ab"]
    assert [candidates(reply) for reply in replies] == [[], ["a"]]
    assert "analytics" not in replies[1] and mosip.listed("--all") == []


def test_the_list_is_paged_copied_and_can_be_erased(mosip, tmp_path, monkeypatch):
    monkeypatch.setattr(packets, "PAGE", 2)
    for reference in "abc":
        mosip.attempt(reference, FINGERS_ONLY)
    mosip.operator("--forget", "b")
    copy_gallery(mosip.location, tmp_path / "backup")
    mosip.attempt("d", FINGERS_ONLY)
    assert mosip.listed()[0]["references"] == ["a", "c", "d"]
    assert Mosip(tmp_path / "backup").listed()[0]["references"] == ["a", "c"]


@pytest.mark.parametrize(
    "options, words, status",
    [
        (["--pass", "someone"], "not among", 1),
        (["--forget", "someone"], "not among", 1),
        (["--pass", "a", "--refuse", "a"], "only one", 2),
        (["--note", "why"], "goes with", 2),
    ],
)
def test_a_mistaken_decision_is_explained(mosip, options, words, status):
    assert words in mosip.operator(*options, status=status)
