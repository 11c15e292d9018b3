"""The queue on a real Redis, in front of a backend that does as a test says."""

import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

import irisgrid
from cluster.model.answers import Erasure, Registration
from cluster.model.capture import Record
from cluster.registry.administering import Describe
from cluster.registry.browsing import Fetch
from cluster.registry.erasing import Delete
from cluster.registry.identifying import Identify
from cluster.registry.registering import Register
from cluster.remote.metrics import Metrics
from cluster.remote.queue import consumer, lanes, messages
from scheduler.found import Found
from tests.support import quick_template, until

DELETED = (Erasure("a", 1, found=True),)


@contextmanager
def consuming(client, run):
    stop, backend = threading.Event(), SimpleNamespace(run=run)
    reader = consumer.Consumer(client.lanes, uuid.uuid4().hex, backend, Metrics())
    with ThreadPoolExecutor() as pool:
        running = pool.submit(reader.run, stop)
        try:
            yield
        finally:
            stop.set()
    running.result()


def failing(times, attempts, error=irisgrid.ClusterError):
    def run(request, control):
        attempts.append(request.id)
        if len(attempts) <= times:
            raise error("the disk is full")
        return DELETED if request.is_write else ()

    return run


def endless(begun):
    """Reads go on until they are stopped, but for those of the caller `quick`."""

    def run(request, control):
        begun.append(request)
        while not request.is_write and request.caller != "quick":
            control.proceed()
            time.sleep(0.02)
        return DELETED if request.is_write else ()

    return run


def submit(client, request, timeout=60):
    client.submit(request, request.id, timeout)
    return request


def answer_to(client, request):
    return messages.decode_answer(type(request), until(lambda: client.lanes.look_up(request.id)[1]))


def test_a_job_that_fails_for_a_while_is_tried_again(client):
    with consuming(client, failing(2, attempts := [])):
        assert client.run(Delete(("a",))) == DELETED
    assert len(attempts) == 3 and not client.redis.exists(lanes.DEAD_LETTERS)


@pytest.mark.parametrize("error, tries", [(irisgrid.ClusterError, 2), (irisgrid.DamagedGallery, 1)])
def test_a_job_that_keeps_failing_is_a_dead_letter_with_its_reason(
    client, monkeypatch, error, tries
):
    monkeypatch.setattr(consumer, "DELIVERIES", 2)
    with consuming(client, failing(9, attempts := [], error)), pytest.raises(error):
        client.run(Delete(("a",), id="doomed"))
    ((_, letter),) = client.redis.xrange(lanes.DEAD_LETTERS)
    assert letter == {b"id": b"doomed", b"reason": b"the disk is full"} and len(attempts) == tries


def test_writes_wait_out_any_outage_of_the_store_and_keep_their_order(client, monkeypatch):
    monkeypatch.setattr(consumer, "DELIVERIES", 2)
    monkeypatch.setattr(consumer, "OUTAGE_PAUSE", 0)
    writes = [submit(client, Delete((str(n),), caller=f"c{n % 3}"), 0.01) for n in range(40)]
    backend = failing(30, attempts := [], irisgrid.GalleryError)
    with consuming(client, backend), consuming(client, backend):
        assert [answer_to(client, write) for write in writes] == [DELETED] * 40
    assert attempts == [writes[0].id] * 30 + [write.id for write in writes]


def test_in_an_outage_a_read_waits_until_its_deadline_but_a_status_does_not(client):
    with consuming(client, failing(999, attempts := [], irisgrid.GalleryError)):
        with pytest.raises(irisgrid.GalleryError, match="disk is full"):
            client.run(Describe())
        with pytest.raises(irisgrid.TimedOut):
            answer_to(client, submit(client, Fetch("a"), 2))
    assert len(attempts) > 2


def test_a_caller_leaves_room_in_the_queue_for_others_for_writes_and_for_a_status(client):
    client.redis.set(lanes.LIMIT, 4)
    for caller in ("greedy", "greedy", "second", "third"):
        if caller == "second":
            with pytest.raises(irisgrid.Busy, match=r"has 2 of the 2 requests.*limit of 4"):
                client.run(Fetch("a", caller="greedy"))
        submit(client, Fetch("a", caller=caller))
    with pytest.raises(irisgrid.Busy, match="limit of 4"):
        client.run(Fetch("a", caller="fourth"))
    submit(client, Describe())
    submit(client, Delete(("a",), caller="greedy"))
    assert client.lanes.depth() == 6


