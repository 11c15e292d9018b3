"""Derive the constants that decide which mates the short list loses, on the development halves.

It tries each choice beside its neighbours in a NumPy model of the scan, fits the constants that
describe unrelated eyes, and gives the mates lost at each size of gallery. Mates are turned at
random by up to 20 degrees, which is harder than they come.
"""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import click
import numpy as np

from benchmarks.captures import MANIFESTS_HELP, MILLION
from benchmarks.distractors import load_sets
from benchmarks.tables import percent, print_table
from scheduler.options import SearchOptions
from workers.oracles.compare import compare_strips
from workers.oracles.features import halve
from workers.oracles.smooth_field import DEGREES_PER_COLUMN
from workers.ranking import sketch
from workers.ranking.sketch import CIRCLE, COARSE, FINE, Stage, energy, gain_of, signs_of, weigh

#: Of each set: the images that are used, and the mated pairs of lowest score among them.
IMAGES, WEAKEST = 600, 1200
MOST_TURN_DEG = 20
#: The tail is fitted between these shares of unrelated pairs, and extrapolated below them.
TAIL_SHARES = np.geomspace(1e-2, 2e-5, 8)


@dataclass(frozen=True)
class Design:
    coarse: Stage = COARSE
    fine: Stage = FINE
    heaviest_deviations: float = sketch.HEAVIEST_DEVIATIONS
    row_likeness: float = sketch.ROW_LIKENESS
    coarse_weight: float = sketch.COARSE_WEIGHT
    passed: float = sketch.PASSED
    rises: tuple[int, ...] = sketch.RISES
    #: Columns by which the enrolled eye is turned.
    enrolled_turn: int = 0


