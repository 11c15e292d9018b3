"""The record of events is in order, has no gaps, and is kept for as long as the policy says."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import irisgrid
from tests.cluster.store.support import succeed
from tests.support import quick_template, run_sql

DAY = 86400


def enrol(gallery, people):
    for n in people:
        gallery.enroll(f"p{n}", quick_template(n))


@pytest.mark.slow
def test_a_reader_misses_no_event_of_many_writers_and_searchers(gallery, location):
    rounds = 15

    def work(worker):
        with irisgrid.open(location) as opened:
            own = opened.on_behalf_of(f"worker {worker}")
            for n in range(rounds):
                if worker % 2:
                    own.enroll(name := f"p{worker}-{n}", quick_template(n))
                    (own.forget if n % 2 else own.delete)(name)
                else:
                    own.identify(quick_template(99, 1))
                    with pytest.raises(irisgrid.UnknownCase):
                        own.resolve(1, distinct=True)

    enrol(gallery, [99])
    seen = list(gallery.events())
    with ThreadPoolExecutor(8) as threads:
        workers = [threads.submit(work, worker) for worker in range(8)]
        while not all(worker.done() for worker in workers):
            seen += gallery.events(seen[-1].number, wait=0.1)
    assert [worker.result() for worker in workers] == [None] * 8
    seen += gallery.events(seen[-1].number)
    assert [event.number for event in seen] == list(range(1, 2 + 8 * 2 * rounds))
    assert [event.time for event in seen] == sorted(event.time for event in seen)
    for worker in range(1, 8, 2):
        actions = [event.action for event in seen if event.caller == f"worker {worker}"]
        assert actions == (["enrol", "delete", "enrol", "forget"] * rounds)[: 2 * rounds]


@pytest.mark.parametrize("lost", [2, 4])
def test_check_finds_a_missing_event_and_a_repair_notes_its_loss(gallery, location, lost):
    enrol(gallery, range(4))
    run_sql(location, f"DELETE FROM events WHERE number = {lost}")
    checkup = gallery.check(repair=True)
    assert [f"from number {lost}" in one.problem for one in checkup.damage] == [True]
    assert checkup.repaired and not gallery.check().damage
    events = list(gallery.events())
    assert [event.number for event in events] == list(range(1, len(events) + 1))
    assert [event.number for event in events if event.outcome == "lost"] == [lost]


def test_events_older_than_the_policy_keeps_are_removed_with_their_names(gallery, location):
    enrol(gallery, range(4))
    succeed("policy", location, "--set", "keep_events_days=30")
    run_sql(location, f"UPDATE events SET time = time - {29 * DAY} WHERE number <= 3")
    run_sql(location, f"UPDATE events SET time = time - {2 * DAY} WHERE number <= 2")
    assert [event.number for event in gallery.events()] == [3, 4, 5]
    assert run_sql(location, "SELECT min(number) FROM event_names") == [(3,)]
    assert not list(gallery.audit(subject="p0")) and not gallery.check().damage


def test_expired_events_go_though_no_one_reads_them(gallery, location, monkeypatch):
    monkeypatch.setattr("cluster.store.events.PRUNE_EVERY", 4)
    enrol(gallery, range(2))
    gallery.policy(keep_events_days=1)
    run_sql(location, f"UPDATE events SET time = time - {2 * DAY}")
    enrol(gallery, range(2, 4))
    assert run_sql(location, "SELECT number FROM events ORDER BY number") == [(4,), (5,)]


def test_numbers_go_on_after_all_events_have_expired(gallery, location):
    enrol(gallery, range(2))
    gallery.policy(keep_events_days=1)
    run_sql(location, f"UPDATE events SET time = time - {2 * DAY}")
    gallery.policy()
    enrol(gallery, [2])
    assert [event.number for event in gallery.events()] == [4]
