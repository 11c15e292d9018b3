"""`irisgrid serve` on real Ray and Redis."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import redis

import irisgrid
from cluster.model.answers import Intake
from cluster.model.capture import Record
from cluster.registry.administering import Describe
from cluster.registry.browsing import Fetch
from cluster.registry.enrolling import Enrol
from cluster.remote.compute.embedded import check_address
from cluster.remote.queue import lanes, messages
from cluster.remote.queue.connection import connect
from cluster.remote.queue.embedded import running_redis
from tests.support import IRISGRID, need, quick_template, run_sql, served, subjects, until

PEOPLE = 120


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    directory = tmp_path_factory.mktemp("served")
    options = ("--shards", "3", "--cost-limit", "15000")
    with served(directory, *options) as (process, url), irisgrid.open(url) as gallery:
        samples = (
            irisgrid.Sample(quick_template(n), f"p{n}", "left", {"year": 1900 + n})
            for n in range(PEOPLE)
        )
        assert {result.status for result in gallery.enroll_many(samples)} == {"enrolled"}
        yield process, url, gallery, directory


def probes(numbers):
    for n in numbers:
        sample = irisgrid.Sample(quick_template(n, 1), measurements={"year": 1900 + n + n % 3 * 20})
        yield irisgrid.Probe(str(n), (sample,))


@pytest.fixture(scope="session")
def orphans():
    """Ray's agents outlive a killed driver by a minute, so they are looked for after all tests."""
    processes = []
    yield processes
    until(lambda: not any(map(is_alive, processes)), 120)


def is_taken(client):
    return any(client.hget(key, "holder") for key in client.keys("irisgrid:request:*"))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize(
    "options",
    [{}, {"all": True, "exclude": ["p100"]}, {"oracle": irisgrid.PaperOracle(), "threshold": 5.27}],
    ids=["default", "all", "paper"],
)
def test_the_queue_gives_the_same_answers_as_the_process(cluster, options):
    _, _, gallery, directory = cluster
    numbers = range(PEOPLE - 25, PEOPLE + 10)
    queued = list(gallery.identify_many(probes(numbers), **options))
    with irisgrid.open(directory) as local:
        direct = list(local.identify_many(probes(numbers), **options))
    assert [(r.status, r.candidates) for r in queued] == [(r.status, r.candidates) for r in direct]
    enrolled = {f"p{n}" for n in range(PEOPLE)} - set(options.get("exclude", ()))
    assert [set(subjects(result)) for result in queued] == [{f"p{n}"} & enrolled for n in numbers]


def test_a_search_sees_every_acknowledged_write(cluster):
    gallery = cluster[2]
    assert gallery.status().shards == 3
    for n in range(500, 505):
        gallery.enroll("visitor", quick_template(n), allow_erased=True)
        assert subjects(gallery.identify(quick_template(n, 1))) == ["visitor"]
        assert gallery.delete("visitor") == {"visitor": 1}
        assert gallery.identify(quick_template(n, 1)).status == "no_match"


def test_killed_shards_and_workers_change_no_answer(cluster):
    process, _, gallery, _ = cluster
    children = psutil.Process(process.pid).children(recursive=True)
    workers = [child for child in children if "".join(child.cmdline()).startswith("ray::")]
    assert sum("ShardActor" in "".join(worker.cmdline()) for worker in workers) == 1
    results = gallery.identify_many(probes(range(PEOPLE)))
    first = next(results)
    for worker in workers:
        if re.match("ray::(Shard|IDLE|oracle)", "".join(worker.cmdline())):
            worker.kill()
    assert [subjects(r) for r in (first, *results)] == [[f"p{n}"] for n in range(PEOPLE)]


def test_a_malformed_message_is_answered_and_the_queue_empties(cluster):
    with redis.from_url(cluster[1]) as client:
        (queue := lanes.Lanes(client)).submit("bad", b"\xc1", "a caller", 60)
        reply = queue.collect("bad", 4)
        with pytest.raises(irisgrid.InvalidRequest, match="msgpack"):
            messages.decode_answer(Describe, reply)
        assert queue.depth() == 0
        ((_, letter),) = client.xrevrange(lanes.DEAD_LETTERS, count=1)
    assert letter[b"id"] == b"bad" and b"msgpack" in letter[b"reason"]


