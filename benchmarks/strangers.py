"""The far tail of strangers' scores, with real eyes mirrored and turned to make more strangers."""

from pathlib import Path

import click
import numpy as np

from benchmarks.captures import MANIFESTS_HELP, Captures
from benchmarks.tables import print_table
from workers.cores import map_in_order
from workers.oracles.calibration import DEFAULT, net_evidence
from workers.oracles.features import features
from workers.oracles.smooth_field import estimate_fields
from workers.strip import COLUMNS

LEVELS = np.array([40, 50, 60, 70, 80])
#: Turns by a fifth of the circle differ by more than the oracle searches, so they share nothing.
MOST_TURNS = 5
#: The share of a set, of least reach, that counts as its worst images.
WORST_SHARE = 0.25


def tally(captures, turns):
    """For all images and for the worst: the pairs, the hits at each level, and the best score."""
    pairs = captures.mates.subset(captures.mates.usable)
    reach = captures.figure("reach")[captures.mates.usable]
    worst = reach <= np.quantile(reach, WORST_SHARE)
    strips = np.array([template.strip for template in pairs.templates])
    plain, unrelated = features(list(strips)), pairs.unrelated
    counts, highest = np.zeros((2, 1 + len(LEVELS)), int), np.zeros(2)
    for views in (strips, strips[..., ::-1]):
        for turn in np.arange(turns) * COLUMNS // turns:
            altered = features(list(np.ascontiguousarray(np.roll(views, turn, axis=2))))

            def row(n, altered=altered):
                return DEFAULT.score(net_evidence(estimate_fields(plain[n], altered[:n])))

            for n, scores in enumerate(map_in_order(row, range(len(strips)))):
                for group, chosen in enumerate((True, worst[n] & worst[:n])):
                    some = scores[unrelated[n, :n] & chosen]
                    counts[group] += [len(some), *(some[:, None] >= LEVELS).sum(axis=0)]
                    highest[group] = some.max(initial=highest[group])
    return len(np.unique(pairs.eyes)), counts, highest


def _row(name, eyes, counts, highest):
    claimed = counts[0] * 10.0 ** (-LEVELS / 10)
    cells = (f"{hits:,} of {most:,.1f}" for hits, most in zip(counts[1:], claimed, strict=True))
    return [name, eyes, f"{counts[0]:,}", *cells, f"{highest:.0f}"]


@click.command(help=__doc__ + MANIFESTS_HELP)
@click.argument("manifests", nargs=-1, required=True, type=Path)
@click.option(
    "--turns", type=click.IntRange(1, MOST_TURNS), default=2, help="Round the circle [2]."
)
def main(manifests, turns):
    tallies = [tally(Captures.of(manifest), turns) for manifest in manifests]
    rows = [
        _row(manifest.parent.name, eyes, counts[0], highest[0])
        for manifest, (eyes, counts, highest) in zip(manifests, tallies, strict=True)
    ]
    eyes, counts, highest = map(np.array, zip(*tallies, strict=True))
    rows.append(_row("All", eyes.sum(), counts[:, 0].sum(axis=0), highest[:, 0].max()))
    rows.append(_row("Worst quarters", "", counts[:, 1].sum(axis=0), highest[:, 1].max()))
    print_table(["Set", "Eyes", "Pairs", *map(str, LEVELS), "Highest"], rows)


if __name__ == "__main__":
    main()
