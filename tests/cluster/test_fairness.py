import threading
from collections import Counter

import pytest

from cluster import fairness
from cluster.remote.compute.batching import Batcher
from tests.support import until


@pytest.fixture
def held():
    """Work that notes its caller, and then waits to be let go."""
    begun, gate = [], threading.Semaphore(0)
    yield begun, gate, lambda caller: lambda: (begun.append(caller), gate.acquire())
    gate.release(1000)


def test_a_lone_caller_has_every_place_and_two_have_half_each(held):
    (begun, gate, work), pool = held, fairness.FairPool(4)
    for caller in ["greedy"] * 20 + ["second"] * 20:
        pool.submit(caller, work(caller))
    until(lambda: Counter(begun) == {"greedy": 4, "second": 2})
    running = list(begun)
    gate.release(6)
    until(lambda: len(begun) >= 10)
    assert Counter(begun[len(running) : 10]) == {"greedy": 2, "second": 2}


def test_a_share_is_kept_for_a_recent_caller_and_then_given_back(held, monkeypatch):
    (begun, gate, work), pool = held, fairness.FairPool(4)
    pool.submit("now and then", int).result()
    futures = [pool.submit("greedy", work("greedy")) for _ in range(9)]
    assert sum(future.running() for future in futures) == 2
    monkeypatch.setattr(fairness, "RECENT", 0)
    gate.release()
    until(lambda: len(begun) == 5)


def test_a_batch_holds_one_callers_calls_up_to_a_weight_and_none_that_is_cancelled():
    batches, gate = [], threading.Event()

    def send(calls):
        gate.wait()
        batches.append(calls)
        return [-call for call in calls]

    batcher = Batcher(send, lambda call: call / 10, 1)
    first = batcher.submit("a", 1)
    until(first.running)
    futures = {call: batcher.submit("a", call) for call in (2, 3, 4, 5, 20)}
    futures[6] = batcher.submit("b", 6)
    futures.pop(3).cancel()
    gate.set()
    assert all(future.result() == -call for call, future in futures.items())
    assert sorted(call for batch in batches for call in batch) == [1, 2, 4, 5, 6, 20]
    assert [6] in batches and [20] in batches and [2, 4] in batches
