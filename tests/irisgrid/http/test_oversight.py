"""The record of events and the policy, through a real server."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.records import upload
from tests.support import audit_of, problem


def events(client, **query):
    return client.get("/v1/events", params=query).raise_for_status().json()


def latest(service):
    return audit_of(service.directory)[-1].number


@pytest.fixture
def set_policy(service):
    def set_policy(**changes):
        return service.admin.post("/v1/policy", data={"changes": json.dumps(changes)})

    before = service.admin.get("/v1/policy").json()
    yield set_policy
    assert set_policy(**before).json() == before


def test_events_come_in_pages_from_a_cursor_and_reading_them_adds_none(service):
    auditor, start = service.client(service.token_with("audit")), latest(service)
    for name in ("p0", "p1", "nobody"):
        service.admin.get("/v1/subject", params={"subject": name})
    first = events(auditor, after=start, limit=2)
    second = events(auditor, after=first["next"])
    assert [(e["number"] - start, e["caller"], e["text"]) for e in first["events"]] == [
        (1, "admin", "Asked to show the record of p0: shown."),
        (2, "admin", "Asked to show the record of p1: shown."),
    ]
    assert [(e["subjects"], e["outcome"]) for e in second["events"]] == [(["nobody"], "refused")]
    assert events(auditor, after=second["next"]) == {"events": [], "next": start + 3}


def test_a_wait_ends_with_the_next_event_or_else_with_its_time(service):
    start, began = latest(service), time.monotonic()
    assert events(service.admin, after=start, wait=0.3) == {"events": [], "next": start}
    assert time.monotonic() - began >= 0.3
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(events, service.admin, after=start, wait=30)
        time.sleep(0.3)
        assert not waiting.done()
        service.admin.get("/v1/subject?subject=p2")
        assert [event["subjects"] for event in waiting.result(10)["events"]] == [["p2"]]


def test_a_wait_ends_when_its_token_is_revoked(service):
    auditor = service.client(service.issue("dismissed", "--rights", "audit"))
    with ThreadPoolExecutor() as pool:
        query = {"after": latest(service) + 1, "wait": 30}
        waiting = pool.submit(auditor.get, "/v1/events", params=query)
        time.sleep(0.3)
        service.issue("dismissed", "--revoke")
        assert problem(waiting.result(10)) in ((409, "cancelled"), (401, "unauthorized"))


@pytest.mark.slow
def test_a_wait_does_not_hold_up_the_services_stop(own_service):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(own_service.admin.get, "/v1/events?after=999&wait=30")
        time.sleep(1)
        own_service.process.terminate()
        assert problem(waiting.result(8)) == (503, "busy")
    assert own_service.process.wait(60) == 0


@pytest.mark.parametrize("query", ["after=-1", "after=last", "limit=0", "wait=31", "wait=nan"])
def test_a_wrong_cursor_or_wait_is_named(service, query):
    answer = service.admin.get(f"/v1/events?{query}")
    assert problem(answer) == (422, "invalid")
    assert answer.json()["detail"].startswith(query.partition("=")[0])


def test_a_change_of_policy_binds_the_desks_at_once_and_is_on_record(service, set_policy):
    def ask(path, identity, **form):
        return desk.post(f"/v1/{path}", data=form, files=[upload(identity, 1)])

    desk, start = service.client(service.token_with("register", "authenticate")), latest(service)
    changed = set_policy(both_eyes=True, fmr=1e-3, max_failures=1).json()
    assert changed == desk.get("/v1/policy").json() and changed["planned_people"] == 10**6
    (event,) = events(service.admin, after=start)["events"]
    assert event["action"] == "set policy" and "max_failures is 1" in event["text"]
    assert "both eyes" in ask("register", 87, subject="one-eyed").json()["reason"]
    excepted = ask("register", 87, subject="one-eyed", exception="a glass eye")
    assert excepted.json()["status"] == "enrolled"
    assert problem(ask("authenticate", 80, subject="one-eyed", fmr=2e-3))[1] == "against_policy"
    tries = [ask("authenticate", 80, subject="one-eyed", fmr=1e-3).json() for _ in range(2)]
    assert [one["status"] for one in tries] == ["no_match", "locked"]


@pytest.mark.parametrize(
    "changes, words",
    [
        ({"both_eye": True}, "no 'both_eye', but: planned_people"),
        ({"fmr": 2}, "between 0 and 1"),
        ({"max_failures": 0}, "from 1 to 1,000"),
        ({"max_failures": 2.5}, "max_failures"),
        ({"planned_people": None}, "planned_people"),
        ({"planned_people": 10**30}, "too large"),
        ({"both_eyes": "sometimes"}, "both_eyes"),
        ({"both_eye\ud800": True}, "changes"),
    ],
)
def test_a_wrong_setting_is_named_and_nothing_changes(service, set_policy, changes, words):
    before = service.admin.get("/v1/policy").json()
    answer = set_policy(lockout_minutes=1, **changes)
    assert problem(answer) == (422, "invalid") and words in answer.json()["detail"]
    assert service.admin.get("/v1/policy").json() == before
