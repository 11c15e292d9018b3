"""Several takes of one eye: what they prove of each other, and which are worth keeping."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from scheduler.likeness import CHANCE, Likeness
from workers.arrays import Bytes
from workers.template.reach import ideal_reach

#: Of a burst, this many takes of each eye are kept. The best of three misses a quarter as often.
MOST_TAKES = 3
#: The first are scores between two takes, and the second the reach that each proves. Takes of one
#: sitting are more alike than later ones will be. `python -m benchmarks.doubt` checks them.
SCORES, PROVEN = (0, 200, 300, 3000), (0, 106, 300, 3000)
#: As multiples of a take's ideal reach: a score above the first may come from shared noise, and
#: proves nothing. One above the second is a copy's.
MAY_BE_COPY, IS_COPY = 1.8, 2.7
#: A take with this share of another's reach is about as good.
AS_GOOD = 0.7


class OtherTake(NamedTuple):
    #: Against the take in question.
    score: float
    reach: float


def measured_reach(strip: Bytes, predicted: float, others: Iterable[OtherTake]) -> float:
    """A low score counts against a take only if the other seemed about as good."""
    if not (takes := list(others)):
        return predicted
    ideal = ideal_reach(strip)
    if not (takes := [take for take in takes if take.score <= MAY_BE_COPY * ideal]):
        return predicted
    proven = min(float(np.interp(max(takes).score, SCORES, PROVEN)), ideal)
    is_fair = any(take.reach >= AS_GOOD * predicted for take in takes)
    return proven if is_fair else max(proven, predicted)


def measured_reaches(strips: Sequence[Bytes], predicted: Sequence[float]) -> list[float]:
    """Of takes that are all of one eye."""
    likeness, places = Likeness(strips), range(len(strips))

    def others(one: int) -> Iterable[OtherTake]:
        rest = [n for n in places if n != one]
        scores = likeness.of(one, rest).tolist() if rest else []
        return map(OtherTake, scores, (predicted[n] for n in rest))

    return [measured_reach(strips[n], predicted[n], others(n)) for n in places]


def best_takes(strips: Sequence[Bytes], reaches: Sequence[float]) -> list[int]:
    """The places of one eye's best take, and of the good ones that differ most from those kept."""
    kept, likeness = [int(np.argmax(reaches))], Likeness(strips)
    good = [n for n, own in enumerate(reaches) if own >= AS_GOOD * max(reaches) and n != kept[0]]
    nearest, copy = dict.fromkeys(good, 0.0), IS_COPY * ideal_reach(strips[kept[0]])
    while nearest and len(kept) < MOST_TAKES:
        scores = zip(nearest.items(), likeness.of(kept[-1], list(nearest)), strict=True)
        nearest = {n: max(old, new) for (n, old), new in scores if new < copy}
        if nearest:
            kept.append(choice := min(nearest, key=lambda n: nearest[n] / reaches[n]))
            del nearest[choice]
    return sorted(kept)


def by_eye(strips: Sequence[Bytes], reaches: Sequence[float]) -> list[list[int]]:
    """The places of many takes, eye by eye, best first. Each meets only the best of each eye."""
    eyes, likeness = list[list[int]](), Likeness(strips)
    for place in sorted(range(len(strips)), key=lambda n: -reaches[n]):
        scores = likeness.of(place, [eye[0] for eye in eyes]) if eyes else np.zeros(1)
        if scores.max() >= CHANCE:
            eyes[scores.argmax()].append(place)
        else:
            eyes.append([place])
    return eyes
