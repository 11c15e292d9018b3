"""The processor time that a search takes of the scheduler and of the shards, by their number."""

import time
from pathlib import Path

import click
import psutil

import irisgrid
from benchmarks.tables import print_table
from benchmarks.timing import readable
from tests.support import served
from workers.synthetic import Capture, render_eye

SEARCHES, IDLE_SECONDS = 100, 5


def spent(processes, work):
    """The processor seconds that each process takes meanwhile, and the seconds that pass."""
    before, began = [sum(process.cpu_times()[:2]) for process in processes], time.perf_counter()
    work()
    after = [sum(process.cpu_times()[:2]) for process in processes]
    return [b - a for a, b in zip(before, after, strict=True)], time.perf_counter() - began


def report(location):
    probes, rows = [irisgrid.extract(render_eye(n, Capture())) for n in range(SEARCHES)], []
    with (
        served(location, "--log-level", "warning") as (process, url),
        irisgrid.open(url) as gallery,
    ):
        scheduler = psutil.Process(process.pid)
        (host,) = (
            p for p in scheduler.children(recursive=True) if p.name().startswith("ray::Shard")
        )
        for count in (32, 8, 2):
            gallery.reshard(count)
            idle, _ = spent([scheduler], lambda: time.sleep(IDLE_SECONDS))
            for _ in range(2):
                busy, seconds = spent(
                    [scheduler, host], lambda: list(map(gallery.identify, probes))
                )
            each = (taken / SEARCHES for taken in (*busy, seconds))
            rows.append([count, *map(readable, (*each, idle[0] / IDLE_SECONDS))])
    header = [
        "Shards",
        "Scheduler, a search",
        "Shards, a search",
        "Latency",
        "Scheduler, an idle second",
    ]
    print_table(header, rows[::-1])


@click.command(help=__doc__ + " GALLERY is the one that `make bench` keeps.")
@click.argument("gallery", type=Path)
def main(gallery):
    report(gallery)


if __name__ == "__main__":
    main()
