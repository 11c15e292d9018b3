"""Another matcher beside ours, on the pairs that both have scored."""

from dataclasses import dataclass

import numpy as np

from irisgrid.inputs.pair_scores import PairScores
from irisgrid.research.evaluation.pairs import Pairs
from irisgrid.research.evaluation.rates import Rates, Tradeoff
from workers.arrays import Floats, Mask
from workers.errors import UnreadableInput


@dataclass(frozen=True)
class OtherMatcher:
    #: That of its file.
    name: str
    #: As with a Hamming distance. It is told from where the mated pairs lie.
    lower_is_better: bool
    mated_pairs: int
    unrelated_pairs: int
    #: Its error rates, and ours on the same pairs.
    rates: Rates
    own_rates: Rates

    def rows(self) -> list[tuple[str, str]]:
        pairs = f"{self.mated_pairs:,} mated, {self.unrelated_pairs:,} unrelated"
        sense = "lower" if self.lower_is_better else "higher"
        both = zip(self.rates.rows(), self.own_rates.rows(), strict=True)
        return [
            (f"Pairs in {self.name}", f"{pairs}; {sense} scores are better"),
            *((f"  {name}", f"{its}; irisgrid {ours}") for (name, its), (_, ours) in both),
        ]


@dataclass(frozen=True)
class OtherScores:
    """Laid out as the lower triangle of `Pairs.scores` is."""

    name: str
    is_given: Mask
    #: Signed so that higher is better. A pair on which the matcher failed has the least.
    merits: Floats
    sign: int

    @classmethod
    def read(cls, file: PairScores, pairs: Pairs) -> "OtherScores":
        """It goes by the labels of `pairs`, which need not be scored yet."""
        scores, is_given = np.full_like(pairs.scores, np.nan), np.zeros_like(pairs.mated)
        names = [sample.name for sample in pairs.samples]
        for probe, enrolled, score, is_mated in file.among(names):
            at = max(probe, enrolled), min(probe, enrolled)
            if probe != enrolled and is_mated not in (None, pairs.mated[at]):
                raise UnreadableInput(
                    f"{file.path} is for other images: it does not agree with the labels on "
                    f"whether {names[probe]} and {names[enrolled]} are mated"
                )
            # Of a pair that is given both ways round, the later image is the probe, as it is ours.
            if probe > enrolled or not is_given[at]:
                scores[at], is_given[at] = score, True
        mated, unrelated = (
            scores[kind & ~np.isnan(scores)] for kind in (pairs.mated, pairs.unrelated)
        )
        if not (len(mated) and len(unrelated)):
            raise UnreadableInput(f"{file.path} needs scores of both mated and unrelated pairs")
        sign = 1 if np.median(mated) >= np.median(unrelated) else -1
        return cls(
            file.path.name, is_given, np.where(np.isnan(scores), -np.inf, sign * scores), sign
        )

    def tradeoffs(self, pairs: Pairs) -> dict[str, Tradeoff]:
        """Ours and then its, by their labels in a plot."""
        kinds = pairs.mated & self.is_given, pairs.unrelated & self.is_given
        its = Tradeoff.of(*(self.merits[kind] for kind in kinds))
        return {"irisgrid": Tradeoff.of(*map(pairs.merits, kinds)), f"from {self.name}": its}

    def beside(self, ours: Tradeoff, its: Tradeoff) -> OtherMatcher:
        counts = len(its.genuine), len(its.impostor)
        return OtherMatcher(self.name, self.sign < 0, *counts, Rates.of(its), Rates.of(ours))
