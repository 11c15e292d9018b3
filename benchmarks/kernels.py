"""The scan, the oracles and extraction, each beside its peer on one core."""

import io
from contextlib import closing

import cv2
import numpy as np
from PIL import Image

import irisgrid
from benchmarks import peers
from benchmarks.index import index_of, request_for, whole_pages
from benchmarks.timing import median_time, race
from cluster.model.buckets import BUCKETS
from cluster.search.confirm import MatchCriteria, OracleQuestion, confirm
from cluster.store import Store
from scheduler.options import SearchOptions
from scheduler.protocols import Candidate
from scheduler.rule import MatchRule
from workers.kernels.jit import kernel
from workers.kernels.vectors import (
    REGISTER_BYTES,
    TABLE,
    aligned,
    load,
    lookup,
    registers,
    splat,
    store,
)
from workers.oracles.compare import compare_strips
from workers.ranking.sketch import COARSE, FINE, PASSED
from workers.synthetic import Capture, render_eye

CANDIDATES = 100


def stored_sketches(location):
    with closing(Store(location)) as gallery:
        parts = gallery.entries(range(BUCKETS), 0, gallery.state().newest, 2**17)
        return np.concatenate([rows.sketches for rows in parts])


def scan(sketches, probes):
    """The rows for this many sketches, and the seconds that the refined scan takes an eye."""
    peer, index, size = peers.faiss_scan(sketches), index_of(sketches, len(sketches)), len(sketches)
    requests = [request_for([probe], SearchOptions(upright=True), size) for probe in probes]
    taken = median_time(lambda request: whole_pages(index, [request]), requests)
    return race(f"Refined scan of {size:,} sketches", taken, *peer, 4), taken / size


@kernel
def _lookups(tables, rounds):
    """Nothing but lookups and their sums, from registers and the first-level cache."""
    totals = registers(8, splat(np.uint8(0), REGISTER_BYTES))
    for at in range(rounds):
        a, b = (
            load(tables, (at & 31) * REGISTER_BYTES, REGISTER_BYTES),
            load(tables, (at + 1 & 31) * REGISTER_BYTES, REGISTER_BYTES),
        )
        for k in range(8):
            table = ((at & 15) + k) * TABLE
            totals[k] += lookup(tables, table, a) + lookup(tables, table, b)
    for k in range(8):
        store(tables, 4096 + k * REGISTER_BYTES, totals[k])


def limits(sketches):
    """Seconds an eye if lookups, or memory, were all that a scan needed."""
    tables, rounds = aligned(2**13, np.uint8), 10**7
    tables[:] = 3
    a_lookup = median_time(lambda n: _lookups(tables, n), [rounds] * 6) / (
        16 * rounds * REGISTER_BYTES
    )
    reading = median_time(np.bitwise_or.reduce, [sketches.view(np.uint64).ravel()] * 6)
    lookups = 2 * (COARSE.size * COARSE.shifts + PASSED * FINE.size * FINE.shifts)
    return a_lookup * lookups, reading / sketches.size * (COARSE.size + PASSED * FINE.size)


def oracles(location, probes, theirs):
    strips, paper = [probe.strip for probe in probes], irisgrid.PaperOracle()
    others = (strips * CANDIDATES)[:CANDIDATES]
    ours = median_time(lambda strip: compare_strips([strip], others, paper), strips) / CANDIDATES
    opencv = median_time(lambda strip: peers.match_template(strip, strips[0]), strips)
    rows = [race("The paper's oracle", ours, "`cv2.matchTemplate` per block", opencv, 100)]
    matcher = ("open-iris's matcher", theirs["matcher"])
    for what, circle, target in (("", False, 50), (", any rotation", True, None)):
        taken = median_time(lambda s, c=circle: compare_strips([s], others, any_rotation=c), strips)
        rows.append(
            race(f"Default oracle, from strips{what}", taken / CANDIDATES, *matcher, target)
        )
    with closing(Store(location)) as gallery:
        newest, random = gallery.state().newest, np.random.default_rng()
        rule = MatchRule.of(probes[:1], SearchOptions(upright=True, threshold=1000), newest)
        criteria = MatchCriteria(rule, newest)
        lists = random.integers(1, newest, (30, CANDIDATES)).tolist()
        lists = [
            [OracleQuestion(criteria, [Candidate(0, 0, n, n) for n in some])] for some in lists
        ]
        for what in ("fetched at random", "fetched again, from the system's cache"):
            taken = median_time(lambda questions: confirm(gallery, questions), lists)
            rows.append(race(f"Default oracle, {what}", taken / CANDIDATES, *matcher, None))
    return rows


def extraction(manifests, theirs):
    """From a file's bytes: of the first set with 640x480 images, or else of rendered eyes."""
    listed = ([s.image for s in irisgrid.read_samples(path)[:400:8]] for path in manifests)
    paths = next((paths for paths in listed if Image.open(paths[0]).size == (640, 480)), [])
    files = [path.read_bytes() for path in paths]
    for n in range(0 if files else 50):
        picture = cv2.resize(render_eye(n, Capture()), (640, 480))
        Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=95)
        files.append(file.getvalue())
    ours = median_time(irisgrid.extract, files)
    return race(
        "Image to template, 640x480", ours, "open-iris's filter bank", theirs["filter bank"], None
    )
