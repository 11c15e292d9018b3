import uuid
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from cluster.control import RequestControl
from cluster.engine import Engine
from cluster.local import LocalCompute
from cluster.model.buckets import BUCKETS
from cluster.model.capture import Record
from cluster.registry.enrolling import Enrol
from cluster.registry.erasing import Delete
from cluster.search.candidates import ShardStreams
from cluster.search.resources import Resources
from cluster.shards.follower import Follower
from cluster.shards.index import PageRequest, ProcessorIndex, Query, processor
from cluster.store import Store
from scheduler.merge import MergedStream
from scheduler.protocols import START, PageWanted
from tests.support import quick_template
from tests.workers.ranking.test_scan import sketches_of, stated_scores
from workers.ranking.order import CAP, UNMEASURED, ProbeMeasurements
from workers.ranking.sketch import STEPS, make_weights

NAMES = ("a", "b", "c")
PROBE = make_weights(quick_template(0, visit=9).strip)


@pytest.fixture
def store(location):
    store = Store(location, create=True)
    yield store
    store.close()


def write(store, request):
    """The shards under test are not the writer's, as in a cluster."""
    Engine(Resources(store, LocalCompute(store, 1))).run(request)


class Queue(MergedStream):
    """It asks the shards for itself."""

    def __init__(self, compute, asked, size, by_measurements):
        super().__init__(compute.shards.count)
        self.streams, self.page = (
            ShardStreams(compute.shards, [asked], RequestControl()),
            (size, by_measurements),
        )

    def take(self, most):
        while spent := self.spent():
            pages = self.streams.pages([PageWanted(0, *one, *self.page) for one in spent.items()])
            self.add(dict(zip(spent, pages, strict=True)))
        return super().take(most)


class Shard:
    """One of all the buckets."""

    def __init__(self, store):
        self.follower = Follower(store, range(BUCKETS), ProcessorIndex)

    def pages(self, requests):
        return self.follower.catch_up().search(requests)


def page_of(shard, asked, size):
    return shard.pages([PageRequest(asked, START, size, False)])[0]


def enrol(store, people):
    """`people` maps a subject's name to an identity and measurements."""
    records = [
        Record(name, quick_template(identity), None, dict(zip(NAMES, values, strict=False)))
        for name, (identity, values) in people.items()
    ]
    for start in range(0, len(records), 250):
        write(store, Enrol(tuple(records[start : start + 250]), NAMES))


def query(store, measured=UNMEASURED, excluded=()):
    state = store.state()
    keys = np.array(sorted(store.ids_of(excluded).values()), np.int64)
    return Query(
        uuid.uuid4().hex, state.stamp, state.newest, PROBE[None], [[1]], False, measured, keys
    )


def stated_t(score, values, measured):
    texture = 36 - np.clip(-score / STEPS, 0, 6) ** 2
    both = ~np.isnan(gap := measured.values - values)
    distance = gap[both] @ np.linalg.solve(measured.covariance[np.ix_(both, both)], gap[both])
    return texture + min(CAP, distance)


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.slow
def test_merged_order_equals_a_brute_force_sort(seed, store, monkeypatch):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(processor, "LARGEST_RUN", int(random.choice([50, 300, 1000])))
    missing = random.choice([0, 0.1, 0.5, 1], 3, p=[0.3, 0.4, 0.25, 0.05])

    def measurements():
        return np.where(random.random(3) < missing, np.nan, random.integers(-12, 12, 3))

    # Many people share a texture, the probe's among them, so that there are ties and low t values.
    people = {f"p{n}": (max(0, random.integers(-20, 30)), measurements()) for n in range(600)}
    compute = LocalCompute(store, int(random.choice([1, 2, 3, 7])))
    names, deleted = list(people), set()
    for part in np.split(names, np.sort(random.integers(1, 600, 4))):
        enrol(store, {name: people[name] for name in part})
        Queue(compute, query(store), 1, False).take(1)
        gone = tuple(name for name in part.tolist() if random.random() < 0.1)
        write(store, Delete(gone))
        deleted.update(gone)
    root = random.normal(size=(3, 5)) * random.choice([0.3, 1, 3])
    measured, excluded = ProbeMeasurements(measurements(), root @ root.T), set(names[::17])
    asked = query(store, measured, excluded)
    enrol(store, {"too late": (0, measured.values)})
    Queue(compute, query(store), 1, False).take(1)

    queue = Queue(compute, asked, int(random.choice([1, 5, 64, 999])), True)
    merged = []
    while batch := queue.take(int(random.integers(1, 50))):
        merged += batch
        if random.random() < 0.05:
            compute.shards.forget(asked.id)
    compute.close()

    ids = store.ids_of(names)
    scores = stated_scores(PROBE, sketches_of(quick_template(n).strip for n in range(30)))[0]
    stated = sorted(
        (round(stated_t(scores[identity], values, measured), 8), scores[identity], order, name)
        for order, (name, (identity, values)) in enumerate(people.items())
        if name not in deleted | excluded
    )
    assert [candidate.subject for candidate in merged] == [ids[row[3]] for row in stated]
    assert [candidate.t for candidate in merged] == pytest.approx([row[0] for row in stated])


