import os
import subprocess
import sys
import time
import uuid
from contextlib import closing
from dataclasses import replace

import pytest

from cluster.local import open_local
from cluster.model.capture import Record
from cluster.registry.browsing import Fetch, ShowCase
from cluster.registry.enrolling import Enrol, EnrolPolicy
from cluster.registry.erasing import Delete
from cluster.registry.reopening import Reopen
from cluster.registry.settling import Resolve
from cluster.search.screening import Screening
from cluster.shards.follower import Follower
from cluster.store import Reader
from tests.faults.checker import violations
from tests.faults.load import Load, Unanswered
from tests.support import ROOT, need, until
from workers.errors import GalleryError

SHORT_FORM = (
    "kill-shard",
    "kill-scheduler",
    "kill-redis",
    "kill-postgres",
    "kill-node",
    "fill-redis-memory",
    "grow-and-shrink",
)


@pytest.mark.slow
def test_a_cluster_of_three_nodes_keeps_its_guarantees_through_faults():
    need("unshare", "ip", "openssl", "redis-server")
    if os.geteuid() and not os.environ.get("CI"):
        pytest.skip("needs root, for network namespaces")
    command = [sys.executable, "-m", "tests.faults.suite", "--eyes", "1000", *SHORT_FORM]
    report = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, timeout=600)
    assert report.returncode == 0 and "\n0 violations" in report.stdout, report.stdout


def stale_shards(patch, engine):
    catch_up = Follower.catch_up

    def only_once(follower, stamp=None):
        return follower.index if follower.index.tally.records else catch_up(follower)

    patch.setattr(Follower, "catch_up", only_once)
    # Otherwise the first deletion turns every later search into an error, and hides the fault.
    patch.setattr(Reader, "_require_erased", lambda *_: None)
    return engine.run


def forgotten_request_ids(patch, engine):
    """The mark of an erased name would turn the repeat away too, so it is passed over."""

    def send(request):
        lenient = {"policy": EnrolPolicy(allow_erased=True)} if isinstance(request, Enrol) else {}
        return engine.run(replace(request, id=uuid.uuid4().hex, **lenient))

    return send


def lost_writes(patch, engine):
    return lambda r: (True,) if isinstance(r, Enrol) and r.id[0] < "8" else engine.run(r)


def writes_given_up(patch, engine):
    def send(request):
        if request.is_write and request.id[0] < "4":
            raise GalleryError("the store is down")
        return engine.run(request)

    return send


def dropped_requests(patch, engine):
    def send(request):
        if request.id[0] < "4":
            raise Unanswered
        return engine.run(request)

    return send


def arrivals_unchecked(patch, engine):
    """A registration takes its scan to be the whole truth, and a moment passes before its write."""
    scan = Screening.__init__

    def blind_to_arrivals(screening, *given):
        scan(screening, *given)
        screening._upto = 2**40
        time.sleep(0.1)

    patch.setattr(Screening, "__init__", blind_to_arrivals)
    return engine.run


def merges_in_two_writes(patch, engine):
    def send(request):
        if not isinstance(request, Resolve):
            return engine.run(request)
        gone = engine.run(ShowCase(request.case)).subjects[0]
        moved = tuple(Record(request.into, held.template) for held in engine.run(Fetch(gone)))
        engine.run(Delete((gone,)))
        time.sleep(0.1)
        return engine.run(Enrol(moved))

    return send


def reopenings_in_two_writes(patch, engine):
    """Both people are erased and enrolled again, each with their own captures, but with no case."""

    def send(request):
        if not isinstance(request, Reopen):
            return engine.run(request)
        kept = engine.run(ShowCase(request.case)).merged_into
        held = tuple(Record(c.source, c.template, source=c.source) for c in engine.run(Fetch(kept)))
        engine.run(Delete((kept,)))
        time.sleep(0.1)
        return engine.run(Enrol(held, policy=EnrolPolicy(allow_erased=True)))

    return send


def reopenings_that_leave_a_capture(patch, engine):
    """The subject who was kept holds on to the eye that only the other had."""
    patch.setattr("cluster.gate.parting._without", lambda *_: ())
    return engine.run


@pytest.mark.slow
@pytest.mark.parametrize(
    "breakage, expected",
    [
        (lambda patch, engine: engine.run, set()),
        (stale_shards, {"false no match", "neither of two"}),
        (forgotten_request_ids, {"deleted person returned"}),
        (lost_writes, {"acknowledged write lost"}),
        (writes_given_up, {"accepted write dropped"}),
        (dropped_requests, {"request unanswered"}),
        (arrivals_unchecked, {"enrolled twice by register"}),
        (merges_in_two_writes, {"missed during a merge"}),
        (reopenings_in_two_writes, {"missed during a reopening", "no open case"}),
        (reopenings_that_leave_a_capture, {"found as merged", "not its own captures"}),
    ],
)
def test_the_checker_finds_a_guarantee_that_is_broken(tmp_path, monkeypatch, breakage, expected):
    with closing(open_local(tmp_path, create=True)) as engine:
        load = Load(breakage(monkeypatch, engine), pause=0)
        until(lambda: len(load.history) > 450, 120)
        found = list(violations(load.stop(), lambda name: engine.run(Fetch(name))))
    assert {kind for kind in expected if any(line.startswith(kind) for line in found)} == expected
    assert bool(found) == bool(expected)
