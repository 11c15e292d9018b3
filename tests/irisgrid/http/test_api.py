import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import redis

import irisgrid
from cluster.remote.queue import lanes
from cluster.store.tokens import RIGHTS
from irisgrid.http.admission import MAX_BODY_BYTES
from tests.records import cbeff, encoded, nist, upload
from tests.support import audit_of, eye, problem, until

NEEDS = {
    ("POST", "/v1/subjects"): "enroll",
    ("DELETE", "/v1/subjects"): "admin",
    ("POST", "/v1/identify"): "search",
    ("POST", "/v1/jobs"): "search",
    ("GET", "/v1/jobs/{job}"): "search",
    ("DELETE", "/v1/jobs/{job}"): "search",
    ("POST", "/v1/check"): "admin",
    ("POST", "/v1/verify"): "search",
    ("POST", "/v1/inspect"): "search",
    ("POST", "/v1/compare"): "review",
    ("POST", "/v1/side-by-side"): "review",
    ("GET", "/v1/irises"): "review",
    ("POST", "/v1/register"): "register",
    ("POST", "/v1/authenticate"): "authenticate",
    ("GET", "/v1/subjects"): "list",
    ("GET", "/v1/recaptures"): "list",
    ("GET", "/v1/subject"): "show",
    ("GET", "/v1/cases"): "cases",
    ("GET", "/v1/cases/{case}"): "cases",
    ("POST", "/v1/cases/{case}"): "resolve",
    ("POST", "/v1/cases/{case}/reopen"): "resolve",
    ("POST", "/v1/moves"): "correct",
    ("POST", "/v1/names"): "correct",
    ("POST", "/v1/captures"): "correct",
    ("DELETE", "/v1/captures"): "correct",
    ("POST", "/v1/labels"): "correct",
    ("POST", "/v1/measurements"): "correct",
    ("GET", "/v1/audit"): "audit",
    ("GET", "/v1/events"): "audit",
    ("POST", "/v1/policy"): "policy",
    ("GET", "/v1/policy"): None,
    ("GET", "/v1/export"): "export",
    ("POST", "/v1/import"): "import",
    ("GET", "/v1/token"): None,
    ("GET", "/v1/limits"): None,
    ("GET", "/v1/status"): None,
    ("GET", "/metrics"): None,
}


def subjects(result):
    return [candidate["subject"] for candidate in result["candidates"]]


def test_every_call_needs_a_token_and_each_right_opens_only_its_own(service):
    paths = service.admin.get("/openapi.json").json()["paths"]
    calls = {(method.upper(), path) for path in paths for method in paths[path]}
    assert calls - NEEDS.keys() == {("GET", "/healthz"), ("GET", "/readyz")}
    clients = {right: service.client(service.token_with(right)) for right in (*RIGHTS, "")}
    for call, needed in NEEDS.items():
        for token in (None, "wrong"):
            assert problem(service.client(token).request(*call)) == (401, "unauthorized")
        for right, client in clients.items():
            status = client.request(*call).status_code
            assert status in (200, 404, 422) if needed in (right, None) else status == 403
    service.issue("only admin", "--revoke")
    assert clients["admin"].get("/v1/status").status_code == 401
    assert (service.directory / "admin.token").stat().st_mode & 0o077 == 0


def test_an_answer_is_the_same_as_in_python(service):
    answer = service.admin.post("/v1/identify", data={"all": True}, files=[upload(3, 1)]).json()
    with irisgrid.open(service.queue) as gallery:
        direct = gallery.identify(eye(3, 1), all=True)
    assert answer["candidates"] == [asdict(direct.candidates[0])] and subjects(answer) == ["p3"]
    excluded = service.admin.post("/v1/identify", data={"exclude": ["p3"]}, files=[upload(3, 1)])
    assert excluded.json()["status"] == "no_match"
    verified = service.admin.post(
        "/v1/verify", files=[upload(3, 0, "first"), upload(3, 1, "second")]
    )
    assert verified.json() | {"threshold": 0} == {
        "status": "match",
        "threshold": 0,
        **asdict(irisgrid.compare(eye(3), eye(3, 1))),
    }


def test_a_record_enrols_under_any_name_and_a_repeated_key_redoes_nothing(service):
    name, key = "../Zoë; 007/", {"Idempotency-Key": "first"}
    record = [("image", ("eyes.xml", cbeff([("left", eye(20)), ("right", eye(21))])))]
    form = {"subject": name, "measurements": json.dumps({"year": 1970})}
    enrolled = service.admin.post("/v1/subjects", data=form, files=record, headers=key).json()
    assert [(e["source"], e["status"]) for e in enrolled] == [
        ("eyes.xml#left", "enrolled"),
        ("eyes.xml#right", "enrolled"),
    ]
    assert subjects(service.admin.post("/v1/identify", files=[upload(21, 1)]).json()) == [name]
    assert service.admin.delete("/v1/subjects", params={"subject": name}).json()["deleted"] == 2
    assert (
        service.admin.post("/v1/subjects", data=form, files=record, headers=key).json() == enrolled
    )
    assert subjects(service.admin.post("/v1/identify", files=[upload(21, 1)]).json()) == []
    other = service.admin.post("/v1/subjects", data=form, files=[upload(22)], headers=key)
    assert problem(other) == (422, "invalid")
    entries = [(e.caller, e.action) for e in audit_of(service.directory) if name in e.subjects]
    assert entries == [("admin", "enrol"), ("admin", "identify"), ("admin", "delete")]


