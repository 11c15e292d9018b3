"""What an evaluation means for a registry that uses this camera."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cluster.model.policy import Policy
from irisgrid.research.evaluation.pairs import Pairs
from scheduler.rule import can_be_found
from scheduler.strangers import STEP, StrangerTally
from workers.template.reach import reach_of
from workers.template.template import Template

#: Both eyes are advised if one alone would have more than this share of captures turned away.
MANY_TURNED_AWAY = 0.05


def tally_strangers(pairs: Pairs) -> tuple[StrangerTally, ...]:
    """Each two eyes count once, by their best pair, so that a few wrong labels raise no alarm."""
    eyes, count = pairs.eyes, int(pairs.unrelated.sum())
    later, earlier = np.nonzero(pairs.unrelated & (pairs.scores >= STEP))
    order = np.argsort(-pairs.scores[later, earlier])
    two_eyes = np.sort([eyes[later[order]], eyes[earlier[order]]], axis=0)
    firsts = order[np.unique(two_eyes[0] * len(eyes) + two_eyes[1], return_index=True)[1]]
    best = pairs.scores[later[firsts], earlier[firsts]]
    # Past the score that no pair is claimed to reach, only wrong labels would be counted.
    scores = range(STEP, STEP * (math.ceil(math.log10(count)) + 1), STEP)
    return tuple(StrangerTally.among(count, s, int(np.sum(best >= s))) for s in scores)


@dataclass(frozen=True)
class Recommendation:
    #: These three are settings of a gallery's policy.
    planned_people: int
    fpir: float
    both_eyes: bool
    #: What a check for duplicates of one eye then needs.
    threshold: float
    #: The share of captures that `register` would turn away, each given alone.
    turned_away: float
    #: The same for a capture of each eye together. None if no subject has both.
    turned_away_with_both_eyes: float | None
    #: Of the mated pairs whose captures would both be taken, the share under the threshold.
    missed: float | None

    def rows(self) -> list[tuple[str, str]]:
        settings = f"planned_people={self.planned_people} fpir={self.fpir:g}"
        rows = [
            ("Recommended policy", f"{settings} both_eyes={str(self.both_eyes).lower()}"),
            ("  Threshold for duplicates", f"{self.threshold:.0f}"),
            ("  Captures turned away", f"{self.turned_away:.1%}"),
        ]
        if self.turned_away_with_both_eyes is not None:
            rows.append(("  With both eyes", f"{self.turned_away_with_both_eyes:.1%}"))
        if self.missed is not None:
            rows.append(("  Pairs missed, of those taken", f"{self.missed:.3%}"))
        return rows


def recommend(
    pairs: Pairs, strangers: tuple[StrangerTally, ...], templates: int, fpir: float
) -> Recommendation:
    """For a gallery of so many templates, two to a person."""
    people = min(math.ceil(templates / 2), 10**10)
    policy = Policy(people, fpir=fpir)
    if any(tally.is_too_high for tally in strangers):
        points = (_overclaim(pairs) - 1) * policy.threshold_for(1)
        policy = replace(policy, fpir=max(fpir * 10.0 ** -math.ceil(points / 10), 1e-300))
    reaches = np.array([reach_of(t) if isinstance(t, Template) else 0 for t in pairs.templates])
    is_taken = reaches >= (threshold := policy.threshold_for(1))
    taken = pairs.scores[pairs.mated & is_taken & is_taken[:, None]]
    visits = (list(filter(None, reaches[two])) for two in pairs.two_eyed_visits())
    both = [not can_be_found(own, policy.threshold_for(len(own))) for own in visits]
    alone, together = 1 - float(is_taken.mean()), float(np.mean(both)) if both else None
    missed = float(np.mean(taken < threshold)) if len(taken) else None
    needs_both = alone > MANY_TURNED_AWAY and (together is None or together < alone)
    return Recommendation(people, policy.fpir, needs_both, threshold, alone, together, missed)


def _overclaim(pairs: Pairs) -> float:
    """How many times higher strangers score than they should, where that is most."""
    scores = np.sort(pairs.scores[pairs.unrelated])[::-1]
    beyond = np.geomspace(min(10, len(scores) / 10), len(scores) / 10, 8).astype(int)
    return max(1.0, float(np.max(scores[beyond] / (10 * np.log10(len(scores) / (beyond + 1))))))
