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
        "register", "showcase", "fetchapplicant", "resolve"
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
