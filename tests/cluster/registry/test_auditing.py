"""Every answer is on record, in plain words and with its outcome."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import irisgrid
from cluster.registry.catalogue import KINDS
from tests.support import audit_of, eyes_of, register

BLANK = np.zeros((200, 200), np.uint8)


def test_authentications_that_end_differently_read_differently(gallery, location):
    register(gallery, "ada", 1)
    for image in (eyes_of(1, 1)[0], eyes_of(2)[0], BLANK):
        gallery.authenticate("ada", image)
    entries = [replace(entry, time="", request="") for entry in audit_of(location)[1:]]
    assert entries[0] != entries[1] != entries[2]
    accepted, refused, unusable = entries
    assert [entry.outcome for entry in entries] == ["match", "no_match", "rejected"]
    assert accepted.text.startswith("Asked to authenticate ada: accepted (score ")
    assert accepted.score > accepted.threshold > refused.score and accepted.captures == (1,)
    assert unusable.text == "Asked to authenticate ada: there was no iris to compare."


def test_requests_that_come_to_nothing_are_on_record_too(gallery):
    register(gallery, "ada", 1)
    gallery.register("bob", BLANK)
    gallery.identify(eyes_of(2)[0], among="ada")
    for attempt in (lambda: gallery.show("bob"), lambda: gallery.enroll("bob", BLANK)):
        with suppress(irisgrid.IrisgridError):
            attempt()
    assert [entry.action for entry in gallery.audit(subject="ada")] == ["register", "identify"]
    assert [entry.text for entry in gallery.audit(subject="bob")] == [
        "Asked to register bob: no image was usable (too dark).",
        "Asked to show the record of bob: refused, as there is no such subject.",
    ]
    assert "Asked to enrol 1 image: 1 unusable." in [event.text for event in gallery.events()]


def test_a_merged_names_history_is_the_survivors(gallery):
    register(gallery, "ada", 1)
    gallery.enroll("alias", eyes_of(1, 1)[0])
    gallery.dedupe()
    gallery.resolve(1, merge_into="ada", note="a secret")
    own = list(gallery.audit(subject="ada"))
    assert [entry.action for entry in own] == ["register", "enrol", "dedupe", "resolve"]
    assert (own[-1].cases, own[-1].captures, own[-1].outcome) == ((1,), (3,), "merged")
    assert "Case 1 was opened for ada and alias." in own[2].text and "secret" not in str(own)


def test_events_are_read_from_a_cursor_and_waited_for(gallery, monkeypatch):
    monkeypatch.setattr("cluster.registry.browsing.MAX_PAGE", 2)
    for person in range(5):
        register(gallery, f"p{person}", person)
    assert [event.number for event in gallery.events()] == [1, 2, 3, 4, 5]
    assert [event.subjects for event in gallery.events(2, limit=2)] == [["p2"], ["p3"]]
    assert list(gallery.events(5, wait=0.2)) == []
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(list, gallery.events(5, wait=30))
        gallery.delete("p0")
        assert [(event.number, event.outcome) for event in waiting.result()] == [(6, "erased")]
    with pytest.raises(irisgrid.InvalidRequest, match="0 to 30 seconds"):
        list(gallery.events(wait=float("nan")))


def test_only_what_names_no_one_new_goes_unrecorded():
    unrecorded = {kind for kind, request in KINDS.items() if not request.action}
    watching = {"describe", "events", "showpolicy", "listtokens"}
    steps_of_recorded_work = {"dedupe", "lookup", "findunchecked"}
    assert unrecorded == watching | steps_of_recorded_work
