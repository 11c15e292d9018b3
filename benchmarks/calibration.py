"""Check that strangers score no higher than claimed, with every pair of each set compared."""

from dataclasses import replace
from pathlib import Path

import click
import cv2
import numpy as np

import irisgrid
from benchmarks.captures import MANIFESTS_HELP, Captures, halves
from benchmarks.tables import print_table
from irisgrid.research.evaluation.pairs import score_pairs
from scheduler.fusion import fuse
from workers.oracles.calibration import SECOND_LOOK
from workers.oracles.compare import compare_strips
from workers.reading.pictures import read_pictures

#: The tail is read at these false match rates, in decibels, while so many pairs lie beyond them.
RATES, FEWEST_PAIRS = np.arange(30, 70, 2.5), 10
#: The fit keeps this many decibels clear of the worst group, for cameras that it has not seen.
MARGIN = 4.0
#: The share of a set that counts as its poorest, most covered, or most blurred.
WORST_SHARE = 0.25
DEGRADED_IMAGES = 900
QUARTERS = {"Poorest": "reach", "Most covered": "usable_iris_area", "Most blurred": "sharpness"}


def groups_of(captures):
    """A set's pairs, those of its worst images alone, and those of degraded copies."""
    usable = captures.mates.usable
    samples = [
        replace(captures.samples[n], image=captures.outcomes[n]) for n in usable.nonzero()[0]
    ]
    groups = {"All": score_pairs(samples)}
    for name, figure in QUARTERS.items():
        values = captures.figure(figure)[usable]
        groups[name] = groups["All"].subset(values <= np.quantile(values, WORST_SHARE))
    some = usable.nonzero()[0][:: -(-len(samples) // DEGRADED_IMAGES)]
    for name, degrade in (("Covered further", _cover), ("Blurred further", _blur)):
        groups[name] = score_pairs(
            [replace(captures.samples[n], image=degrade(captures, n)) for n in some]
        )
    return groups


def _cover(captures, place):
    """Mask the upper half of the strip, as a drooping lid would."""
    strip = (template := captures.outcomes[place]).strip.copy()
    strip[:, :128] = strip[:, -128:] = 0
    try:
        return replace(template, pixels=strip.tobytes())
    except irisgrid.RejectedImage:
        return template


def _blur(captures, place):
    pixels = read_pictures(captures.samples[place].image)[0].pixels
    return cv2.GaussianBlur(pixels, (0, 0), captures.qualities[place].iris_radius / 40)


def tail_of(pairs):
    """The scores that strangers reach at `RATES`, and those rates."""
    scores = pairs.scores[pairs.unrelated]
    rates = RATES[len(scores) * 10 ** (-RATES / 10) >= FEWEST_PAIRS]
    return np.array([np.quantile(scores, 1 - 10 ** (-rates / 10)), rates])


def development_tails(captures, groups):
    own = {
        s.subject
        for s, is_in in zip(captures.samples, halves(captures.mates)[0], strict=True)
        if is_in
    }
    return {
        name: tail_of(pairs.subset([sample.subject in own for sample in pairs.samples]))
        for name, pairs in groups.items()
    }


def margin_of(tail):
    """By how many points the scores claim less than was measured, where that is least."""
    return f"{(tail[1] - tail[0]).min():.1f}" if tail.size else "-"


def fit(tails):
    """The slope from the sets as they are, then the least offset that is safe for every group."""

    def squared_evidence(scores):
        return (scores + SECOND_LOOK.offset) / SECOND_LOOK.slope

    # Lower rates are those of pairs that got no second look.
    wholes = [own["All"][:, own["All"][1] >= 40] for own in tails.values()]
    slopes = [np.polyfit(squared_evidence(s), r, 1)[0] for s, r in wholes if len(r) > 3]
    slope = np.mean(slopes) if slopes else SECOND_LOOK.slope
    scores, rates = np.hstack([tail for own in tails.values() for tail in own.values()])
    offset = (slope * squared_evidence(scores) - rates).max() + MARGIN
    return f"slope {slope:.2f}, offset {offset:.1f}"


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
    fused = np.array([fuse(block, (0, 1)) for block in blocks])
    for scores, comparisons in ((circle, 1), (fused, 4)):
        for level in (20, 30):
            expected = comparisons * len(scores) * 10 ** (-level / 10)
            yield f"{np.sum(scores >= level) / expected:.2f}" if expected >= 10 else "-"


@click.command(help=__doc__ + MANIFESTS_HELP)
@click.argument("manifests", nargs=-1, required=True, type=Path)
def main(manifests):
    sets, development = {}, {}
    for name, captures in ((path.parent.name, Captures.of(path)) for path in manifests):
        sets[name] = groups_of(captures)
        development[name] = development_tails(captures, sets[name])
    tails = {name: {g: tail_of(pairs) for g, pairs in own.items()} for name, own in sets.items()}
    print(f"Fitted on the development halves: {fit(development)}\nIn use: {SECOND_LOOK}")
    rows = []
    for name, own in tails.items():
        scores = sets[name]["All"].scores[sets[name]["All"].unrelated]
        rows.append(
            [name, f"{len(scores):,}", f"{scores.max():.0f}", *map(margin_of, own.values())]
        )
    print_table(["Set", "Unrelated pairs", "Highest", *own], rows)
    header = ["Set", "Full circle, 20", "Full circle, 30", "Two eyes, 20", "Two eyes, 30"]
    print_table(header, [[name, *check_other_searches(sets[name]["All"])] for name in sets])


if __name__ == "__main__":
    main()
