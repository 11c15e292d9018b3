"""The registry's calls, which pass through the queue of a real cluster."""

import json
from concurrent.futures import ThreadPoolExecutor

import irisgrid
from tests.records import upload
from tests.support import audit_of, problem, register


def at_desk(client, name, person, visit=0, path="register", headers=None, **more):
    form = {"subject": name, "eye": ["left", "right"], **more}
    files = [upload(person, visit), upload(person + 1, visit)]
    return client.post(f"/v1/{path}", data=form, files=files, headers=headers)


def test_a_desk_registers_and_authenticates_and_a_reviewer_settles(service):
    desk = service.client(service.token_with("register", "authenticate"))
    key = {"Idempotency-Key": "form 1"}
    for _ in range(2):
        assert at_desk(desk, "desk/a", 60, headers=key).json()["status"] == "enrolled"
    duplicate = at_desk(desk, "desk/b", 60, 1).json()
    assert duplicate["status"] == "duplicate" and duplicate["candidates"][0]["subject"] == "desk/a"
    claims = [at_desk(desk, name, 60, 1, "authenticate").json() for name in ("desk/a", "p1", "x")]
    assert [claim["status"] for claim in claims] == ["match", "no_match", "unknown_subject"]
    place, admin = f"/v1/cases/{duplicate['case']}", service.admin
    listed = admin.get("/v1/cases", params={"after": duplicate["case"] - 1}).json()
    assert listed == {"cases": [admin.get(place).json()], "next": None}
    form = {"subject": "desk/a", "case": duplicate["case"]}
    pairs = admin.post("/v1/side-by-side", data=form).json()["pairs"]
    assert {(p["verdict"], p["first"]["eye"], p["second"]["eye"]) for p in pairs} == {
        ("same", "left", "left"),
        ("same", "right", "right"),
    }
    settled = admin.post(place, data={"distinct": True, "note": "twins"}).json()
    assert (settled["outcome"], settled["settled_by"]) == ("distinct", "admin")
    assert problem(admin.post(place, data={"refuse": True})) == (409, "settled")
    assert problem(admin.get("/v1/cases/99999")) == (404, "unknown_case")
    first = admin.get("/v1/subjects", params={"start": "desk/", "limit": 1}).json()
    assert first == {"subjects": [{"subject": "desk/a", "templates": 2}], "next": "desk/b"}
    entries = admin.get("/v1/audit", params={"subject": "desk/b"}).json()["entries"]
    assert [entry["action"] for entry in entries] == [
        "register", "show case", "show irises", "resolve"
    ]  # fmt: skip
    assert entries[0]["caller"] == "only register authenticate"


def test_a_record_is_corrected_exported_forgotten_and_imported(service):
    admin, own = service.admin, {"subject": "corrected"}
    at_desk(admin, "corrected", 62, measurements=json.dumps({"year": 1970}))
    admin.post("/v1/labels", data=own | {"labels": '{"1": "right", "2": "left"}'})
    admin.post("/v1/measurements", data=own | {"measurements": '{"year": 1907}'})
    admin.post("/v1/captures", data=own | {"capture": 1}, files=[upload(62, 1)])
    record = admin.delete("/v1/captures", params=own | {"capture": 2}).json()
    assert record == admin.get("/v1/subject", params=own).json()
    (capture,) = record["captures"]
    assert (capture["capture"], capture["eye"], capture["source"]) == (3, "right", "eye 62.png")
    assert record["measurements"] == {"year": 1907}
    exported = admin.get("/v1/export", params={"subjects": ["corrected"]}).content
    assert admin.delete("/v1/subjects", params=own | {"forget": True}).json()["audit_entries"] == 7
    assert not any("corrected" in entry.subjects for entry in audit_of(service.directory))
    assert problem(admin.get("/v1/export?subjects=corrected")) == (404, "unknown_subject")
    assert problem(admin.post("/v1/import", files={"export": exported[:-9]})) == (422, "invalid")
    for allowed, status in ((False, "error"), (True, "copied")):
        added = admin.post("/v1/import", data={"allow_erased": allowed}, files={"export": exported})
        assert [one["status"] for one in added.json()] == [status]
    assert admin.get("/v1/subject", params=own).json()["captures"] == [capture | {"capture": 1}]


def test_of_eight_clients_of_the_queue_exactly_one_enrols(service):
    with irisgrid.open(service.queue) as gallery, ThreadPoolExecutor(8) as pool:

        def status(desk, person):
            own = gallery.on_behalf_of(f"desk {desk}")
            return register(own, f"race {person}-{desk}", person, visit=desk).status

        for person in range(5):
            statuses = sorted(pool.map(status, range(8), [person] * 8))
            assert statuses == ["duplicate"] * 7 + ["enrolled"]
        gallery.delete(*(one.subject for one in gallery.list() if one.subject.startswith("race")))


def captures_of(service, name):
    record = service.admin.get("/v1/subject", params={"subject": name}).json()
    return [(capture["eye"], capture["source"]) for capture in record["captures"]]


