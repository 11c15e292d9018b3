"""Error rates on each data set, and on each half of its subjects."""

from pathlib import Path

import click
import numpy as np

import irisgrid
from benchmarks.captures import MANIFESTS_HELP, MILLION, halves
from benchmarks.tables import percent, print_table
from irisgrid.research.evaluation.pairs import score_pairs
from irisgrid.research.evaluation.rates import Searches, verification
from irisgrid.research.evaluation.summary import summarize
from scheduler.fusion import fuse


def one_eye_misses(pairs):
    """For each probe, whether it fails to reach a million's threshold with its enrolled image."""
    searches = Searches.of(pairs)
    mates = searches.enrolled[pairs.eyes[searches.probes]]
    return list(pairs.scores[searches.probes, mates] < MILLION)


def two_eye_misses(pairs):
    """The same for people with two eyes, where a probe is the next image of each."""
    misses, enrolled = [], {}
    for two in pairs.two_eyed_visits():
        probe = [n for n in two if pairs.usable[n]]
        if (first := enrolled.setdefault(pairs.subjects[two[0]], probe)) is not probe:
            scores = pairs.scores[np.ix_(probe, first)]
            misses.append(not scores.size or fuse(scores, range(len(probe))) < MILLION)
    return misses


def _share(misses):
    return f"{percent(np.mean(misses))} of {len(misses):,}" if misses else "-"


@click.command(help=__doc__ + MANIFESTS_HELP)
@click.argument("manifests", nargs=-1, required=True, type=Path)
def main(manifests):
    verifying, identifying, one_eye, two_eyes = [], [], [], []
    for manifest in manifests:
        name, pairs = manifest.parent.name, score_pairs(irisgrid.read_samples(manifest))
        whole = summarize(pairs)
        rates = [
            whole.fnmr_at_score[MILLION],
            *(verification(pairs.subset(half)).misses(MILLION) for half in halves(pairs)),
            *(whole.fnmr_at_score[score] for score in (80, 60)),
            whole.fnmr_at_fmr["1e-4"],
            whole.eer,
        ]
        verifying.append([name, whole.images, len(whole.rejected), *map(percent, rates)])
        rates = [whole.rank_1, whole.identified, whole.misidentified]
        one, two = one_eye_misses(pairs), two_eye_misses(pairs)
        identifying.append([name, *map(percent, rates), _share(one), _share(two)])
        one_eye += one
        two_eyes += two
        for note in (*whole.rejected.items(), *whole.suspected_label_errors):
            print(name, note)
    header = ["Set", "Images", "Rejected", "FNMR at 100", "Development half", "Held-out half"]
    print_table([*header, "At 80", "At 60", "At FMR 1e-4", "EER"], verifying)
    header = ["Set", "Rank-1", "Identified", "Misidentified", "Missed at 100: one eye", "Two eyes"]
    print_table(header, [*identifying, ["All", "", "", "", _share(one_eye), _share(two_eyes)]])


if __name__ == "__main__":
    main()
