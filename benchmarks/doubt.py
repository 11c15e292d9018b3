"""How often an enrolled eye gets "no match", and how many captures the doubt turns away."""

import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import click
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

import irisgrid
from benchmarks.captures import MANIFESTS_HELP, MILLION, Captures, halves
from benchmarks.tables import percent, print_table
from irisgrid.inputs.captures import read_captures
from tests.spoiling import spoil
from workers.template.reach import CLARITY_WEIGHTS, flaws

#: In the fit, a missed pair costs as much as this many captures that are turned away. So does one
#: that passes by less than the margin, which is for cameras that the fit has not seen.
MISS_COST, MARGIN = 16, 25
#: The fit also has these kinds of spoilt picture, of this many people in each set.
KINDS, SPOILT_PEOPLE = ("noise", "compressed", "a little noise", "a little compressed"), 12


def visits_by_eye(captures, takes):
    """Each eye's images, so many at a time. A rejected one is None."""
    eyes = defaultdict(list)
    for sample, outcome in zip(captures.samples, captures.outcomes, strict=True):
        eyes[sample.subject, sample.eye].append(
            outcome if isinstance(outcome, irisgrid.Template) else None
        )
    return [
        [own[n : n + takes] for n in range(0, len(own) - takes + 1, takes)] for own in eyes.values()
    ]


def play(visits):
    """Register each eye's first visit, and search for the others."""
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder, irisgrid.open(folder) as gallery:
        for number, (first, *later) in enumerate(filter(None, visits)):
            usable = list(filter(None, first))
            is_in = usable and gallery.register(str(number), *usable).status == "enrolled"
            counts["admitted" if is_in else "refused"] += 1
            for visit in later if is_in else ():
                usable = list(filter(None, visit))
                found = usable and gallery.identify(*usable, threshold=MILLION)
                counts[found.status if found else "rejected"] += 1
    return counts


def row(counts):
    searches = counts["match"] + counts["no_match"] + counts["rejected"]
    missed = (
        f"{counts['no_match']} of {searches:,} ({percent(counts['no_match'] / (searches or 1))})"
    )
    refused = counts["refused"] / (counts["refused"] + counts["admitted"])
    away = (counts["refused"] + counts["rejected"]) / counts.total()
    return [missed, percent(refused, 1), percent(away, 1)]


def development_pairs(captures):
    """The usable images' quality, and each mated pair's two places and score."""
    pairs = captures.mates
    at = np.flatnonzero(halves(pairs)[0] & pairs.usable)
    a, b = np.nonzero(pairs.mated[np.ix_(at, at)])
    return [captures.qualities[n] for n in at], a, b, pairs.scores[at[a], at[b]]


def spoilt_pairs(sets):
    """The same for spoilt pictures against a clean mate, of which only the first is judged."""
    qualities, scores = [], []
    for captures in sets:
        pairs = captures.mates
        good = np.argwhere(pairs.mated & halves(pairs)[0] & (pairs.scores > 3 * MILLION))
        for person, (a, b) in enumerate(good[:: len(good) // SPOILT_PEOPLE + 1]):
            image = read_captures(captures.samples[a].image)[0].image
            for one in (read_captures(spoil(kind, image, person))[0] for kind in KINDS):
                if isinstance(one.outcome, irisgrid.Template):
                    qualities.append(one.stages.quality)
                    scores.append(irisgrid.compare(one.outcome, captures.outcomes[b]).score)
    return qualities, *[np.arange(len(scores))] * 2, np.array(scores)


def fit(groups):
    """Each group counts the same. The limit on reach is a smooth step, which can be descended."""
    tables = [
        (np.log([q.ideal_reach for q in own]), np.array([flaws(vars(q)) for q in own]), *rest)
        for own, *rest in groups
    ]

    def cost(weights):
        # A small price on large weights keeps a rare flaw from getting one.
        total = 0.002 * weights[1:] @ weights[1:]
        for ideal, own, a, b, scores in tables:
            reach = ideal + np.minimum(weights[0] - own @ weights[1:], 0)
            passes = expit((reach - np.log(MILLION)) / 0.15)
            missed = expit((MILLION + MARGIN - scores) / 10)
            total += 1 - passes.mean() + MISS_COST * np.mean(passes[a] * passes[b] * missed)
        return total

    return minimize(cost, CLARITY_WEIGHTS, bounds=[(0, 8)] * len(CLARITY_WEIGHTS)).x


@click.command(help=__doc__ + MANIFESTS_HELP)
@click.argument("manifests", nargs=-1, required=True, type=Path)
@click.option("--fit", "fits", is_flag=True, help="Derive CLARITY_WEIGHTS instead.")
def main(manifests, fits):
    sets = {manifest.parent.name: Captures.of(manifest) for manifest in manifests}
    if fits:
        groups = [*map(development_pairs, sets.values()), spoilt_pairs(sets.values())]
        print("CLARITY_WEIGHTS =", tuple(fit(groups).round(2).tolist()))
        return
    rows = [
        [name, *(cell for takes in (1, 2) for cell in row(play(visits_by_eye(captures, takes))))]
        for name, captures in sets.items()
    ]
    header = ["No match", "Refused by `register`", "Turned away in all"]
    print_table(["Set", *header, *(f"Two takes: {name.lower()}" for name in header)], rows)


if __name__ == "__main__":
    main()
