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
from benchmarks.distractors import Splicer
from benchmarks.large_gallery import birth_year, real_eyes
from benchmarks.tables import percent
from benchmarks.timing import median_time, on_cores, once, race, readable, times
from tests.support import IRISGRID, served
from workers.cores import map_in_order
from workers.oracles.compare import compare_strips
from workers.ranking.scan import VIEW_BITS, Sketches, scan
from workers.ranking.sketch import STEPS, make_sketch, make_weights
from workers.synthetic import Capture, render_eye

FPIR = 1e-2


class Visit(NamedTuple):
    """A later image of an enrolled eye."""

    set: str
    name: str
    template: irisgrid.Template
    #: Its score against the enrolled image.
    score: float


def visits(sets):
    """In a fixed random order, so that any stretch of them draws on every set."""
    found = [
        Visit(data.name, name, template, irisgrid.compare(first, template).score)
        for data in sets
        for name, (first, *later) in real_eyes(data)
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
        peer, four_views = (peers.faiss_scan(sketches, cores, views) for views in (1, 4))
    where = f"{cores} core{'s' * (cores > 1)}"
    return [
        race(f"Whole search for a stranger, {where}", cold, *peer, 5),
        race("The same again, with its strips in the system's cache", cached, *peer, 5),
        race(f"Check for duplicates, of four views, {where}", checking, *four_views, 7),
        race(f"Mated search with a birth year, {where}", measured, "without", mated, 5),
    ]


def short_list(location, probes):
    """For each set: mates that a search loses, and strangers matched to a synthetic eye."""
    with irisgrid.open(location) as gallery:

        def search(visit):
            loose = gallery.identify(visit.template, fpir=FPIR, all=True, upright=True)
            # Some people are in several sets, and a plain search would stop at the first of them.
            own = (f"{visit.set}/", "synthetic/")
            twins = [m.subject for m in loose.candidates if not m.subject.startswith(own)]
            plain = gallery.identify(visit.template, exclude=twins)
            outcomes = [
                visit.name not in [match.subject for match in result.candidates]
                if visit.score >= result.threshold
                else None
                for result in (plain, loose)
            ]
            return *outcomes, any(
                match.subject.startswith("synthetic/") for match in loose.candidates
            )

        answers = list(zip(probes, map_in_order(search, probes), strict=True))
    rows = []
    for name in (*sorted({visit.set for visit in probes}), "All"):
        columns = zip(*(some for visit, some in answers if name in (visit.set, "All")), strict=True)
        events = ([event for event in column if event is not None] for column in columns)
        rows.append([name, *(f"{sum(e)} of {len(e):,} ({percent(np.mean(e))})" for e in events)])
    return rows


def tails(sets):
    """Whether distractors are as hard as real strangers.

    For each: the share that is promising, and the scores that 1 pair in 1,000 reaches.
    """
    splicer = Splicer([data.half(0) for data in sets])
    spliced, rows = [splicer.strip(number) for number in range(600)], []
    for data in sets:
        probes, real = data.half(1).strips, data.half(0).strips[:600]
        probes, row = probes[:: max(1, len(probes) // 50)], [data.name]
        views = [make_weights(probe)[None] for probe in probes]
        for strips in (real, spliced):
            rows_of_bytes = np.array([np.frombuffer(make_sketch(s), np.uint8) for s in strips])
            sketches = Sketches.of(rows_of_bytes, np.arange(len(strips)))
            blocks = np.arange(len(sketches.coarse))
            promising = np.mean([scan(*sketches, blocks, view, True).shape[1] for view in views])
            scores = [scan(*sketches, blocks, view, False)[1] >> VIEW_BITS for view in views]
            lead = -np.quantile(scores, 1e-3) / STEPS
            score = np.quantile(compare_strips(probes, strips).scores, 1 - 1e-3)
            row.append(f"{percent(promising / len(strips), 1)} / {lead:.1f} / {score:.0f}")
        rows.append(row)
    return rows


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