def test_one_callers_searches_hold_up_neither_another_nor_a_write(client, monkeypatch):
    monkeypatch.setattr(consumer, "GRACE", 0)
    for _ in range(60):
        submit(client, Fetch("a", caller="greedy"))
    with consuming(client, endless(begun := [])):
        until(lambda: len(begun) == consumer.CONCURRENCY)
        assert client.run(Fetch("a", caller="quick")) == ()
        assert client.run(Delete(("a",), caller="greedy")) == DELETED
    # A scheduler that stops gives back what it could not finish.
    assert client.lanes.depth() == len(client.lanes.take("next", {}, 99, 99)) == 60


def test_a_search_stops_at_its_deadline_or_when_it_is_cancelled(client):
    late, unwanted = submit(client, Fetch("a"), 1), submit(client, Fetch("b"))
    stopped = []

    def run(request, control):
        try:
            endless(begun)(request, control)
        finally:
            stopped.append(request)

    begun = []
    with consuming(client, run):
        with pytest.raises(irisgrid.TimedOut, match="during the search"):
            answer_to(client, late)
        client.cancel(unwanted.id, 60)
        until(lambda: stopped == [late, unwanted], 5)
        with pytest.raises(irisgrid.Cancelled):
            answer_to(client, unwanted)


def test_past_its_deadline_a_read_is_dropped_and_a_write_is_not(client):
    read, write = (submit(client, request, 0.01) for request in (Fetch("a"), Delete(("a",))))
    time.sleep(0.05)
    with consuming(client, failing(0, attempts := [])):
        until(lambda: not client.lanes.depth())
    assert attempts == [write.id]
    with pytest.raises(irisgrid.TimedOut):
        answer_to(client, read)
    assert 0 < client.redis.ttl(f"irisgrid:answer:{write.id}") <= lanes.ANSWER_LIFETIME


@pytest.mark.slow
def test_a_slow_job_is_not_taken_from_its_scheduler(client, monkeypatch):
    for module in (consumer, lanes):
        monkeypatch.setattr(module, "LEASE", 2)
    attempts = []

    def slow(request, control):
        attempts.append(request.id)
        time.sleep(3.5)
        return DELETED

    with consuming(client, slow), consuming(client, slow):
        assert client.run(Delete(("a",))) == DELETED
    assert len(attempts) == 1


def test_a_redis_whose_memory_is_full_says_busy_and_drains(client):
    def search():
        return Identify((quick_template(0),))

    searches = [submit(client, search()) for _ in range(90)]
    client.redis.config_set("maxmemory", client.redis.info()["used_memory"] - 10**6)
    with pytest.raises(irisgrid.Busy, match="memory is full"):
        client.run(search())
    with consuming(client, lambda *_: Found((), 1, 1)):
        assert [answer_to(client, one) for one in searches] == [Found((), 1, 1)] * 90
        assert client.run(search()) == Found((), 1, 1)


def test_a_redis_that_comes_back_empty_is_served_again(client):
    with consuming(client, failing(0, [])):
        assert client.run(Fetch("a")) == ()
        client.redis.flushall()
        assert client.run(Delete(("a",))) == DELETED


def test_a_registration_holds_up_no_write_and_outlasts_its_deadline_and_an_outage(
    client, monkeypatch
):
    monkeypatch.setattr(consumer, "DELIVERIES", 1)
    scanned, attempts = threading.Event(), []

    def run(request, control):
        if isinstance(request, Delete):
            return DELETED
        attempts.append(request.id)
        scanned.wait()
        control.proceed()
        if len(attempts) < 3:
            raise (irisgrid.GalleryError, irisgrid.ClusterError)[len(attempts) - 1]("it is down")
        return Registration("a", "enrolled")

    registration = submit(client, Register("a", (Record("a", quick_template(0)),)), timeout=0.001)
    with consuming(client, run):
        until(lambda: attempts)
        assert client.run(Delete(("b",))) == DELETED
        scanned.set()
        assert answer_to(client, registration).status == "enrolled"
