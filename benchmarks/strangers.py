"""The far tail of strangers' scores, with real eyes mirrored and turned to make more strangers."""

from dataclasses import dataclass, field
from pathlib import Path

import click
import numpy as np

from benchmarks.captures import MANIFESTS_HELP, Captures
from benchmarks.tables import print_table
from irisgrid.research.tiles import score_tiles
from workers.pose import Pose, Posed
from workers.strip import COLUMNS

LEVELS = np.array([40, 50, 60, 70, 80])
#: A fifth of the circle is more than the oracle searches, so a turned strip is a new stranger. A
#: larger turn would leave the pair less iris in common.
TURN = COLUMNS // 5
#: What is done to one strip of each pair.
ALTERATIONS = {
    "As captured": lambda strip: strip,
    "Mirrored": lambda strip: np.ascontiguousarray(strip[:, ::-1]),
    "Turned": lambda strip: np.roll(strip, TURN, axis=1),
}
#: The share of a set, of least reach, that counts as its worst images.
WORST_SHARE = 0.25


@dataclass
class Tally:
    eyes: set = field(default_factory=set)
    pairs: int = 0
    hits: np.ndarray = field(default_factory=lambda: np.zeros(len(LEVELS), int))
    highest: float = 0

    def add(self, eyes, scores):
        self.eyes |= eyes
        self.pairs += len(scores)
        self.hits += [np.sum(scores >= level) for level in LEVELS]
        self.highest = scores.max(initial=self.highest)

    def cells(self):
        claimed = self.pairs * 10.0 ** (-LEVELS / 10)
        hits = (f"{n:,} ({most:,.1f})" for n, most in zip(self.hits, claimed, strict=True))
        return [f"{len(self.eyes):,}", f"{self.pairs:,}", *hits, f"{self.highest:.0f}"]


def score_altered(strips, alter):
    """The lower triangle of scores, between each strip and the altered ones before it."""
    scores = np.zeros((len(strips), len(strips)), np.float32)
    own, altered = (
        [Posed(one, Pose("upright")) for one in some] for some in (strips, map(alter, strips))
    )
    for tile in score_tiles(own, altered, lower_triangle=True):
        scores[tile.probes, tile.strips] = tile.scores
    return scores


@click.command(help=__doc__ + MANIFESTS_HELP)
@click.argument("manifests", nargs=-1, required=True, type=Path)
def main(manifests):
    names = [manifest.parent.name for manifest in manifests]
    tallies = {row: Tally() for row in (*names, *ALTERATIONS, "All", "Worst quarters")}
    for name, captures in zip(names, map(Captures.of, manifests), strict=True):
        pairs = captures.mates.subset(captures.mates.usable)
        reach = captures.figure("reach")[captures.mates.usable]
        worst = reach <= np.quantile(reach, WORST_SHARE)
        eyes, worst_eyes = ({(name, n) for n in some} for some in (pairs.eyes, pairs.eyes[worst]))
        for alteration, alter in ALTERATIONS.items():
            scores = score_altered([template.strip for template in pairs.templates], alter)
            for row in (name, alteration, "All"):
                tallies[row].add(eyes, scores[pairs.unrelated])
            among_worst = pairs.unrelated & np.outer(worst, worst)
            tallies["Worst quarters"].add(worst_eyes, scores[among_worst])
    rows = [[row, *tally.cells()] for row, tally in tallies.items()]
    print_table(["Strangers", "Eyes", "Pairs", *map(str, LEVELS), "Highest"], rows)


if __name__ == "__main__":
    main()
