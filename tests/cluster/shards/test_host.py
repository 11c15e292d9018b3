from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from cluster.model.buckets import BUCKETS, bucket_of, buckets_of
from cluster.registry.erasing import Delete
from cluster.shards.host import Assignment, Host, NotHeld
from cluster.shards.index import PageRequest
from cluster.shards.ranges.shard_map import equal_parts
from cluster.store import Store
from scheduler.protocols import START
from tests.cluster.shards.test_shard import enrol, query, write

HALF = range(BUCKETS // 2)


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path, create=True)) as opened:
        enrol(opened, {f"p{n}": (n % 40, [n]) for n in range(300)})
        yield opened


@pytest.fixture
def host(store):
    with ThreadPoolExecutor() as threads:
        (host := Host(store, threads)).assign(Assignment(1, equal_parts(3)))
        host.keep_up()
        yield host


def everyone(host, store, span=range(BUCKETS)):
    return host.pages([span], [PageRequest(query(store), START, 1000, False)])[0].candidates


def test_shards_are_cut_and_joined_from_memory_though_they_lag_differently(
    host, store, monkeypatch
):
    enrol(store, {f"new{n}": (n, [n]) for n in range(30)})
    write(store, Delete(tuple(f"p{n}" for n in range(30))))
    everyone(host, store, equal_parts(3)[0])
    monkeypatch.setattr("cluster.shards.follower.Follower._load", None)
    for version, count in enumerate((2, 7, 1), 2):
        host.assign(Assignment(version, equal_parts(count)))
        host.keep_up()
        assert [shard.buckets for shard in host.loaded()] == equal_parts(count)
        assert sorted(c.record for c in everyone(host, store)) == list(range(31, 331))


def test_part_of_a_shard_gives_just_its_own_candidates(host, store):
    own = [c for c in everyone(host, store) if bucket_of(c.subject) in HALF]
    assert everyone(host, store, HALF) == own and 100 < len(own) < 200


def test_buckets_that_have_moved_away_are_refused_and_an_older_map_is_ignored(host, store):
    host.assign(Assignment(3, [HALF]))
    host.assign(Assignment(2, equal_parts(1)))
    host.keep_up()
    assert [shard.templates for shard in host.loaded()] == [len(everyone(host, store, HALF))]
    with pytest.raises(NotHeld):
        everyone(host, store)


def test_many_peoples_buckets_are_those_of_each():
    people = np.random.default_rng(0).integers(1, 2**62, 500)
    assert buckets_of(people).tolist() == [bucket_of(person) for person in people.tolist()]
