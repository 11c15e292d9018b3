"""Fit the calibration of scores, and check it on sets that it was not fitted on."""

from dataclasses import replace
from pathlib import Path

import click
import cv2
import numpy as np
from scipy.optimize import brentq

import irisgrid
from benchmarks.captures import MANIFESTS_HELP
from benchmarks.tables import print_table
from irisgrid.research.evaluation.pairs import score_pairs
from scheduler.fusion import fuse
from workers.cores import map_in_order
from workers.oracles.calibration import DEFAULT, Calibration
from workers.oracles.choices import SmoothFieldOracle
from workers.oracles.compare import compare_strips
from workers.reading.pictures import read_pictures
from workers.template.extraction import analyse

LEVELS = (30, 40, 50)
#: A fit keeps this many decibels clear of the worst group, for cameras that it has not seen.
MARGIN = 2.0
#: Pairs above this are listed, and left out of the fit: they are one eye under two labels.
SUSPECT = 80
#: The share of a set that counts as most covered, or most blurred.
WORST_SHARE = 0.25
DEGRADED_IMAGES = 900


class Uncalibrated(SmoothFieldOracle):
    """Gives net evidence in place of scores."""

    def score(self, evidence, any_rotation):
        return evidence


def groups_of(manifest):
    """Net evidence for a set's pairs, for its worst images alone, and for degraded copies."""
    pairs = score_pairs(irisgrid.read_samples(manifest), oracle=Uncalibrated())
    pairs = pairs.subset(pairs.usable)
    facts = list(map_in_order(_facts, pairs.samples))
    groups = {"all": pairs}
    for name, measure in (("most covered", "usable_iris_area"), ("most blurred", "sharpness")):
        values = np.array([getattr(quality, measure) for quality, _ in facts])
        groups[name] = pairs.subset(values <= np.quantile(values, WORST_SHARE))
    stride = -(-len(facts) // DEGRADED_IMAGES)
    some = list(zip(pairs.samples, facts, strict=True))[::stride]
    for name, degrade in (("covered further", _cover), ("blurred further", _blur)):
        samples = [replace(s, image=degrade(s, limbus)) for s, (_, limbus) in some]
        groups[name] = score_pairs(samples, oracle=Uncalibrated())
    return groups


def _facts(sample):
    eye = analyse(read_pictures(sample.image)[0].pixels)[0]
    return eye.quality, eye.limbus


def _cover(sample, limbus):
    """Mask the upper half of the strip, as a drooping lid would."""
    template = irisgrid.extract(sample.image)
    strip = template.strip.copy()
    strip[:, :128] = strip[:, -128:] = 0
    try:
        return replace(template, pixels=strip.tobytes())
    except irisgrid.RejectedImage:
        return template


def _blur(sample, limbus):
    return cv2.GaussianBlur(read_pictures(sample.image)[0].pixels, (0, 0), limbus.radius / 40)


def fit(sets):
    """The slope from the sets as they are, then the least offset that is safe for every group."""
    points = {(name, group): _tail(pairs) for name in sets for group, pairs in sets[name].items()}
    slope = np.mean(
        [np.polyfit(z**2, dB, 1)[0] for (_, g), (z, dB) in points.items() if g == "all"]
    )
    evidence, decibels = np.hstack(list(points.values()))

    def overclaim(offset):
        return (Calibration(slope, offset).decibels(evidence) - decibels).max() + MARGIN

    return Calibration(round(float(slope), 2), round(brentq(overclaim, -10, 100), 1))


def _tail(pairs):
    """The evidence at each false match rate from 1e-2 down, while 30 pairs lie beyond it."""
    evidence = pairs.scores[pairs.unrelated]
    evidence = evidence[DEFAULT.score(evidence) < SUSPECT]
    decibels = np.arange(20, 10 * np.log10(len(evidence) / 30), 2.5)
    return np.array([np.quantile(evidence, 1 - 10 ** (-decibels / 10)), decibels])


def check(pairs, calibration):
    """At each level, the measured rate over the claimed one, and its 99% lower bound."""
    a, b = (pairs.subjects[index] for index in np.nonzero(pairs.unrelated))
    scores, people = calibration.score(pairs.scores[pairs.unrelated]), pairs.subjects.max() + 1
    draws = np.random.default_rng(0).multinomial(people, np.full(people, 1 / people), 1000)

    def resampled(weights):
        counts = np.bincount(a * people + b, weights, people**2).reshape(people, people)
        # A subject drawn n times brings its own pairs n times, and not n squared.
        own = np.diagonal(counts)
        return ((draws @ (counts - np.diag(own))) * draws).sum(axis=1) + draws @ own

    for level in LEVELS:
        claimed, hits = 10 ** (-level / 10), scores >= level
        bound = np.quantile(resampled(hits) / resampled(None), 0.01)
        testable = claimed * len(scores) >= 10
        yield f"{hits.mean() / claimed:.2f} ({bound / claimed:.2f})" if testable else "-"


def check_other_searches(pairs):
    """Measured over claimed rates for the full circle, and for two eyes against two."""
    firsts = np.unique(pairs.eyes, return_index=True)[1]
    strips = [pairs.templates[n].strip for n in firsts]
    circle = compare_strips(strips, strips, any_rotation=True).scores
    circle = circle[pairs.unrelated[np.ix_(firsts, firsts)]]
    both = [
        eyes
        for s in np.unique(pairs.subjects)
        if len(eyes := firsts[pairs.subjects[firsts] == s]) == 2
    ]
    blocks = (pairs.scores[np.ix_(a, b)] for n, a in enumerate(both) for b in both[:n])
    fused = np.array([fuse(DEFAULT.score(block), (0, 1)) for block in blocks])
    for scores, comparisons in ((circle, 1), (fused, 4)):
        for level in (20, 30):
            expected = comparisons * len(scores) * 10 ** (-level / 10)
            yield f"{np.sum(scores >= level) / expected:.2f}" if expected >= 10 else "-"


@click.command(help=__doc__ + MANIFESTS_HELP)
@click.argument("manifests", nargs=-1, required=True, type=Path)
def main(manifests):
    sets = {manifest.parent.name: groups_of(manifest) for manifest in manifests}
    print(f"Fitted on all: {fit(sets)}\nIn use: {DEFAULT}")
    rows = []
    for name, groups in sets.items():
        others = fit({other: sets[other] for other in sets if other != name} or sets)
        print(f"Fitted without {name}: {others}")
        for group, pairs in groups.items():
            count = f"{pairs.unrelated.sum():,}"
            rows.append([name, group, count, *check(pairs, DEFAULT), *check(pairs, others)])
        pairs = groups["all"]
        scores = np.where(pairs.unrelated, DEFAULT.score(pairs.scores), 0)
        print(f"  highest unrelated score: {scores.max():.0f}")
        for a, b in np.argwhere(scores > SUSPECT):
            print(f"  {scores[a, b]:.0f}: {pairs.samples[a].name} {pairs.samples[b].name}")
    levels = [*map(str, LEVELS), *(f"{level}, fitted on the others" for level in LEVELS)]
    print_table(["Set", "Images", "Unrelated pairs", *levels], rows)
    header = ["Set", "Full circle, 20", "Full circle, 30", "Two eyes, 20", "Two eyes, 30"]
    print_table(header, [[name, *check_other_searches(sets[name]["all"])] for name in sets])


if __name__ == "__main__":
    main()
