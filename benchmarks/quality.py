"""How well the named problems, and a strip's reach, foretell a miss."""

from collections import Counter
from pathlib import Path

import click
import numpy as np

from benchmarks.captures import MANIFESTS_HELP, MILLION, Captures, halves
from benchmarks.tables import percent, print_table
from irisgrid.research.evaluation.rates import Searches

DISCARDED = (0, 0.02, 0.05, 0.1, 0.2)


def problems_row(captures):
    pairs, searches = captures.mates, Searches.of(captures.mates)
    named = np.array([bool(outcome.problems) for outcome in captures.outcomes]) | ~pairs.usable
    probes, mates = searches.probes, searches.enrolled[pairs.eyes[searches.probes]]
    missed = pairs.scores[probes, mates] < MILLION
    silent = missed & ~named[probes] & ~named[mates]
    by_half = (silent[half[probes]].mean() for half in halves(pairs))
    counts = Counter(problem for outcome in captures.outcomes for problem in outcome.problems)
    commonest = ", ".join(f"`{name}` {count}" for name, count in counts.most_common(2))
    return [*map(percent, (named.mean(), missed.mean(), silent.mean(), *by_half)), commonest]


def discards_row(captures):
    """FNMR among the images that are left when those of least reach are discarded."""
    pairs = captures.mates
    worst_first = np.argsort(np.where(pairs.usable, captures.figure("reach"), -1), kind="stable")
    for share in DISCARDED:
        kept = np.ones(len(worst_first), bool)
        kept[worst_first[: round(share * len(kept))]] = False
        yield percent(np.mean(pairs.scores[pairs.mated & np.outer(kept, kept)] < MILLION))


def score_over_reach(captures):
    """The median, over the images, of the best mate's score over the ideal reach."""
    pairs = captures.mates
    best = np.where(pairs.mated | pairs.mated.T, pairs.scores, 0).max(axis=1)
    return f"{np.median(best[best > 0] / captures.figure('ideal_reach')[best > 0]):.2f}"


@click.command(help=__doc__ + MANIFESTS_HELP)
@click.argument("manifests", nargs=-1, required=True, type=Path)
def main(manifests):
    sets = {manifest.parent.name: Captures.of(manifest) for manifest in manifests}
    header = ["Set", "Images with a problem", "Probes missed", "Missed with no problem named"]
    header += ["Development half", "Held-out half", "Commonest problems"]
    print_table(header, [[name, *problems_row(captures)] for name, captures in sets.items()])
    header = [
        "Set",
        *(f"{share:.0%} discarded" for share in DISCARDED),
        "Best score over ideal reach",
    ]
    print_table(header, [[name, *discards_row(c), score_over_reach(c)] for name, c in sets.items()])


if __name__ == "__main__":
    main()
