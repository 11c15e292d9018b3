"""The adapter's frames, against a stand-in for the broker that a stock MOSIP runs."""

import json
from contextlib import closing, contextmanager

import pytest

from irisgrid.mosip import broker
from irisgrid.mosip.broker import Broker, Session
from irisgrid.mosip.dialects import CLASSIC
from irisgrid.mosip.dispatch import AT_ONCE
from tests.irisgrid.mosip.artemis import SERVER, Artemis, Message
from tests.irisgrid.mosip.stand_in import message
from tests.support import until

REQUESTS, REPLIES = "mosip-to-abis", "abis-to-mosip"


@contextmanager
def subscribed(artemis):
    with closing(Session(Broker(artemis.url, REQUESTS, REPLIES))) as session:
        session.open()
        yield session


@pytest.mark.parametrize("server", [SERVER, None], ids=["named", "nameless"])
def test_requests_are_heard_and_answered_in_kind_on_mosips_queues(server):
    with Artemis(server) as artemis, subscribed(artemis) as session:
        artemis.put(REQUESTS, Message(b"text"), Message(b"bytes", is_bytes=True))
        for _ in range(2):
            frame = session.frames.get(timeout=60)
            session.respond(frame, frame.body.upper())
        assert list(artemis.queues[REPLIES]) == [Message(b"TEXT"), Message(b"BYTES", True)]
        until(lambda: not artemis.consumers[0].unacknowledged)
        assert not artemis.queues[REQUESTS]


def test_classics_frames_would_reach_neither_queue(monkeypatch):
    monkeypatch.setattr(broker, "dialect_of", lambda server: CLASSIC)
    with Artemis() as artemis, subscribed(artemis):
        artemis.put(REQUESTS, Message(b"unheard"))
        assert list(artemis.queues[REQUESTS]) == [Message(b"unheard")]


def test_the_window_fills_the_adapters_threads_and_leaves_the_rest_in_the_broker():
    url = "https://api-internal.mosip.example/v1/datashare/get/" + "policy/partner/key" * 6
    insert = json.dumps(message("insert", referenceId="r" * 36, referenceURL=url)).encode()
    with Artemis() as artemis, subscribed(artemis):
        artemis.put(REQUESTS, *[Message(insert)] * 1000)
        assert AT_ONCE <= len(artemis.consumers[0].unacknowledged) <= 3 * AT_ONCE


def test_what_was_not_answered_comes_again_in_order():
    with Artemis() as artemis:
        artemis.put(REQUESTS, *(Message(body) for body in (b"1", b"2", b"3")))
        with subscribed(artemis) as session:
            frames = [session.frames.get(timeout=60) for _ in range(3)]
            session.respond(frames[1], b"done")
        with subscribed(artemis) as session:
            assert [session.frames.get(timeout=60).body for _ in range(2)] == [b"1", b"3"]


def test_a_refused_subscription_is_not_taken_for_ready():
    with (
        Artemis(forbidden=[REQUESTS]) as artemis,
        pytest.raises(ConnectionError, match="subscription"),
        subscribed(artemis),
    ):
        pass