ALTERNATIVES = {
    "As built": {},
    **{f"Passing {p:.1%}": {"passed": p} for p in (sketch.PASSED / 2, sketch.PASSED * 2)},
    **{f"Coarse weight {w}": {"coarse_weight": w} for w in (0, 1)},
    "No rises": {"rises": ()},
    **{f"Row likeness {r}": {"row_likeness": r} for r in (0, 0.45)},
    **{f"Heaviest at {d} deviations": {"heaviest_deviations": d} for d in (1, 2.4)},
    **{
        f"{name.title()}: {change}": {name: replace(stage, **change)}
        for name, stage, changes in (
            ("coarse", COARSE, [{"samples": 24}, {"samples": 42}, {"shifts": 9, "step": 4}]),
            ("coarse", COARSE, [{"wavelength": 10}, {"wavelength": 18}, {"smoothing": 1}]),
            ("coarse", COARSE, [{"rows": (3, 10, 17, 24)}, {"sectors": 1}, {"sectors": 6}]),
            ("fine", FINE, [{"samples": 35, "pitch": 6}, {"shifts": 11, "step": 3}]),
            ("fine", FINE, [{"wavelength": 8}, {"wavelength": 14}, {"smoothing": 1}]),
            ("fine", FINE, [{"rows": tuple(range(1, 17, 2))}, {"sectors": 3}, {"sectors": 9}]),
        )
        for change in changes
    },
    "As built, and enrolled upside down": {"enrolled_turn": CIRCLE // 2},
}


class Sample:
    """One set's strips, with its weakest mated pairs and the score that each gets."""

    def __init__(self, data):
        strips, self.eyes = data.strips[:IMAGES], data.eyes[:IMAGES]
        self.halved, pairs = [halve(strip) for strip in strips], []
        for eye in np.unique(self.eyes):
            at = np.flatnonzero(self.eyes == eye)
            found = compare_strips(strips[at], strips[at])
            for a, b in np.argwhere(~np.eye(len(at), dtype=bool)):
                pairs.append((found.scores[a, b], at[a], at[b], found.rotations_deg[a, b]))
        self.all_scores = np.array([pair[0] for pair in pairs])
        weakest = np.array(sorted(pair for pair in pairs if pair[0] >= MILLION)[:WEAKEST])
        self.scores, (self.probes, self.mates) = weakest[:, 0], weakest[:, 1:3].T.astype(int)
        wanted = np.random.default_rng(0).uniform(-MOST_TURN_DEG, MOST_TURN_DEG, len(weakest))
        self.turns = np.rint((wanted - weakest[:, 3]) / DEGREES_PER_COLUMN).astype(int)


@cache
def stage_leads(sample, stage, heaviest_deviations, row_likeness, enrolled_turn, rise=0):
    """For mated pairs and unrelated ones: the lead in the probe's deviations, and the gain."""
    responses = [stage.respond(*halved) for halved in sample.halved]
    columns = (stage.columns + enrolled_turn) % CIRCLE
    signs = np.array([signs_of(one, columns) for one in responses])
    risen = (stage.respond(*halved, rise) for halved in sample.halved)
    weights = np.array([weigh(one, heaviest_deviations) for one in risen])
    gains = np.array([gain_of(one, columns, row_likeness) for one in responses]) / sketch.UNIT_GAIN
    deviations = np.sqrt([max(energy(one[columns], row_likeness), 1) for one in weights])
    places = columns + stage.step * (np.arange(stage.shifts)[:, None] - stage.shifts // 2)

    def by_sector(values):
        return values.reshape(*values.shape[:-2], stage.sectors, -1).astype(np.float32)

    def best(products):
        """They are [..., shift, sector]."""
        sides = np.maximum(products[..., 2:, :], products[..., :-2, :])
        return np.maximum(sides, products[..., 1:-1, :]).sum(axis=-1).max(axis=-1)

    turned = weights[sample.probes[:, None, None], (places + sample.turns[:, None, None]) % CIRCLE]
    mated = best(np.einsum("pksb,psb->pks", by_sector(turned), by_sector(signs[sample.mates])))
    shifted = by_sector(weights[:, places % CIRCLE])
    every = best(np.einsum("pksb,gsb->pgks", shifted, by_sector(signs), optimize=True))
    probes, others = np.nonzero(sample.eyes[:, None] != sample.eyes)
    return (
        np.array([mated / deviations[sample.probes], gains[sample.mates]]),
        np.array([every[probes, others] / deviations[probes], gains[others]]),
    )


class Outcome:
    """What a design does to the mates of each set, and to the unrelated pairs of all."""

    def __init__(self, design, samples):
        self.samples, self.mated, unrelated = samples, [], []
        settings = design.heaviest_deviations, design.row_likeness, design.enrolled_turn
        for sample in samples:
            stages = [(design.coarse, 0), *((design.fine, rise) for rise in (0, *design.rises))]
            leads = (stage_leads(sample, stage, *settings, rise) for stage, rise in stages)
            for kind, *own in zip((self.mated, unrelated), *leads, strict=True):
                coarse, *fine = (lead.prod(axis=0) for lead in own)
                totals = design.coarse_weight * coarse + np.array(fine)
                total = np.where(totals[0] > sketch.WORTH_RISING, totals.max(axis=0), totals[0])
                kind.append(np.array([coarse, total]))
        coarse, total = np.hstack(unrelated)
        self.pairs, self.mean, self.spread = len(total), total.mean(), total.std()
        self.promising = np.quantile(coarse, 1 - design.passed)
        leads = (np.quantile(total, 1 - TAIL_SHARES) - self.mean) / self.spread
        self.slope, self.start = np.polyfit(-np.log10(TAIL_SHARES), leads, 1)

    def lost(self, comparisons):
        """For each set, of the mates that the oracle confirms in a search of this size."""
        options = SearchOptions()
        threshold, share = (
            options.threshold_for(comparisons),
            options.shortlist_for(comparisons) / comparisons,
        )
        least = self.mean + self.spread * (self.start - self.slope * np.log10(share))
        return [
            np.sum(((coarse < self.promising) | (total < least)) & (sample.scores >= threshold))
            / np.sum(sample.all_scores >= threshold)
            for sample, (coarse, total) in zip(self.samples, self.mated, strict=True)
        ]


def _losses(outcome, comparisons):
    lost = outcome.lost(comparisons)
    return [percent(np.mean(lost)), percent(max(lost))]


def report(sets):
    samples = [Sample(data.half(0)) for data in sets]
    rows = []
    for name, change in ALTERNATIVES.items():
        outcome = Outcome(design := Design(**change), samples)
        lookups = 2 * design.coarse.size * design.coarse.shifts
        lookups += 2 * design.fine.size * design.fine.shifts * design.passed
        rows.append([name, round(lookups), *_losses(outcome, 10**6)])
    print_table(["Design", "Lookups an eye", "Lost among a million, mean", "Worst set"], rows)
    built = Outcome(Design(), samples)
    rows = [
        [f"{size:,}", SearchOptions().shortlist_for(size), *_losses(built, size)]
        for size in (10**6, 10**7, 10**8, 10**9, 10**10)
    ]
    print_table(["Comparisons", "Short list", "Lost, mean", "Worst set"], rows)
    fitted = [built.mean, built.spread, built.promising, built.start, built.slope]
    names = ["CHANCE_MEAN", "CHANCE_SPREAD", "PROMISING", "TAIL_START", "TAIL_SLOPE"]
    rows = [[n, getattr(sketch, n), f"{v:.2f}"] for n, v in zip(names, fitted, strict=True)]
    print_table(["Constant", "As built", f"Fitted on {built.pairs:,} unrelated pairs"], rows)


@click.command(help=__doc__ + MANIFESTS_HELP)
@click.argument("manifests", nargs=-1, required=True, type=Path)
def main(manifests):
    report(load_sets(manifests))


if __name__ == "__main__":
    main()
