"""The far tail of strangers' scores in a search, from over a billion pairs of real eyes.

Each eye meets every earlier one as captured, and also mirrored, turned and in negative, which makes
it a new stranger. As in a search, the sketch chooses the pairs that the oracle compares.
"""

import itertools
from collections import Counter, defaultdict
from pathlib import Path

import click
import numpy as np

import irisgrid
from benchmarks.captures import MANIFESTS_HELP, Captures
from benchmarks.index import sketches_of
from benchmarks.tables import print_table
from workers.cores import map_in_order
from workers.oracles.choices import SMOOTH_FIELD
from workers.ranking.scan import BLOCK, VIEW_BITS, Sketches, scan
from workers.ranking.sketch import chance_score, make_weights
from workers.strip import COLUMNS

LEVELS = (50, 60, 70, 80, 90)
#: The sketch's cut is set for this share. It passes on fewer, but still some sixty times what
#: a search among a million tries.
SHARE = 1e-2
#: Turns this far apart are beyond the scan's reach of each other.
TURNS = 7
#: Whether the probe is in negative, whether it is mirrored, and its turn.
WAYS = list(itertools.product((False, True), (False, True), range(TURNS)))
AS_CAPTURED, MIRRORED = "One camera, as captured", "One camera, mirrored"
ALTERED, TWO_CAMERAS = "One camera, turned or in negative", "Two cameras"


def altered(strip, is_negative, is_mirrored, turn):
    """A byte's negative leaves the mask and the middle grey as they are."""
    strip = np.negative(strip) if is_negative else strip
    return np.roll(strip[:, ::-1] if is_mirrored else strip, turn * COLUMNS // TURNS, axis=1)


class Crowd:
    """The usable images of all the sets. Those that are `related` may have people in common."""

    def __init__(self, sets, related):
        source = {name: names for names in related for name in names.split(",")}
        rows = [
            (source.get(name, name), name, f"{name}/{sample.subject}", template.strip)
            for name, captures in sets.items()
            for sample, template in zip(captures.samples, captures.outcomes, strict=True)
            if isinstance(template, irisgrid.Template)
        ]
        *labels, strips = zip(*rows, strict=True)
        self.sources, self.cameras, self.people = (np.unique_inverse(one)[1] for one in labels)
        self.featured = SMOOTH_FIELD.prepare(strips)
        self.sketches = Sketches.of(sketches_of(strips), np.arange(len(strips)))

    def search(self, probe):
        """For each way and kind of pair: how many there are, and the scores of those tried."""
        is_near = self.cameras[:probe] == self.cameras[probe]
        is_far = self.sources[:probe] != self.sources[probe]
        is_stranger = is_far | (is_near & (self.people[:probe] != self.people[probe]))
        parts, found = (is_stranger & is_near, is_far), []
        for way in WAYS:
            strip = altered(self.featured.strips[probe], *way)
            blocks = np.arange(-(-probe // BLOCK))
            rows, leads = scan(*self.sketches, blocks, make_weights(strip)[None], True)
            rows = rows[(rows < probe) & (leads >> VIEW_BITS <= chance_score(SHARE))]
            rows = rows[is_stranger[rows]]
            scores = np.empty(0)
            if len(rows):
                own, others = SMOOTH_FIELD.prepare([strip]), self.featured[rows.tolist()]
                scores = SMOOTH_FIELD.compare(own, others, False).scores[0]
            near = ALTERED if way[0] or way[2] else MIRRORED if way[1] else AS_CAPTURED
            for kind, part in zip((near, TWO_CAMERAS), parts, strict=True):
                found.append((kind, part.sum(), scores[part[rows]]))
        return found


def cells(pairs, scores):
    hits = (f"{np.sum(scores >= s):,} ({pairs * 10 ** (-s / 10):,.2f})" for s in LEVELS)
    return [f"{pairs:,}", f"{len(scores):,}", *hits, f"{scores.max(initial=0):.0f}"]


@click.command(help=__doc__ + MANIFESTS_HELP)
@click.argument("manifests", nargs=-1, required=True, type=Path)
@click.option("--related", multiple=True, help="Sets, as A,B, that may have people in common.")
def main(manifests, related):
    crowd = Crowd({path.parent.name: Captures.of(path) for path in manifests}, related)
    pairs, scores = Counter(), defaultdict(list)
    for found in map_in_order(crowd.search, range(1, len(crowd.people))):
        for kind, count, own in found:
            pairs[kind] += count
            scores[kind] += own.tolist()
    kinds = (AS_CAPTURED, MIRRORED, ALTERED, TWO_CAMERAS)
    rows = [[kind, *cells(pairs[kind], np.array(scores[kind]))] for kind in kinds]
    rows.append(["All", *cells(pairs.total(), np.concatenate(list(scores.values())))])
    print_table(["Strangers", "Pairs", "Compared", *map(str, LEVELS), "Highest"], rows)


if __name__ == "__main__":
    main()
