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
from scheduler.options import DEFAULT_FPIR, SearchOptions
from tests.support import IRISGRID, served
from workers.cores import map_in_order
from workers.oracles.compare import compare_strips
from workers.scan import ScanProbe, interleave
from workers.sketch import STEPS, make_sketch, make_tables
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


def in_process(location, sketches, probes, cores):
    """A stranger is a probe whose mate is excluded. Each figure has probes of its own."""
    with on_cores(cores), irisgrid.open(location) as gallery:

        def with_year(visit):
            year = birth_year(visit.name) + len(visit.name) % 3 - 1
            gallery.identify(visit.template, measurements={"birth_year": year})

        peer = peers.faiss_scan(sketches, cores)
        cold, cached = (
            median_time(lambda v: gallery.identify(v.template, exclude=v.name), probes[::3])
            for _ in range(2)
        )
        mated = median_time(lambda visit: gallery.identify(visit.template), probes[1::3])
        measured = median_time(with_year, probes[2::3])
    where = f"{cores} core{'s' * (cores > 1)}"
    return [
        race(f"Whole search for a stranger, {where}", cold, *peer, 2),
        race("The same again, with its strips in the system's cache", cached, *peer, 2),
        race(f"Mated search with a birth year, {where}", measured, "without", mated, 5),
    ]


def short_list(location, probes):
    """For each set: mates that the short list loses, and strangers matched to a synthetic eye."""
    with irisgrid.open(location) as gallery:
        size = gallery.status().templates

        def search(visit):
            found = gallery.identify(visit.template, fpir=FPIR, all=True).candidates
            return {match.subject for match in found}

        answers = list(zip(probes, map_in_order(search, probes), strict=True))
    rows, thresholds = [], [SearchOptions(fpir=f).threshold_for(size) for f in (DEFAULT_FPIR, FPIR)]
    for name in sorted({visit.set for visit in probes}):
        some = [(visit, found) for visit, found in answers if visit.set == name]
        lost = [[v.name not in found for v, found in some if v.score >= t] for t in thresholds]
        wrong = [bool(found - {visit.name}) for visit, found in some]
        counts = [f"{sum(e)} of {len(e):,} ({percent(np.mean(e))})" for e in (*lost, wrong)]
        rows.append([name, *counts])
    return rows


def tails(sets):
    """Whether distractors are as hard as real strangers: the scores of 1 pair in 1,000."""
    splicer = Splicer([data.half(0) for data in sets])
    spliced, rows = [splicer.strip(number) for number in range(1000)], []
    for data in sets:
        probes, real = data.half(1).strips, data.half(0).strips[:1000]
        probes, row = probes[:: max(1, len(probes) // 60)], [data.name]
        for strips in (real, spliced):
            blocks = interleave(np.array([np.frombuffer(make_sketch(s), np.uint8) for s in strips]))
            scores = np.empty((len(probes), blocks[:, 0].size), np.int16)
            for probe, out in zip(probes, scores, strict=True):
                ScanProbe.of([make_tables(probe)]).score(blocks, out)
            row.append(f"{-np.quantile(scores[:, : len(strips)], 1e-3) / STEPS:.1f}")
            row.append(f"{np.quantile(compare_strips(probes, strips).scores, 1 - 1e-3):.1f}")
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