def test_a_transaction_is_searched_and_one_without_an_iris_says_so(service):
    def search(*eyes):
        return service.admin.post("/v1/identify", files={"image": ("a.an2", nist(eyes))})

    assert subjects(search(("left", None), ("right", eye(5, 1))).json()) == ["p5"]
    assert problem(refused := search()) == (422, "unreadable")
    assert "no iris record" in refused.json()["detail"]


def test_a_job_is_made_once_for_a_key_and_shown_to_its_owner_alone(service):
    first, again = (
        service.admin.post("/v1/jobs", files=[upload(4, 1)], headers={"Idempotency-Key": "job"})
        for _ in range(2)
    )
    assert first.status_code == 202 and first.json() == again.json()
    place = first.headers["Location"]
    assert subjects(until(lambda: service.admin.get(place).json()["result"])) == ["p4"]
    assert service.admin.get(place).json()["state"] == "done"
    assert sum(entry.request == first.json()["id"] for entry in audit_of(service.directory)) == 1
    stranger = service.client(service.issue("stranger", "--rights", "search"))
    assert problem(stranger.get(place)) == (404, "not_found")


@pytest.mark.parametrize(
    "files, form, expected",
    [
        ([("image", encoded(np.zeros((200, 200), np.uint8)))], {}, "rejected"),
        ([upload(30), ("image", encoded(eye(31))[:999])], {}, "unreadable"),
        ([upload(30)] * 257, {}, "invalid"),
        ([upload(30)], {"subject": "\0"}, "invalid"),
        ([upload(30)], {"measurements": '{"year": "old"}'}, "invalid"),
        ([upload(30)], {"eyes": "left"}, "invalid"),
    ],
)
def test_a_bad_enrolment_names_its_cause_and_changes_nothing(service, files, form, expected):
    before = service.admin.get("/v1/status").json()["newest"]
    response = service.admin.post("/v1/subjects", data={"subject": "bad", **form}, files=files)
    assert problem(response) == (422, expected)
    assert service.admin.get("/v1/status").json()["newest"] == before


def test_a_body_past_the_limit_is_refused_declared_or_not(service):
    head = f"POST /v1/identify HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {service.token}\r\n"
    with socket.create_connection(("127.0.0.1", service.admin.base_url.port), 10) as raw:
        raw.sendall(f"{head}Content-Length: {MAX_BODY_BYTES + 1}\r\n\r\n".encode())
        assert raw.recv(12) == b"HTTP/1.1 413"
    part = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
    kind = {"Content-Type": "multipart/form-data; boundary=b"}
    chunks = iter([part, *[bytes(2**20)] * 257])
    assert problem(service.admin.post("/v1/identify", content=chunks, headers=kind))[0] == 413


@pytest.mark.parametrize("limit", [2000, 2])
def test_50_clients_at_once_get_right_answers_or_busy(service, limit):
    def search(n):
        response = service.admin.post("/v1/identify", files=[upload(n % 10, 1)])
        if response.is_error:
            return problem(response) == (503, "busy") and response.headers["Retry-After"] and "busy"
        return subjects(response.json()) == [f"p{n % 10}"] * (n % 10 < 8) and "right"

    with redis.from_url(service.queue) as client, ThreadPoolExecutor(50) as pool:
        before = client.set(lanes.LIMIT, limit, get=True)
        outcomes = set(pool.map(search, range(100)))
        client.set(lanes.LIMIT, before)
    assert outcomes == ({"right"} if limit > 50 else {"right", "busy"})


def test_health_and_metrics(service):
    assert [service.client(None).get(path).json() for path in ("/healthz", "/readyz")] == [True] * 2
    lines = service.admin.get("/metrics").text.splitlines()
    assert {"irisgrid_up 1.0", "irisgrid_shards_silent 0.0", "irisgrid_schedulers 1.0"} <= set(
        lines
    )
    assert any(line.startswith('irisgrid_requests_total{kind="enrol"') for line in lines)


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(own_service, tmp_path):
    """It learns names from the list of subjects, and renames or deletes some."""
    service = own_service
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"query.wait" = 0\n')
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {service.token}", "--seed", "1"]
    command += [
        "--checks",
        "not_a_server_error,content_type_conformance,response_schema_conformance",
    ]
    run = subprocess.run(
        [*command, "--max-examples", "20"], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout


def test_labels_pair_with_images_in_order_and_no_field_is_lost_to_a_repeat(service):
    def enrol(name, *eyes, **more):
        form, files = {"subject": name, "eye": eyes, **more}, [upload(40), upload(41)]
        return service.admin.post("/v1/subjects", data=form, files=files)

    assert problem(enrol("pair", "left", "right", "left")) == (422, "invalid")
    assert problem(enrol(["pair", "other"])) == (422, "invalid")
    assert "enrolled as left" in enrol("pair", "left").json()["detail"]
    enrol("pair ", "left", "right").raise_for_status()
    with irisgrid.open(service.queue) as gallery:
        assert [held.eye for held in gallery.templates("pair")] == ["left", "right"]
    assert service.admin.delete("/v1/subjects?subject=pair").json()["deleted"] == 2
    assert problem(service.admin.delete("/v1/subjects?subject=pair")) == (404, "unknown_subject")


def test_a_request_may_name_as_many_subjects_as_is_stated(service):
    def search(count):
        names = ["p3", *map(str, range(count - 1))]
        return service.admin.post("/v1/identify", data={"exclude": names}, files=[upload(3, 1)])

    assert search(10_000).json()["status"] == "no_match"
    assert "at most 10,000" in search(10_001).json()["detail"]


def test_check_verifies_the_gallery(service):
    templates = service.admin.get("/v1/status").json()["templates"]
    checkup = service.admin.post("/v1/check").json()
    assert checkup == {"intact": templates, "damage": [], "repaired": False, "to_review": []}
