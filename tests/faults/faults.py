"""The faults. Each yields once it has struck. Resumed, it undoes what would not mend by itself."""

import re
import time
from contextlib import suppress

import psutil
import pytest

import irisgrid
from cluster.registry.identifying import Identify
from cluster.remote.queue import lanes, scripts
from tests.faults.moves import Moves, settled
from tests.support import quick_template, until

FAULTS = {}


def fault(function):
    FAULTS[function.__name__.replace("_", "-")] = function
    return function


def _ray_process(bed, title):
    def find():
        for host in (3, 2):
            for process in bed.services[f"node{host}"].family():
                with suppress(psutil.Error):
                    if "".join(process.cmdline()).startswith(title):
                        return process
        return None

    return until(find)


def _host_with_shards(gallery, without_scheduler):
    hosts = {int(shard.node.split(".")[-1]) for shard in settled(gallery)}
    return max(hosts) if without_scheduler else min(hosts)


@fault
def kill_shard(bed, gallery):
    _ray_process(bed, "ray::ShardActor").kill()
    yield


@fault
def kill_oracle_worker(bed, gallery):
    _ray_process(bed, "ray::oracle_task").kill()
    yield


@fault
def kill_scheduler(bed, gallery):
    """It is stopped first, so that it dies holding requests."""

    def holding():
        process.resume()
        time.sleep(0.1)
        process.suspend()
        time.sleep(1.5)
        # The other scheduler renews its leases twice a second, so an older one is this one's.
        now = 1000 * client.time()[0] + client.time()[1] // 1000
        dues = [int(client.hget(key, "due") or 0) for key in client.scan_iter("irisgrid:request:*")]
        return any(now < due < now + 1000 * (lanes.LEASE - 1.2) for due in dues)

    process, client = (
        bed.services["scheduler2"].family()[0],
        gallery.connection.location.queue().redis,
    )
    until(holding)
    process.kill()
    yield


@fault
def kill_node(bed, gallery):
    """The node stays away until searches have resumed without it."""
    node = bed.services[f"node{_host_with_shards(gallery, True)}"]
    node.wanted.clear()
    node.kill()
    yield
    node.wanted.set()


@fault
def kill_head(bed, gallery):
    """Every other node and scheduler must start again, so the time counts until all have."""
    starts = {name: s.starts for name, s in bed.services.items() if name[-1].isdigit()}
    bed.services["node1"].kill()
    until(lambda: all(bed.services[name].starts > count for name, count in starts.items()), 180)
    yield


@fault
def kill_redis(bed, gallery):
    bed.services["redis"].kill()
    yield


@fault
def kill_postgres(bed, gallery):
    bed.services["postgres"].kill()
    yield


@fault
def store_outage(bed, gallery):
    """For two minutes, which count towards the time. A deletion is given up on meanwhile."""
    gallery.enroll("to be erased", quick_template(77))
    postgres = bed.services["postgres"]
    postgres.wanted.clear()
    postgres.kill()
    with irisgrid.open(bed.queue, timeout=5) as impatient, pytest.raises(irisgrid.TimedOut):
        impatient.delete("to be erased")
    time.sleep(115)
    postgres.wanted.set()
    yield
    until(lambda: not gallery.templates("to be erased"))


@fault
def fill_redis_memory(bed, gallery):
    """Requests pile up while the schedulers are paused, until Redis refuses more."""
    queue = gallery.connection.location.queue()
    schedulers = [s.family()[0] for name, s in bed.services.items() if "sched" in name]
    queue.redis.config_set("maxmemory", queue.redis.info()["used_memory"] + 2**22)
    for process in schedulers:
        process.suspend()
    tickets, request = [], Identify((quick_template(78),))
    with pytest.raises(irisgrid.Busy, match="memory is full"):
        for number in range(500):
            queue.submit(request, f"filler {number}", 120)
            tickets.append(f"filler {number}")
    # Buffers come and go, so the limit is lowered to keep Redis well over it.
    queue.redis.config_set("maxmemory", queue.redis.info()["used_memory"] - 2**21)
    for process in schedulers:
        process.resume()
    yield
    until(lambda: all(queue.lanes.look_up(ticket)[1] for ticket in tickets))
    queue.redis.config_set("maxmemory", 0)


@fault
def partition(bed, gallery):
    host = _host_with_shards(gallery, True)
    bed.link(host, False)
    yield
    time.sleep(5)
    bed.link(host, True)


@fault
def stall_shard(bed, gallery):
    process = _ray_process(bed, "ray::ShardActor")
    process.suspend()
    yield
    with suppress(psutil.Error):
        process.resume()


def _full_disk(bed, name, write_more=lambda: None):
    """For ten seconds, and for longer if the service has not yet failed to write."""

    def has_failed():
        return re.search(b"No space left|AOF write error", log.read_bytes()[logged_before:])

    log = bed.services[name].log
    logged_before, began = log.stat().st_size, time.monotonic()
    bed.fill_disk(name, True)
    try:
        until(lambda: has_failed() or write_more(), 120)
        time.sleep(max(0, began + 10 - time.monotonic()))
    finally:
        bed.fill_disk(name, False)
    yield


@fault
def fill_postgres_disk(bed, gallery):
    """The time with a full disk counts towards the total.

    PostgreSQL writes over its old log files and its vacuumed rows, and the load deletes nearly all
    that it enrols. So the disk may never be asked for more, unless the gallery is made to grow.
    """

    def enrol_more():
        numbers = range(first := 2 * 10**6 + len(added), first + 20)
        batch = [irisgrid.Sample(quick_template.__wrapped__(n), f"filler {n}") for n in numbers]
        added.extend(sample.subject for sample in batch)
        with suppress(irisgrid.IrisgridError):
            list(impatient.enroll_many(batch))

    added = []
    with irisgrid.open(bed.queue, timeout=5) as impatient:
        yield from _full_disk(bed, "postgres", enrol_more)
    gallery.delete(*added)


@fault
def fill_redis_disk(bed, gallery):
    yield from _full_disk(bed, "redis")


@fault
def bad_messages(bed, gallery):
    client = gallery.connection.location.queue().redis
    before = client.xlen(lanes.DEAD_LETTERS)
    for message in (b"\xc1 malformed", bytes(lanes.MAX_MESSAGE_BYTES + 1)):
        ticket = f"bad {len(message)}"
        client.eval(scripts.SUBMIT, 0, ticket, message, "reads", "a caller", 60_000, "unheard")
    yield
    until(lambda: client.xlen(lanes.DEAD_LETTERS) >= before + 2)


@fault
def reshard(bed, gallery):
    gallery.reshard(3)
    yield
    assert gallery.status().shards == 3


@fault
def grow_and_shrink(bed, gallery):
    """From two nodes with shards to four and back, all of which counts towards the time."""
    with Moves(gallery) as growing:
        for host in (4, 5):
            bed.start_node(host)
        until(lambda: len({shard.node for shard in settled(gallery)}) == 4, 300)
    with Moves(gallery) as shrinking:
        for service in (leaving := [bed.services[f"node{host}"] for host in (4, 5)]):
            service.wanted.clear()
            service.process.terminate()
        until(lambda: all(service.process.poll() is not None for service in leaving), 300)
    for host in (4, 5):
        bed.services.pop(f"node{host}").end()
    for moves in (growing, shrinking):
        print(moves, flush=True)
        assert moves.unevenness <= 0.25 and 0 < moves.share <= 1.5 / 2 and moves.always_served
    yield
