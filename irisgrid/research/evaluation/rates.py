"""Error rates from scores. An unusable image fails every comparison and search that needs it."""

from dataclasses import dataclass

import numpy as np

from irisgrid.research.evaluation.pairs import Pairs
from workers.arrays import Floats, Integers

FMRS = ("1e-2", "1e-3", "1e-4", "1e-5", "1e-6")


@dataclass(frozen=True)
class Tradeoff:
    """Sorted scores that should be accepted, and sorted scores that should not."""

    genuine: Floats
    impostor: Floats

    @classmethod
    def of(cls, genuine: Floats, impostor: Floats) -> "Tradeoff":
        return cls(np.sort(genuine), np.sort(impostor))

    def misses(self, thresholds: Floats | float) -> Floats:
        return np.asarray(self.genuine.searchsorted(thresholds) / len(self.genuine))

    def false_accepts(self, thresholds: Floats | float) -> Floats:
        below = self.impostor.searchsorted(np.asarray(thresholds, self.impostor.dtype))
        return np.asarray(1 - below / len(self.impostor))

    def misses_at(self, false_rate: float) -> float | None:
        """None if there are too few impostors to measure that rate."""
        allowed = int(false_rate * len(self.impostor) + 1e-9)
        if not allowed or not len(self.genuine):
            return None
        return float(np.mean(self.genuine <= self.impostor[-1 - allowed]))

    def curve(self) -> tuple[Floats, Floats]:
        """The rising false match rates at which the miss rate changes, and that miss rate."""
        matched = self.genuine[np.isfinite(self.genuine)]
        above_all = np.nextafter(self.impostor[-1:], np.inf)
        thresholds = np.unique(np.r_[matched, above_all, self.impostor[:1]])[::-1]
        false_rates, misses = self.false_accepts(thresholds), self.misses(thresholds)
        # Of the thresholds with one false match rate, the lowest misses least.
        best = np.append(np.diff(false_rates) > 0, True)
        return false_rates[best], misses[best]

    def equal_error_rate(self) -> float:
        """The least that the larger of the two rates can be."""
        thresholds = np.append(self.genuine, np.float32(np.inf))
        return float(np.maximum(self.misses(thresholds), self.false_accepts(thresholds)).min())


@dataclass(frozen=True)
class Rates:
    """What any matcher can be judged by. A rate is None if there are too few pairs to tell."""

    eer: float
    fnmr_at_fmr: dict[str, float | None]

    @classmethod
    def of(cls, tradeoff: Tradeoff) -> "Rates":
        return cls(tradeoff.equal_error_rate(), {r: tradeoff.misses_at(float(r)) for r in FMRS})

    def rows(self) -> list[tuple[str, str]]:
        named = {"EER": self.eer} | {f"FNMR at FMR {k}": v for k, v in self.fnmr_at_fmr.items()}
        return [(name, in_percent(rate)) for name, rate in named.items()]


def in_percent(rate: float | None) -> str:
    return "too few to tell" if rate is None else f"{rate:.3%}"


def verification(pairs: Pairs) -> Tradeoff:
    return Tradeoff.of(pairs.merits(pairs.mated), pairs.merits(pairs.unrelated))


@dataclass(frozen=True)
class Searches:
    """Each eye's first image is enrolled, and every other image is a probe."""

    enrolled: Integers
    probes: Integers
    #: Where each probe's mate comes among the enrolled eyes; infinite if either is unusable.
    ranks: Floats
    #: Mates' scores at rank 1, against each probe's best score with its subject left out.
    open_set: Tradeoff

    @classmethod
    def of(cls, pairs: Pairs) -> "Searches":
        enrolled = np.unique(pairs.eyes, return_index=True)[1]
        probes = np.setdiff1d(np.arange(len(pairs.eyes)), enrolled)
        scores = pairs.merits(np.ix_(probes, enrolled))
        mates = scores[np.arange(len(probes)), pairs.eyes[probes]]
        ranks = np.where(mates == -np.inf, np.inf, (scores >= mates[:, None]).sum(axis=1))
        own = pairs.subjects[probes, None] == pairs.subjects[enrolled]
        strangers = np.where(own, -np.inf, scores).max(axis=1)[pairs.usable[probes]]
        open_set = Tradeoff.of(np.where(ranks == 1, mates, -np.inf), strangers)
        return cls(enrolled, probes, ranks, open_set)