def test_the_number_of_shards_changes_while_searches_go_on(cluster):
    gallery = cluster[2]
    with ThreadPoolExecutor() as pool:
        moving = pool.submit(gallery.reshard, 2)
        while not moving.done():
            found = gallery.identify_many(probes(range(5)))
            assert [subjects(result) for result in found] == [[f"p{n}"] for n in range(5)]
        moving.result()
    status = gallery.status()
    assert sum(shard.templates for shard in status.cluster.shards) == PEOPLE and status.shards == 2
    assert [shard.buckets for shard in status.cluster.shards] == [(0, 2047), (2048, 4095)]


def test_deleted_records_leave_the_shards_without_a_search(cluster):
    gallery = cluster[2]

    def held():
        return sum(shard.templates for shard in gallery.status().cluster.shards)

    gallery.enroll("passer-by", quick_template(600))
    until(lambda: held() == PEOPLE + 1, 10)
    gallery.delete("passer-by")
    until(lambda: held() == PEOPLE, 10)


def test_dedupe_runs_through_the_queue(cluster):
    gallery = cluster[2]
    gallery.enroll("twin", quick_template(7, 1))
    assert [pair.subjects for pair in gallery.dedupe()] == [("p7", "twin")]
    gallery.delete("twin")


def test_ray_and_redis_beyond_loopback_need_their_secrets(monkeypatch):
    """Both are refused before any connection is made."""
    for name in ("RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH", "IRISGRID_REDIS_PASSWORD"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(irisgrid.InvalidRequest, match="needs a token"):
        check_address("ray.invalid:6380")
    with pytest.raises(irisgrid.InvalidRequest, match="needs a password"):
        connect("redis://entries.invalid")


def test_a_gallery_is_served_once_and_a_queue_serves_one_gallery(cluster, tmp_path):
    _, url, _, directory = cluster
    for arguments, cause in (
        ([directory], "already served"),
        ([tmp_path, "--redis", url], "another"),
    ):
        run = subprocess.run([IRISGRID, "serve", *arguments], capture_output=True, text=True)
        assert run.returncode == 1 and cause in run.stderr


def test_kill_9_loses_no_accepted_request_and_no_stop_leaves_a_process(tmp_path, orphans):
    request = Enrol((Record("patient", quick_template(0)),))
    with served(tmp_path) as (process, url), redis.from_url(url) as client:
        orphans += psutil.Process(process.pid).children(recursive=True)
        psutil.Process(process.pid).suspend()
        queue = lanes.Lanes(client)
        queue.submit("ticket", messages.encode_request(request), "a caller", 60, is_write=True)
        assert queue.take("doomed", {}, 1, 1)
        psutil.Process(client.info()["process_id"]).kill()
        process.kill()
    with pytest.raises(irisgrid.ClusterError):
        irisgrid.open(url).status()

    with (
        served(tmp_path, start_new_session=True) as (process, again),
        redis.from_url(url) as client,
    ):
        assert again == url
        reply = until(lambda: lanes.Lanes(client).collect("ticket", 2), 30)
        assert messages.decode_answer(Enrol, reply) == (Intake("enrolled"),)
        children = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 0
        assert not any(map(is_alive, children))
    logs = b"".join(path.read_bytes() for path in (tmp_path / "queue").rglob("*") if path.is_file())
    assert quick_template(0).pixels[:64] not in logs


def test_a_given_redis_is_used_and_searches_under_way_finish_at_sigterm(tmp_path):
    with running_redis(tmp_path) as url:
        with pytest.raises(irisgrid.ClusterError, match="no cluster is reading"):
            irisgrid.open(url).status()
        with (
            served(tmp_path / "gallery", "--redis", url) as (process, _),
            irisgrid.open(url) as gallery,
            redis.from_url(url) as client,
            ThreadPoolExecutor() as pool,
        ):
            list(
                gallery.enroll_many(irisgrid.Sample(quick_template(n), str(n)) for n in range(300))
            )
            images = [quick_template(1000 + n) for n in range(16)]
            slow = pool.submit(gallery.identify, *images, shortlist="all", any_rotation=True)
            while not (slow.done() or is_taken(client)):
                time.sleep(0.002)
            assert not slow.done()
            process.terminate()
            assert (slow.result().candidates, slow.result().oracle_calls) == ((), 300)
            assert process.wait(60) == 0


def test_the_packaged_server_stands_in_where_there_is_no_redis(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with running_redis(tmp_path) as url, redis.from_url(url) as client:
        assert client.info()["server_name"] == "valkey"


def test_nothing_binds_or_connects_beyond_loopback(tmp_path):
    """The network namespace has no route out, so even a failure reaches no one."""
    need("strace", "unshare", "ip")
    if subprocess.run(["unshare", "-rn", "true"]).returncode and not os.environ.get("CI"):
        pytest.skip("needs user namespaces")
    trace = tmp_path / "trace"
    strace = [
        shutil.which("strace"),
        "-fqq",
        "--seccomp-bpf",
        "-e",
        "bind,connect,sendto",
        "-o",
        trace,
    ]
    isolated = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    demo = [sys.executable, "-m", "irisgrid", "demo", "--people", "8"]
    subprocess.run([*isolated, *strace, *demo], check=True, timeout=300)
    addresses = set(re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', trace.read_text()))
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_rays_token_and_folders_are_the_owners_alone(cluster):
    children = psutil.Process(cluster[0].pid).children(recursive=True)
    raylet = next(child for child in children if child.name() == "raylet")
    token = Path(raylet.environ()["RAY_AUTH_TOKEN_PATH"])
    (session,) = [word.split("=")[1] for word in raylet.cmdline() if "--session_dir=" in word]
    assert token.stat().st_mode & 0o077 == token.parent.stat().st_mode & 0o077 == 0
    assert Path(session).is_relative_to(token.parent) and raylet.cwd() == "/"


def files_of(folder):
    """Another process reads, since closing a file drops all of this one's locks on it."""
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return subprocess.run(["cat", *paths], capture_output=True).stdout


def test_a_deleted_strip_leaves_the_queues_files_within_ten_seconds(cluster):
    _, _, gallery, directory = cluster
    trace = quick_template(700).pixels[9000:9040]
    gallery.enroll("to be forgotten", quick_template(700))
    assert trace in files_of(directory)
    # An answer that shows the strip, and that no one collects.
    gallery.connection.location.queue().submit(Fetch("to be forgotten"), "abandoned", 60)
    until(lambda: gallery.connection.location.queue().lanes.look_up("abandoned")[1])
    with irisgrid.open(directory) as beside_the_cluster:
        beside_the_cluster.delete("to be forgotten")
    until(lambda: trace not in files_of(directory), 10)


def test_a_search_that_would_cost_too_much_is_refused_at_once(cluster):
    images = [quick_template(1000 + n) for n in range(32)]
    assert cluster[2].identify(*images, any_rotation=True).oracle_calls == 48
    with pytest.raises(irisgrid.InvalidRequest, match=r"15,360 comparisons.*limit is 15,000"):
        cluster[2].identify(*images, any_rotation=True, shortlist="all")


def test_damage_reaches_the_client_as_such_and_is_repaired_through_the_queue(cluster):
    _, _, gallery, directory = cluster
    gallery.enroll("unlucky", quick_template(800))
    newest = gallery.status().newest
    run_sql(directory, f"UPDATE strips SET pixels = zeroblob(28672) WHERE number = {newest}")
    with pytest.raises(irisgrid.DamagedGallery):
        gallery.identify(quick_template(800, 1))
    assert [one.subject for one in gallery.check(repair=True).damage] == ["unlucky"]
    assert subjects(gallery.identify(quick_template(5, 1))) == ["p5"]


def test_a_clean_stop_leaves_one_file_and_a_restore_in_its_place_is_served(tmp_path):
    live, backup = tmp_path / "live", tmp_path / "backup"
    with irisgrid.open(live) as gallery:
        gallery.enroll("early", quick_template(0))
    subprocess.run([IRISGRID, "copy", live, backup], check=True)
    with served(live) as (_, url), irisgrid.open(url) as gallery:
        gallery.enroll("late", quick_template(1))
        assert subjects(gallery.identify(quick_template(1, 1))) == ["late"]
    assert [path.name for path in live.glob("gallery.*")] == ["gallery.sqlite"]
    (live / "gallery.sqlite").unlink()
    subprocess.run([IRISGRID, "copy", backup, live], check=True)
    with served(live) as (_, url), irisgrid.open(url) as gallery:
        found = [subjects(gallery.identify(quick_template(n, 1))) for n in (0, 1)]
    assert found == [["early"], []]
