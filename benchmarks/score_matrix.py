"""`score_matrix` beside open-iris's matcher, in one run."""

import math
from pathlib import Path

import click
import numpy as np

import irisgrid
from benchmarks import peers
from benchmarks.distractors import Splicer, load_sets
from benchmarks.tables import print_table
from benchmarks.timing import on_cores, once, race, readable
from workers.cores import core_count

TARGET = 100
#: open-iris would take hours over the whole matrix, so it is timed on all pairs of this many.
PEER_TEMPLATES = 24
CHECKED_PAIRS = 1000


@click.command(help=__doc__ + " Spliced or rendered eyes make up for what the MANIFESTS lack.")
@click.argument("manifests", nargs=-1, type=Path)
@click.option("--open-iris", "peer_python", required=True, help="A Python that has open-iris.")
@click.option("--side", default=2000, show_default=True, help="The rows, and the columns.")
def main(manifests, peer_python, side):
    sets, random = load_sets(manifests), np.random.default_rng(0)
    templates = [template for data in sets for template in data.templates][: 2 * side]
    spliced = 2 * side - len(templates)
    templates += map(Splicer(sets).template, range(spliced))
    # Rows and columns are different templates, so that no score can stand for two.
    a, b = templates[::2], templates[1::2]
    scores, every_core = irisgrid.score_matrix(a, b), core_count()
    for i, j in random.integers(side, size=(CHECKED_PAIRS, 2)):
        if scores[i, j] != irisgrid.compare(a[i], b[j]).score:
            raise click.ClickException(f"score [{i}, {j}] is not what `compare` gives")

    sample = [templates[n].strip for n in random.choice(2 * side, PEER_TEMPLATES, replace=False)]
    with on_cores(1):
        theirs = peers.open_iris(peer_python, sample)["matcher"]
        alone = once(lambda: irisgrid.score_matrix(a, b))
    together = once(lambda: irisgrid.score_matrix(a, b))
    what = f"`score_matrix` of {side:,} by {side:,} on one core ({readable(alone)}), a pair"
    row = race(what, alone / side**2, "open-iris's matcher", theirs, TARGET)
    print_table(["", "irisgrid", "Peer", "Ratio", "Target"], [row])
    print(
        f"\nOn {every_core} cores it takes {readable(together)}. {spliced:,} of the templates are "
        f"spliced. The peer's time is its median over {math.comb(PEER_TEMPLATES, 2)} pairs, with "
        f"their codes made beforehand. {CHECKED_PAIRS:,} random scores equal those of `compare`."
    )


if __name__ == "__main__":
    main()