def test_a_merge_leaves_a_strangers_eye_out_and_is_undone(service):
    reviewer = service.client(service.token_with("resolve", "cases"))
    at_desk(service.admin, "kept", 90)
    form, files = {"subject": "mixed", "eye": ["left", "right"]}, [upload(90, 1), upload(92)]
    case = service.admin.post("/v1/register", data=form, files=files).json()["case"]
    place, merge = f"/v1/cases/{case}", {"merge_into": "kept"}
    for path, form, words in (
        (f"{place}/reopen", {}, "is open"),
        (place, merge, "capture 2 of 'mixed' does not show"),
        (place, merge | {"leave_out": 3}, "no capture 3 to leave out, but only 1, 2"),
        (place, merge | {"leave_out": [1, 2]}, "leaves out every capture"),
        (place, {"refuse": True, "leave_out": 2}, "only where they would join"),
    ):
        answer = reviewer.post(path, data=form)
        assert problem(answer) == (422, "invalid") and words in answer.json()["detail"]
    merged = reviewer.post(place, data=merge | {"leave_out": 2}).json()
    assert [source for _, source in captures_of(service, "kept")] == [
        f"eye {n}.png" for n in (90, 91, 90)
    ]
    assert "merged into 'kept'" in service.admin.get("/v1/irises?subject=mixed").json()["detail"]

    undo = {"data": {"note": "twins"}, "headers": {"Idempotency-Key": "undo"}}
    again, repeat = (reviewer.post(f"{place}/reopen", **undo).json() for _ in range(2))
    assert again == repeat and (again["applicant"], again["reopened_because"]) == ("mixed", "twins")
    assert reviewer.get(place).json() == merged | {"reopened_as": again["case"]}
    assert len(captures_of(service, "kept")) == 2
    for stale in (reviewer.post(f"{place}/reopen"), reviewer.post(place, data=merge)):
        assert problem(stale) == (409, "settled") and f"case {again['case']}" in stale.text
    assert problem(reviewer.post("/v1/cases/99999/reopen")) == (404, "unknown_case")


def test_a_misfiled_capture_is_moved_and_a_subject_is_renamed(service):
    def correct(path, **form):
        return clerk.post(f"/v1/{path}", data=form)

    clerk = service.client(service.token_with("correct"))
    at_desk(service.admin, "misfiled", 94)
    service.admin.post("/v1/subjects", data={"subject": "owner"}, files=[upload(95, 1)])
    at_desk(service.admin, "bystander", 96)
    move = {"subject": "misfiled", "capture": 2}
    for answer, expected, words in (
        (correct("moves", **move, other="bystander"), "invalid", "2 of 'misfiled' does not"),
        (correct("moves", **move, other="onwer"), "unknown_subject", "'onwer'"),
        (correct("moves", **move, other="misfiled"), "invalid", "already"),
        (correct("moves", subject="owner", capture=7, other="p1"), "invalid", "no capture 7"),
        (correct("names", subject="owner", name="bystander"), "invalid", "someone else"),
        (correct("names", subject="owner", name="(erased)"), "invalid", "no one's name"),
        (correct("names", subject="owner", name=" "), "invalid", "1 to 256 characters"),
    ):
        assert problem(answer)[1] == expected and words in answer.json()["detail"]
    assert len(correct("moves", **move, other="owner").json()["captures"]) == 1
    renamed = correct("names", subject="owner", name="rightful").json()
    assert (renamed["subject"], renamed["other_names"]) == ("rightful", ["owner"])
    assert [source for _, source in captures_of(service, "rightful")] == ["eye 95.png"] * 2
    assert "now called 'rightful'" in correct("names", subject="owner", name="x").json()["detail"]


def test_someone_with_no_iris_is_registered_by_exception_and_may_give_one_later(service):
    desk = service.client(service.token_with("register", "authenticate"))
    own = {"subject": "bandaged"}
    for form, words in ((own, "at least one image"), (own | {"exception": " "}, "a reason is")):
        answer = desk.post("/v1/register", data=form)
        assert problem(answer) == (422, "invalid") and words in answer.json()["detail"]
    form = own | {"exception": "both eyes are bandaged"}
    assert desk.post("/v1/register", data=form).json()["status"] == "enrolled"
    record = service.admin.get("/v1/subject", params=own).json()
    assert (record["exception"], record["captures"]) == (form["exception"], [])
    assert "no iris is enrolled" in service.admin.get("/v1/irises", params=own).json()["detail"]
    assert at_desk(desk, "bandaged", 98, path="authenticate").json()["status"] == "rejected"
    assert at_desk(desk, "bandaged", 98).json()["status"] == "enrolled"
    assert at_desk(desk, "bandaged", 98, 1, "authenticate").json()["status"] == "match"


def test_an_erased_name_is_enrolled_again_only_on_purpose(service):
    def enrol(**more):
        return service.admin.post("/v1/subjects", data=own | more, files=[upload(88)])

    own = {"subject": "returning"}
    enrol().raise_for_status()
    service.admin.delete("/v1/subjects", params=own).raise_for_status()
    assert problem(refusal := enrol()) == (422, "invalid") and "was erased" in refusal.text
    assert [one["status"] for one in enrol(allow_erased=True).json()] == ["enrolled"]
