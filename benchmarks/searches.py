"""Whole searches of the large gallery, in process and through the queue."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import irisgrid
from benchmarks import peers
from benchmarks.large_gallery import birth_year, real_eyes
from benchmarks.tables import percent
from benchmarks.timing import median_time, on_cores, once, race, readable, times
from scheduler.views import DUPLICATE_VIEWS
from tests.support import IRISGRID, served
from workers.cores import map_in_order
from workers.synthetic import Capture, render_eye


class Visit(NamedTuple):
    """A later image of an enrolled eye."""

    name: str
    template: irisgrid.Template


def visits(sets):
    """In a fixed random order, so that any stretch of them draws on every set."""
    found = [
        Visit(name, template)
        for data in sets
        for name, (_, *later) in real_eyes(data)
        for template in later
    ]
    return [found[n] for n in np.random.default_rng(0).permutation(len(found))]


def forget_strips(location):
    """Take the gallery out of the system's cache. Loading brings back all but the strips."""
    descriptor = os.open(Path(location) / "gallery.sqlite", os.O_RDONLY)
    os.fsync(descriptor)
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    os.close(descriptor)


def in_process(location, sketches, probes, cores):
    """A stranger is a probe whose mate is excluded. Each figure has probes of its own."""
    forget_strips(location)
    with on_cores(cores), irisgrid.open(location) as gallery:

        def stranger(visit, **options):
            return gallery.identify(visit.template, exclude=visit.name, **options)

        def check(visit):
            began = time.perf_counter()
            return None if stranger(visit, all=True).candidates else time.perf_counter() - began

        def with_year(visit):
            year = birth_year(visit.name) + len(visit.name) % 3 - 1
            gallery.identify(visit.template, measurements={"birth_year": year})

        cold, cached = (median_time(stranger, probes[::4]) for _ in range(2))
        # Some people are in several sets, so some distractors are their mirror images.
        checking = float(np.median([taken for taken in map(check, probes[1::4]) if taken]))
        mated = median_time(lambda visit: gallery.identify(visit.template), probes[2::4])
        measured = median_time(with_year, probes[3::4])
        peer, both_views = (
            peers.faiss_scan(sketches, cores, views) for views in (1, DUPLICATE_VIEWS)
        )
    where = f"{cores} core{'s' * (cores > 1)}"
    return [
        race(f"Whole search for a stranger, {where}", cold, *peer, 5),
        race("The same again, with its strips in the system's cache", cached, *peer, 5),
        race(f"Check for duplicates, {where}", checking, *both_views, 7),
        race(f"Mated search with a birth year, {where}", measured, "without", mated, 5),
    ]


def through_the_queue(location, probes, cores):
    """Strangers a second in process and through the queue, and the queue's latencies."""

    def load(gallery, threads):
        def search(visit):
            return once(lambda: gallery.identify(visit.template, exclude=visit.name))

        # The first pass brings the strips into the system's cache, for both alike.
        list(map_in_order(search, probes, threads))
        began = time.perf_counter()
        latencies = list(map_in_order(search, probes, threads))
        return len(probes) / (time.perf_counter() - began), latencies

    with on_cores(cores):
        with irisgrid.open(location) as gallery:
            local = load(gallery, cores + (cores > 1))[0]
        with (
            served(location, "--shards", str(cores), "--log-level", "warning") as (_, url),
            irisgrid.open(url) as gallery,
        ):
            queued, loaded = load(gallery, 32)
            alone = times(lambda v: gallery.identify(v.template, exclude=v.name), probes[:101])
    spans = [" / ".join(map(readable, np.quantile(some, [0.5, 0.99]))) for some in (alone, loaded)]
    return [cores, f"{local:.1f}", f"{queued:.1f}", percent(queued / local, 0), *spans], queued


_RESIDENT = """
import sys, psutil, irisgrid
def resident(location):
    gallery = irisgrid.open(location)
    gallery.identify(sys.argv[3])
    return psutil.Process().memory_info().rss, gallery
(small, _), (large, gallery) = map(resident, sys.argv[1:3])
print((large - small) / gallery.status().templates)
"""


def footprint(location):
    """Memory is what a process grows by from a gallery of one eye to this one."""
    with tempfile.TemporaryDirectory() as folder, irisgrid.open(location) as gallery:
        Image.fromarray(render_eye(10**6, Capture())).save(image := Path(folder) / "eye.png")

        def run(*command):
            return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout

        run(IRISGRID, "enroll", folder, image)
        memory = float(run(sys.executable, "-c", _RESIDENT, folder, location, image))
        disk = sum(map(os.path.getsize, Path(location).glob("gallery.*")))
        helping = median_time(lambda _: run(IRISGRID, "--help"), range(8))
        starting = median_time(lambda _: run(IRISGRID, "identify", location, image), range(6))
        return [
            ["Memory an eye", f"{memory:.0f} bytes", "200"],
            ["Disk an eye", f"{disk / gallery.status().templates:,.0f} bytes", "32,000"],
            ["`--help`", readable(helping), "0.3 s"],
            ["`identify` of one image, from a new process", readable(starting), "3 s"],
        ]
