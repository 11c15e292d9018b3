"""Real pictures, spoilt as desks and cameras do it: who is still found, and how strangers score."""

import itertools
from collections import Counter, defaultdict
from pathlib import Path

import click
import numpy as np

import irisgrid
from benchmarks.captures import MANIFESTS_HELP, MILLION
from benchmarks.tables import print_table
from irisgrid.inputs.captures import read_captures
from scheduler.options import SearchOptions
from scheduler.rule import MatchRule
from tests.spoiling import MENDED, SPOILT, spoil
from workers.cores import map_in_order
from workers.template.reach import reach_of

#: Of each set, and the scores at which strangers are counted.
PEOPLE, SCORES = 30, (20, 30, 40)


def people_of(manifest):
    """For some of the held-out half, a template and a second picture that matches it well."""
    subjects = defaultdict(list)
    for sample in irisgrid.read_samples(manifest):
        subjects[sample.subject].append(sample)
    for own in list(subjects.values())[1::2]:
        if own[1:] and own[0].eye == own[1].eye:
            a, b = (irisgrid.inspect(sample.image) for sample in own[:2])
            if a.template and b.template and irisgrid.compare(a.template, b.template).score > 250:
                yield a.template, b.image


def trial(kind, people):
    def template(numbered):
        # Of two eyes, the person's own is the left, which comes first.
        return read_captures(spoil(kind, numbered[1][1], numbered[0]))[0].outcome

    counts, usable = Counter(), []
    for (mate, _), found in zip(people, map_in_order(template, enumerate(people)), strict=True):
        if not isinstance(found, irisgrid.Template):
            counts["rejected"] += 1
            continue
        usable.append(found)
        score = scores_of(found, [mate]).max()
        is_doubted = reach_of(found) < MILLION
        counts["found" if score >= MILLION else "rejected" if is_doubted else "missed"] += 1
    for number, found in enumerate(usable[1:], 1):
        scores = scores_of(found, usable[:number])
        counts.update({"pairs": scores.size} | {s: int(np.sum(scores >= s)) for s in SCORES})
    return counts


def scores_of(probe, others):
    return (
        MatchRule.of([probe], SearchOptions(all=True), 1).compare([t.posed for t in others]).scores
    )


@click.command(help=__doc__ + MANIFESTS_HELP)
@click.argument("manifests", nargs=-1, required=True, type=Path)
def main(manifests):
    sets, rows = [list(itertools.islice(people_of(one), PEOPLE)) for one in manifests], []
    for kind in MENDED | SPOILT:
        counts = sum((trial(kind, people) for people in sets), Counter())
        strangers = (f"{counts[s]} ({counts['pairs'] * 10 ** (-s / 10):.1f})" for s in SCORES)
        rows.append([kind, *(counts[name] for name in ("found", "rejected", "missed")), *strangers])
    print_table(
        ["Kind", "Found", "Rejected", "Missed", *(f"Strangers at {s}" for s in SCORES)], rows
    )


if __name__ == "__main__":
    main()
