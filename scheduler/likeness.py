"""Which of one person's strips show the same eye. It goes by texture, as labels can be wrong."""

from collections.abc import Sequence

import numpy as np

from scheduler.options import DEFAULT_FMR, charge, threshold_at
from workers.arrays import Bytes, Floats
from workers.oracles.choices import SMOOTH_FIELD
from workers.template.turning import reoriented

#: Under this, once charged for its tries, a score is no sign of one eye.
CHANCE = 25.0


def group_eyes(strips: Sequence[Bytes]) -> tuple[int, ...]:
    """Number the distinct eyes among a probe's images.

    Any sign of one eye will do, since to count one eye as two would overstate a score.
    """
    eyes, likeness = list(range(len(strips))), Likeness(strips)
    for a in range(1, len(strips)):
        for b in np.flatnonzero(likeness.every_way(a, range(a)) >= CHANCE):
            eyes = [eyes[b] if eye == eyes[a] else eye for eye in eyes]
    return tuple(eyes)


class Likeness:
    """How much some strips look like one eye. It takes their places, and gives charged scores."""

    #: From here on, two strips are of one eye.
    MATCH = threshold_at(1, DEFAULT_FMR)

    def __init__(self, strips: Sequence[Bytes]) -> None:
        self._strips = strips
        self._prepared = SMOOTH_FIELD.prepare(strips if len(strips) > 1 else ())

    def of(self, one: int, others: Sequence[int]) -> Floats:
        """Charged for all the others. Most strips match upright, at an eighth of the cost."""
        upright = SMOOTH_FIELD.compare(self._prepared[[one]], self._prepared[list(others)], False)
        scores: Floats = upright.scores[0] - (tries := charge(len(others)))
        return scores if scores.max() >= self.MATCH else self.every_way(one, others) - tries

    def every_way(self, one: int, others: Sequence[int]) -> Floats:
        both = SMOOTH_FIELD.prepare([own := self._strips[one], reoriented(own, "mirrored")])
        found = SMOOTH_FIELD.compare(both, self._prepared[list(others)], True)
        scores: Floats = found.scores.max(axis=0) - charge(2)
        return scores
