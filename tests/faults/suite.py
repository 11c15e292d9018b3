"""Strike a three-node cluster with faults under load, and check the history. It needs root."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import click
import numpy as np
import psutil

import irisgrid
from benchmarks.distractors import load_sets
from benchmarks.large_gallery import build
from benchmarks.tables import print_table
from tests.faults.checker import violations
from tests.faults.faults import FAULTS
from tests.faults.load import Load, over_the_queue
from tests.faults.testbed import ISOLATED, Testbed
from tests.support import until

#: In a soak, a process may grow by this many megabytes from the middle third to the last.
GROWTH = 10


@click.command(help=__doc__)
@click.argument("faults", nargs=-1, type=click.Choice([*FAULTS, "none"]))
@click.option("--eyes", default=100_000, show_default=True)
@click.option("--copies", default=1, show_default=True)
@click.option("--soak", default=0, help="Then watch memory for this many seconds.")
@click.option("--logs", type=Path, help="Keep the services' logs here.")
@click.option("--isolated", is_flag=True, hidden=True)
def main(faults, eyes, copies, soak, logs, isolated):
    if not isolated:
        command = [sys.executable, "-m", "tests.faults.suite", *sys.argv[1:], "--isolated"]
        sys.exit(subprocess.call([*ISOLATED, *command]))
    # The paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(prefix="f", dir="/tmp") as folder:
        chosen = [name for name in faults or FAULTS if name != "none"]
        bed = Testbed(Path(folder), store_in_memory="fill-postgres-disk" in chosen)
        try:
            build(bed.gallery, load_sets(()), eyes)
            problems = exercise(bed, chosen, copies, soak)
        finally:
            bed.end()
            if logs:
                shutil.copytree(
                    folder,
                    logs,
                    ignore=shutil.ignore_patterns("sockets", "etc", "session_latest"),
                    dirs_exist_ok=True,
                )
    print(f"{len(problems)} violations", *problems[:20], sep="\n")
    sys.exit(bool(problems))


def exercise(bed, faults, copies, soak):
    for host in (1, 2, 3):
        bed.start_node(host)
    until(lambda: all("runtime started" in bed.services[f"node{n}"].log.read_text() for n in "123"))
    bed.start_scheduler(1, "--copies", str(copies))
    gallery = healthy(bed)
    bed.start_scheduler(2)
    healthy(bed)
    load, rows = Load(over_the_queue(gallery.connection.location.queue())), []
    try:
        until(lambda: load.search(0).outcome == "done", 300)
        for name in faults:
            calm = time.monotonic()
            time.sleep(3)
            usual = _slowest(load, calm)
            steps, began = FAULTS[name](bed, gallery), time.monotonic()
            next(steps)
            # One search might be lucky in its scheduler.
            for _ in range(3):
                until(lambda: load.search(0).outcome == "done", 300)
            row = [name, f"{time.monotonic() - began:.1f} s", usual, _slowest(load, began)]
            mending = time.monotonic()
            next(steps, None)
            healthy(bed)
            rows.append([*row, _slowest(load, mending)])
            print(*rows[-1], file=sys.stderr, flush=True)
        growth = watch_memory(bed, soak) if soak else []
    finally:
        history = load.stop()
    slowest = ["Slowest search before", "Meanwhile", "While it mends"]
    print_table(["Fault", "Until three new searches are answered", *slowest], rows)
    counts = Counter((event.action, event.status or event.outcome) for event in history)
    print_table(["Request", "Outcome", "Count"], [[*key, n] for key, n in sorted(counts.items())])
    with irisgrid.open(bed.gallery) as store:
        return [*violations(history, store.templates), *growth, *bed.leaked_secrets()]


def _slowest(load, since):
    """Of those that were under way at some time since then."""
    now, searches = time.monotonic(), (e for e in load.history if e.action == "search")
    taken = (min(e.ended, now) - e.began for e in searches if e.ended > since)
    return f"{max(taken, default=0):.1f} s"


def healthy(bed):
    """Wait until every node, scheduler and shard is back, and return the gallery."""
    nodes, schedulers = (sum(kind in name for name in bed.services) for kind in ("node", "sched"))

    def whole():
        time.sleep(0.5)
        logs = [
            s.log.read_text().rpartition('"serving"')
            for n, s in bed.services.items()
            if "sched" in n
        ]
        with suppress(irisgrid.IrisgridError), irisgrid.open(bed.queue, timeout=5) as gallery:
            cluster = gallery.status().cluster
            present = (len(set(cluster.nodes)), len(cluster.nodes), cluster.schedulers)
            holders = {shard.node for shard in cluster.shards if shard.state == "serving"}
            shards = len(holders - {None}) == nodes - 1 and {s.state for s in cluster.shards} == {
                "serving"
            }
            return present == (nodes, nodes, schedulers) and shards and all(log[1] for log in logs)
        return False

    until(whole, 300)
    return irisgrid.open(bed.queue)


def watch_memory(bed, seconds):
    """Private memory, since pages of PostgreSQL's buffers and Ray's store count once touched."""
    samples, ends = defaultdict(list), time.monotonic() + seconds
    while time.monotonic() < ends:
        for name, service in bed.services.items():
            for process in service.family():
                with suppress(psutil.Error):
                    memory = process.memory_info()
                    title = process.name().split(".")[0].replace("oracle_task", "IDLE")
                    samples[name, process.pid].append((title, (memory.rss - memory.shared) / 1e6))
        time.sleep(seconds / 90)
    rows = []
    for (name, _), series in samples.items():
        if len(series) > 45:
            sizes = [size for _, size in series]
            _, middle, last = map(np.median, np.array_split(sizes, 3))
            ninths = " ".join(f"{np.median(part):.1f}" for part in np.array_split(sizes, 9))
            rows.append([name, series[-1][0], ninths, round(float(last - middle), 1)])
    header = ["Service", "Process", "MB, in each ninth of the time", "Growth"]
    print_table(header, sorted(rows, key=lambda row: -row[3]))
    return [f"memory grew: {row}" for row in rows if row[3] > GROWTH]


if __name__ == "__main__":
    main()