@pytest.mark.slow
def test_pruning_scans_less_when_the_first_measurement_is_informative(store):
    years = np.random.default_rng(0).integers(1930, 2010, 3000).astype(float)
    enrol(store, {f"p{n}": (1 + n % 40, [year]) for n, year in enumerate(years)})
    enrol(store, {"mate": (0, [1975.0])})
    compute, scanned = LocalCompute(store, 2), {}
    for name, year, noise in (("good", 1976, 1), ("vague", 1976, 40), ("absent", np.nan, 1)):
        measured = ProbeMeasurements(np.array([year], float), np.array([[noise**2]], float))
        queue = Queue(compute, query(store, measured), 10, True)
        assert queue.take(1)[0].subject == store.ids_of(["mate"])["mate"]
        scanned[name] = queue.scanned
    compute.close()
    assert scanned["good"] < 400 and scanned["vague"] == scanned["absent"] == 3001


def test_writes_leave_the_bulk_of_a_shard_as_it_is_and_deletion_blanks_memory(store):
    enrol(store, {f"p{n}": (1 + n % 40, [float(n)]) for n in range(1000)})
    shard = Shard(store)
    page_of(shard, query(store), 1)
    (bulk,) = shard.follower.index.runs
    for n in range(60):
        enrol(store, {f"new{n}": (n, [float(n)])})
        write(store, Delete((f"p{n}",)))
        page_of(shard, query(store), 1)
    assert shard.follower.index.runs[0] is bulk and len(shard.follower.index.runs) <= 7
    sketches = bulk.sketches.rows()
    assert not sketches[:60].any() and sketches[60].any()
    assert np.isnan(bulk.measurements[:60]).all() and not np.isin(bulk.keys, range(1, 59)).any()


def test_a_shard_reloads_when_the_store_goes_back_in_time(tmp_path):
    """As after a restore by the database's own tools, which keeps the epoch."""
    with closing(Store(tmp_path, create=True)) as store:
        enrol(store, {"before": (1, [])})
        store.purge()
        backup = (tmp_path / "gallery.sqlite").read_bytes()
        enrol(store, {"undone": (2, []), "also undone": (3, [])})
        shard = Shard(store)
        page_of(shard, query(store), 9)
        store.close()
        (tmp_path / "gallery.sqlite").write_bytes(backup)
        enrol(store, {"after": (0, [])})
        page = page_of(shard, query(store), 9)
        ids = store.ids_of(["after", "before"])
    assert [c.subject for c in page.candidates] == [ids["after"], ids["before"]]


def test_a_long_scan_returns_between_its_parts_and_gives_the_same_candidates(store, monkeypatch):
    monkeypatch.setattr(processor, "LARGEST_RUN", 100)
    enrol(store, {f"p{n}": (n % 40, []) for n in range(500)})
    shard = Shard(store)
    whole = page_of(shard, query(store), 20)
    monkeypatch.setattr("cluster.shards.index.paging.SCAN_AT_ONCE", 150 * 8)
    request = PageRequest(query(store), START, 20, False)
    pages = [shard.pages([request])[0] for _ in range(3)]
    assert [(page.candidates, page.cursor) for page in pages[:2]] == [([], START)] * 2
    assert pages[2] == whole


def test_probes_that_share_a_pass_get_the_pages_that_they_would_alone(store, monkeypatch):
    monkeypatch.setattr(processor, "LARGEST_RUN", 100)
    enrol(store, {f"p{n}": (n % 40, [n % 7]) for n in range(500)})
    shard, measured = Shard(store), ProbeMeasurements(np.array([3.0]), np.eye(1))
    requests = [
        PageRequest(
            replace(query(store, measured), views=views, refined=n % 2 == 0), START, 5 + n, n > 1
        )
        for n, views in enumerate(make_weights(quick_template(n, 1).strip)[None] for n in range(4))
    ]
    together = shard.pages(requests)
    assert together == [Shard(store).pages([request])[0] for request in requests]
    assert [page.candidates[0].subject % 40 for page in together] == [1, 2, 3, 4]


def test_a_search_of_the_earlier_records_scans_few_of_the_later(store):
    enrol(store, {f"p{n}": (n % 40, []) for n in range(1000)})
    page = page_of(Shard(store), replace(query(store), newest=100), 1000)
    assert sorted(c.record for c in page.candidates) == list(range(1, 101)) and page.scanned <= 128
