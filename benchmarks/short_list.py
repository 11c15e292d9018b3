"""The mates that the short list loses, among synthetic strangers who share the probe's camera.

The strangers are spliced from each set's development half, with every sector in its own place, so
they pass the first stage about as often as real ones. Each held-out eye's first image is enrolled
as it is, covered, shifted and dilated, and its other images are probes.
"""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import click
import cv2
import numpy as np

import irisgrid
from benchmarks.captures import MANIFESTS_HELP
from benchmarks.distractors import Splicer, load_sets
from benchmarks.index import index_of, request_for, sketches_of, whole_pages
from benchmarks.large_gallery import real_eyes
from benchmarks.tables import percent, print_table
from scheduler.options import SearchOptions
from scheduler.rule import MatchRule
from workers.cores import core_count, map_in_order
from workers.ranking.scan import Sketches, scan
from workers.ranking.sketch import make_weights
from workers.strip import FINE_ROWS

#: A covered eye gets one of this many masks: the heaviest of the held-out halves.
MASKS = 40
#: In the strip's rows, either way.
SHIFTS, BENDS = (2, 3, 4), (3, 4, 5)


def spliced_sketches(donors, numbers):
    return sketches_of(map(Splicer([donors], in_place=True).strip, numbers))


def moved(strip, rows):
    """Each row of the strip moves by its own number of `rows`."""
    y, x = np.indices(strip.shape, np.float32)
    y += np.float32(rows * np.where(np.arange(len(strip)) < FINE_ROWS, 1, 0.5))[:, None]
    return cv2.remap(strip, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)


def enrolments(template, masks, random):
    """Those that still show enough to be a template."""
    strip, sign = template.strip, random.choice([-1, 1])
    bend = np.sin(np.linspace(0, 0.8 * np.pi, len(strip)))
    strips = {
        "As captured": strip,
        "Covered": strip * masks[random.integers(len(masks))],
        "Shifted": moved(strip, sign * random.choice(SHIFTS)),
        "Dilated": moved(strip, sign * random.choice(BENDS) * bend),
    }
    for kind, own in strips.items():
        try:
            yield kind, replace(template, pixels=own.tobytes())
        except irisgrid.RejectedImage:
            continue


def best_scores(index, request, count):
    """The sketch scores of an index's first candidates."""
    (page,) = whole_pages(index, [replace(request, size=count)])
    return [candidate.sketch_score for candidate in page.candidates]


def trial(strangers, size, visit):
    """For each kind of enrolment that the oracle would confirm, whether it is lost."""
    probe, enrolled = visit
    rule = MatchRule.of([probe], options := SearchOptions(), size)
    length = options.shortlist_for(size, sum(rule.turns("upright")))
    request = request_for([probe], options, size)
    last = [*best_scores(strangers, request, length), *[np.inf] * length][length - 1]
    for kind, mate in enrolled:
        if rule.reaches(rule.compare([mate.posed]).scores.max()):
            own = best_scores(index_of(sketches_of([mate.strip]), 1, mate.pose.footing), request, 1)
            yield kind, not own or own[0] >= last


def share_passing(probes, sketches):
    laid_out = Sketches.of(sketches, np.arange(len(sketches)))
    blocks = np.arange(len(laid_out.coarse))
    passing = [scan(*laid_out, blocks, make_weights(p)[None], True).shape[1] for p in probes]
    return percent(np.mean(passing) / len(sketches), 1)


def cells(counts):
    totals = {k: counts[k, True] + counts[k, False] for k in dict.fromkeys(k for k, _ in counts)}
    return {
        k: f"{counts[k, True]} of {n:,} ({percent(counts[k, True] / n)})" for k, n in totals.items()
    }


@click.command(help=__doc__ + MANIFESTS_HELP)
@click.argument("manifests", nargs=-1, required=True, type=Path)
@click.option("--eyes", default=1_000_000, show_default=True, help="Strangers for each set.")
def main(manifests, eyes):
    sets, random, rows, total = load_sets(manifests), np.random.default_rng(0), [], Counter()
    held_out = (template.strip for data in sets for template in data.half(1).templates)
    masks = [strip != 0 for strip in sorted(held_out, key=np.count_nonzero)[:MASKS]]
    kinds = ("As captured", "Covered", "Shifted", "Dilated")
    for data in sets:
        with ProcessPoolExecutor(cores := core_count(), get_context("spawn")) as pool:
            parts = np.array_split(np.arange(eyes), cores)
            sketches = np.vstack(list(pool.map(partial(spliced_sketches, data.half(0)), parts)))
        visits = [
            (probe, list(enrolments(first, masks, random)))
            for _, (first, *later) in real_eyes(data)
            for probe in later
        ]
        search = partial(trial, index_of(sketches, eyes), eyes)
        counts = sum(map_in_order(lambda v, s=search: Counter(s(v)), visits), Counter())
        probes, real = data.half(1).strips[::5], sketches_of(data.half(0).strips)
        passing = (share_passing(probes, some) for some in (real, sketches[:10_000]))
        rows.append([data.name, *map(cells(counts).get, kinds), " / ".join(passing)])
        total += counts
    rows.append(["All", *map(cells(total).get, kinds), ""])
    print_table(["Set", *kinds, "Pass the first stage: real / synthetic"], rows)


if __name__ == "__main__":
    main()
