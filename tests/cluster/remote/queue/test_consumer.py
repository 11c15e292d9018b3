"""The queue on a real Redis, in front of a backend that does as a test says."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

import irisgrid
from cluster.remote.metrics import Metrics
from cluster.remote.queue import consumer, entries, messages, roster
from cluster.remote.queue.client import QueueClient
from cluster.remote.queue.connection import connect
from cluster.remote.queue.embedded import running_redis
from cluster.requests import Delete, Describe, Fetch
from tests.support import until


@pytest.fixture
def client(tmp_path):
    with running_redis(tmp_path) as url, connect(url) as redis:
        entries.claim(redis, "epoch", limit=3)
        roster.report(redis, "scheduler", [1])
        yield QueueClient(url, timeout=20)


@contextmanager
def consuming(client, run):
    stop = threading.Event()
    reader = consumer.Consumer(client.redis, "scheduler", SimpleNamespace(run=run), Metrics())
    with ThreadPoolExecutor() as pool:
        pool.submit(reader.run, stop)
        try:
            yield
        finally:
            stop.set()


def failing(times, attempts):
    def run(request):
        attempts.append(request.id)
        if len(attempts) <= times:
            raise irisgrid.GalleryError("the disk is full")
        return (1,)

    return run


def test_a_job_that_fails_for_a_while_is_tried_again(client):
    with consuming(client, failing(2, attempts := [])):
        assert client.run(Delete(("a",))) == (1,)
    assert len(attempts) == 3 and not client.redis.exists(entries.DEAD_LETTERS)


def test_a_job_that_keeps_failing_is_a_dead_letter_with_its_reason(client, monkeypatch):
    monkeypatch.setattr(consumer, "DELIVERIES", 2)
    with consuming(client, failing(9, attempts := [])), pytest.raises(irisgrid.GalleryError):
        client.run(Delete(("a",), id="doomed"))
    ((_, letter),) = client.redis.xrange(entries.DEAD_LETTERS)
    assert letter == {b"id": b"doomed", b"reason": b"the disk is full"} and len(attempts) == 2


def test_a_full_queue_says_busy_but_still_takes_a_question_about_its_status(client):
    for _ in range(3):
        client.submit(Fetch("a"), 60)
    with pytest.raises(irisgrid.Busy, match="limit of 3"):
        client.run(Fetch("a"))
    client.submit(Describe(), 60)
    assert client.redis.xlen(entries.REQUESTS) == 4


def test_past_its_deadline_a_read_is_dropped_and_a_write_is_not(client):
    read, write = Fetch("a"), Delete(("a",))
    numbers = [client.submit(request, 0.01) for request in (read, write)]
    time.sleep(0.05)
    with consuming(client, failing(0, attempts := [])):
        until(lambda: not client.redis.xlen(entries.REQUESTS))
    assert attempts == [write.id]
    with pytest.raises(irisgrid.TimedOut):
        messages.decode_answer(read, entries.look_up(client.redis, numbers[0], read.id)[1])
    assert 0 < client.redis.ttl(entries.answer_key(write.id)) <= entries.ANSWER_LIFETIME


def test_a_slow_job_is_not_taken_from_its_scheduler(client, monkeypatch):
    monkeypatch.setattr(consumer, "ABANDONED", 2)
    attempts = []

    def slow(request):
        attempts.append(request.id)
        time.sleep(3.5)
        return (1,)

    with consuming(client, slow), consuming(client, slow):
        assert client.run(Delete(("a",))) == (1,)
    assert len(attempts) == 1
