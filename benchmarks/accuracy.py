"""Error rates on each data set, and on each half of its subjects."""

from pathlib import Path

import click

import irisgrid
from benchmarks.tables import percent, print_table
from irisgrid.evaluation.pairs import score_pairs
from irisgrid.evaluation.rates import verification
from irisgrid.evaluation.summary import summarize


@click.command(help=__doc__ + " Each MANIFEST lists one set, and its folder names the set.")
@click.argument("manifests", nargs=-1, required=True, type=Path)
def main(manifests):
    verifying, identifying = [], []
    for manifest in manifests:
        name, pairs = manifest.parent.name, score_pairs(irisgrid.read_samples(manifest))
        whole = summarize(pairs)
        # Subjects alternate, in the manifest's order, between development and the held-out half.
        halves = [verification(pairs.subset(pairs.subjects % 2 == half)) for half in (0, 1)]
        rates = [
            whole.fnmr_at_fmr["1e-4"],
            *(half.misses_at(1e-4) for half in halves),
            whole.eer,
            *(whole.fnmr_at_score[score] for score in (60, 80, 100)),
        ]
        verifying.append([name, whole.images, len(whole.rejected), *map(percent, rates)])
        rates = [whole.rank_1, whole.fnir_at_fpir["1e-2"], whole.identified, whole.misidentified]
        identifying.append([name, *map(percent, rates), f"{whole.oracle_calls_per_search:.2f}"])
        for note in (*whole.rejected.items(), *whole.suspected_label_errors):
            print(name, note)
    header = ["Set", "Images", "Rejected", "FNMR at FMR 1e-4", "Development half", "Held-out half"]
    print_table([*header, "EER", "FNMR at 60", "At 80", "At 100"], verifying)
    header = ["Set", "Rank-1", "FNIR at FPIR 1e-2", "Identified", "Misidentified", "Oracle calls"]
    print_table(header, identifying)


if __name__ == "__main__":
    main()
