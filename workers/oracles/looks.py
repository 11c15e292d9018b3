"""The default oracle's score: a quick look at every pair, and a second at those in doubt."""

import numpy as np

from workers.arrays import Bytes, Floats
from workers.oracles.calibration import FIRST_LOOK, SECOND_LOOK
from workers.oracles.features import Featured
from workers.oracles.protocol import Comparisons
from workers.oracles.second_look import second_look
from workers.oracles.smooth_field import Fields, estimate_fields

#: A pair whose first score is from the first of these to the last is in doubt. The second look's
#: score takes its place, and from the middle one on gives way to it again by degrees.
DOUBTFUL_FROM, FADING_FROM, DOUBTFUL_UNTIL = 25, 150, 250


def compare_featured(probes: Featured, strips: Featured, any_rotation: bool) -> Comparisons:
    scores, rotations = np.empty((2, len(probes), len(strips)))
    for row, (probe, planes) in enumerate(zip(probes.strips, probes.planes, strict=True)):
        fields = estimate_fields(planes, strips.planes, any_rotation)
        first = FIRST_LOOK.score(FIRST_LOOK.net(fields.evidence, fields.shared), any_rotation)
        scores[row], rotations[row] = first, fields.rotation_deg
        if at := np.flatnonzero((first >= DOUBTFUL_FROM) & (first < DOUBTFUL_UNTIL)).tolist():
            evidence = np.array([_look_again(probe, strips.strips[n], fields, n) for n in at])
            second = SECOND_LOOK.score(SECOND_LOOK.net(evidence, fields.shared[at]), any_rotation)
            scores[row, at] = blended(first[at], second)
    return Comparisons(scores, rotations)


def _look_again(probe: Bytes, strip: Bytes, fields: Fields, place: int) -> float:
    """The same strip is cut into sectors as at the first look, so the score stays symmetric."""
    shift = int(np.median(fields.columns[place]))
    if fields.swapped[place]:
        return second_look(strip, probe, -shift)
    return second_look(probe, strip, shift)


def blended(first: Floats, second: Floats) -> Floats:
    """One score from those of the two looks."""
    share = np.interp(first, (FADING_FROM, DOUBTFUL_UNTIL), (1, 0))
    blended: Floats = share * second + (1 - share) * first
    return blended
