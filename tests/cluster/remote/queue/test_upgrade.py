"""Writes that release 0.2.0 accepted, and left in the queue, in its own messages."""

import uuid
from contextlib import closing

import msgpack
import pytest

import irisgrid
from cluster.local import open_local
from cluster.registry.packets import ListUnchecked
from cluster.remote.queue import messages
from tests.cluster.remote.queue.test_consumer import consuming
from tests.support import quick_template, register, until


def message(action, **fields):
    body = {"id": uuid.uuid4().hex, "caller": "old desk", "token": None, **fields}
    return msgpack.packb({"version": 2, "body": body, "action": action})


def template(identity, visit=0):
    made = quick_template(identity, visit)
    return {"pixels": made.pixels, "digest": made.digest, "problems": [], "surely_upright": False}


def record(subject, identity, visit=0):
    picture = template(identity, visit)
    return {"subject": subject, "template": picture, "eye": None, "measurements": {}, "source": ""}


def enrolment(*records, measures=(), by_mosip=False):
    policy = {"force": by_mosip, "all_or_none": False, "only_new_subjects": by_mosip}
    return message("enrol", records=records, measures=measures, noise=[], policy=policy)


def unchecked(reference):
    about = {"packet": "digest", "problem": "no_iris", "reason": "why", "passes": False}
    return message("noteunchecked", reference=reference, **about)


def every_kind_of_write():
    terms = {"measures": [], "noise": [], "allow_erased": False, "fpir": None}
    parcel = {"records": [{"record": record("f", 6), "time": 5}], "measures": [], "noise": []}
    better = {"template": template(1, 2), "eye": None, "source": "b.png", "force": False}
    twins = [record("a", 1), record("b", 1, 1)]
    return [
        enrolment(*twins, record("c", 3), record("d", 4), measures=["h", "w"]),
        message("register", records=[record("e", 5)], **terms, any_rotation=False),
        message("import", parcel=parcel, allow_erased=False),
        message(
            "opencases", pairs=[{"subjects": ["a", "b"], "score": 99.0, "orientation": "upright"}]
        ),
        message("resolve", case=1, decision="merged", into="a", note="one person"),
        message("replacecapture", subject="a", capture=1, **better),
        message("deletecapture", subject="a", capture=2),
        message("relabel", subject="a", labels=[[3, "left"]], force=False),
        message("remeasure", subject="a", measurements={"h": 1.5}),
        message("dropmeasure", name="w"),
        message("delete", subjects=["c"]),
        message("forget", subjects=["d"]),
        unchecked("x"),
        unchecked("y"),
        message("decideunchecked", reference="x", decision="passed", note=None),
        message("forgetunchecked", reference="y"),
    ]


@pytest.fixture
def gallery(tmp_path):
    with irisgrid.open(tmp_path / "gallery") as opened:
        register(opened, "first", 0)
        yield opened


@pytest.fixture
def deliver(client, gallery, tmp_path):
    def deliver(data):
        client.lanes.submit(ticket := uuid.uuid4().hex, data, "old desk", 60, is_write=True)
        return msgpack.unpackb(until(lambda: client.lanes.collect(ticket, 1)))

    with closing(open_local(tmp_path / "gallery")) as engine, consuming(client, engine.run):
        yield deliver


def test_every_kind_of_write_is_carried_out_and_only_once(deliver, gallery):
    writes = every_kind_of_write()
    for data in writes * 2:
        assert "error" not in deliver(data)
    assert sum(event.caller == "old desk" for event in gallery.events()) == len(writes)
    assert [one.subject for one in gallery.list()] == ["a", "e", "f", "first"]
    (capture,) = gallery.show("a").captures
    assert (capture.source, capture.eye, capture.measurements) == ("b.png", "left", {"h": 1.5})
    assert gallery.case(1).note == "one person" and gallery.status().measures == ("h",)
    assert not any("d" in event.subjects for event in gallery.events())
    (listed,) = gallery.connection.run(ListUnchecked())
    assert (listed.reference, listed.decision) == ("x", "passed")


@pytest.mark.parametrize("by_mosip", [False, True])
def test_only_mosips_enrolment_brings_back_an_erased_name(deliver, gallery, by_mosip):
    gallery.delete("first")
    deliver(enrolment(record("first", 1), by_mosip=by_mosip))
    assert bool(gallery.templates("first")) == by_mosip


def test_a_read_is_refused_since_its_client_could_not_read_the_answer():
    with pytest.raises(irisgrid.InvalidRequest, match=r"version 2.*the same release"):
        messages.decode_request(message("fetch", subject="a"))
