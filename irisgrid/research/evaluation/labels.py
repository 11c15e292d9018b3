"""Labels that the scores contradict."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from irisgrid.research.evaluation.pairs import Pairs
from scheduler.options import SearchOptions

#: The chance that a set with right labels has any pair reported as one eye.
FALSE_REPORTS = 0.01
#: A score that one unrelated pair in a hundred reaches.
CHANCE = 20


@dataclass(frozen=True)
class Suspect:
    kind: Literal["one_eye_two_labels", "unlike_its_mates"]
    images: tuple[str, ...]
    score: float


def suspect_labels(pairs: Pairs) -> list[Suspect]:
    """The best pair of each two labels that match, and images unlike mates that agree."""
    sure = SearchOptions(fpir=FALSE_REPORTS).threshold_for(int(pairs.unrelated.sum()))
    hits = np.argwhere(pairs.unrelated & (pairs.scores >= sure))
    best = {
        frozenset(pairs.eyes[[a, b]]): (b, a)
        for a, b in sorted(hits.tolist(), key=lambda pair: pairs.scores[*pair])
    }
    names = [sample.name for sample in pairs.samples]
    suspects = [
        Suspect("one_eye_two_labels", (names[a], names[b]), float(pairs.scores[a, b]))
        for a, b in best.values()
    ]
    for image in np.flatnonzero(pairs.usable):
        same = np.flatnonzero(pairs.usable & (pairs.eyes == pairs.eyes[image]))
        mates = same[same != image]
        score = float(pairs.scores[image, mates].max(initial=0))
        if score < CHANCE and pairs.scores[np.ix_(mates, mates)].max(initial=0) >= sure:
            suspects.append(Suspect("unlike_its_mates", (names[image],), score))
    return sorted(suspects, key=lambda suspect: -suspect.score)
