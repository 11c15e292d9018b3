import threading

from cluster import fairness
from cluster.remote.compute.batching import Batcher
from tests.support import until


class BlockedWork:
    """A caller's work, each piece of which waits to be let go."""

    def __init__(self, pool, caller, pieces):
        self.gate = threading.Semaphore(0)
        self.futures = [
            pool.submit(caller, lambda: self.gate.acquire(timeout=9)) for _ in range(pieces)
        ]

    def counts(self):
        """The pieces that are done, and those that are running."""
        return sum(f.done() for f in self.futures), sum(f.running() for f in self.futures)


def test_a_lone_caller_has_every_place_and_two_have_half_each():
    pool = fairness.FairPool(4)
    greedy, second = BlockedWork(pool, "greedy", 9), BlockedWork(pool, "second", 9)
    assert (greedy.counts(), second.counts()) == ((0, 4), (0, 2))
    greedy.gate.release(5)
    until(lambda: (greedy.counts(), second.counts()) == ((5, 2), (0, 2)), 5)
    for caller in (greedy, second):
        caller.gate.release(9)


def test_a_share_is_kept_for_a_recent_caller_and_then_given_back(monkeypatch):
    (pool := fairness.FairPool(4)).submit("now and then", int).result()
    greedy = BlockedWork(pool, "greedy", 9)
    assert greedy.counts() == (0, 2)
    monkeypatch.setattr(fairness, "RECENT", 0)
    greedy.gate.release(2)
    until(lambda: greedy.counts() == (2, 4), 5)
    greedy.gate.release(9)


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
