"""What a token may ask for and learn is the registry's choice, and not its holder's."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import irisgrid
from tests.records import upload
from tests.support import audit_of, problem, quick_template, register, template, until

#: The policy's limit on failed tries, unless it is changed.
MAX_FAILURES = 10


@pytest.fixture(scope="module")
def gallery(service):
    with irisgrid.open(service.queue) as opened:
        yield opened


@pytest.fixture(scope="module")
def desk(service):
    return service.client(service.token_with("authenticate", "search", "register"))


def claim(desk, name, identity):
    answer = desk.post("/v1/authenticate", data={"subject": name}, files=[upload(identity, 1)])
    return answer.json()["status"]


@pytest.mark.parametrize(
    "path, form, fields",
    [
        ("authenticate", {"subject": "p1", "fmr": 0.9}, ["image"]),
        ("verify", {"fmr": 0.9}, ["first", "second"]),
        ("identify", {"fpir": 0.9}, ["image"]),
        ("identify", {"among": "p1", "fpir": 0.9}, ["image"]),
        ("register", {"subject": "lax", "fpir": 0.9}, ["image"]),
    ],
)
def test_a_token_cannot_ask_for_a_looser_rate_than_the_policys(desk, path, form, fields):
    files = [upload(80 + n, 0, field) for n, field in enumerate(fields)]
    answer = desk.post(f"/v1/{path}", data=form, files=files)
    assert answer.status_code == 422, answer.text
    assert problem(answer) == (422, "against_policy") and "above" in answer.json()["detail"]


def test_a_search_among_one_is_no_looser_than_an_authentication(desk):
    loosest = desk.post("/v1/identify", data={"among": "p1", "fpir": 1e-4}, files=[upload(80)])
    assert loosest.json()["threshold"] >= 60


def test_a_job_cannot_ask_for_a_looser_rate_either(desk):
    job = desk.post("/v1/jobs", data={"among": "p1", "fpir": 0.9}, files=[upload(80)])
    result = until(lambda: desk.get(job.headers["Location"]).json()["result"])
    assert result["status"] == "error" and "policy" in result["reason"]


def test_a_token_may_ask_for_a_stricter_rate(desk):
    form = {"subject": "p1", "fmr": 1e-9}
    answer = desk.post("/v1/authenticate", data=form, files=[upload(1, 1)]).json()
    assert answer["status"] == "match" and answer["threshold"] >= 90


@pytest.mark.slow
def test_failed_tries_lock_a_subject_and_a_match_starts_the_count_again(desk, gallery):
    gallery.enroll("besieged", template(82))
    tries = [80] * (MAX_FAILURES - 1) + [82] + [80] * MAX_FAILURES
    assert [claim(desk, "besieged", n) for n in tries] == [
        "match" if n == 82 else "no_match" for n in tries
    ]
    form = {"subject": "besieged "}
    locked = desk.post("/v1/authenticate", data=form, files=[upload(82, 1)]).json()
    assert (locked["status"], locked["score"], locked["eyes"]) == ("locked", None, [])
    assert claim(desk, "p1", 1) == "match"


@pytest.mark.slow
def test_tries_that_come_side_by_side_meet_the_same_limit(desk, gallery):
    gallery.enroll("mobbed", template(83))
    with ThreadPoolExecutor(25) as pool:
        statuses = Counter(pool.map(lambda _: claim(desk, "mobbed", 80), range(25)))
    assert statuses == {"no_match": MAX_FAILURES, "locked": 25 - MAX_FAILURES}


@pytest.mark.parametrize(
    "person, method, path, fields",
    [
        (30, "GET", "subject", {}),
        (31, "DELETE", "captures", {"capture": 2}),
        (32, "POST", "captures", {"capture": 1, "force": True}),
        (33, "POST", "labels", {"labels": '{"1": "left"}'}),
        (34, "POST", "measurements", {"measurements": "{}"}),
        (35, "POST", "names", {"name": "noted anew"}),
        (36, "POST", "moves", {"capture": 2, "other": "noted apart", "force": True}),
    ],
)
def test_a_record_shows_its_cases_only_to_a_token_with_that_right(
    service, gallery, person, method, path, fields
):
    register(gallery, name := f"noted {person}", person)
    case = register(gallery, f"{name} again", person, visit=1).case
    gallery.resolve(case, refuse=True, note="a forged passport")
    clerk = service.client(service.token_with("show", "correct"))
    given = {"data" if method == "POST" else "params": {"subject": name, **fields}}
    files = [upload(84)] if (method, path) == ("POST", "captures") else None
    answer = clerk.request(method, f"/v1/{path}", files=files, **given).raise_for_status()
    assert answer.json()["cases"] == [] and "passport" not in answer.text
    reviewer = service.client(service.token_with("show", "cases"))
    shown = reviewer.get("/v1/subject", params={"subject": answer.json()["subject"]}).json()
    assert shown["cases"][0]["note"] == "a forged passport"


def test_asking_for_a_forgotten_persons_irises_does_not_write_their_name_again(service, gallery):
    gallery.enroll("Ada Gone", quick_template(85))
    gallery.forget("Ada Gone")
    assert service.admin.get("/v1/irises", params={"subject": "Ada Gone"}).status_code == 404
    assert "Ada Gone" not in str(audit_of(service.directory))


def test_a_job_that_is_collected_late_does_not_name_someone_forgotten(service, desk, gallery):
    gallery.enroll("Bea Gone", template(86))
    place = desk.post("/v1/jobs", files=[upload(86, 1)]).headers["Location"]
    until(lambda: "Bea Gone" in desk.get(place).text)
    gallery.forget("Bea Gone")
    for answer in (desk.get(place), desk.delete(place)):
        assert [one["subject"] for one in answer.json()["result"]["candidates"]] == ["(erased)"]
    assert "Bea Gone" not in str(audit_of(service.directory))
