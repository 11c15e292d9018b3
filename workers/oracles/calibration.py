"""From the smooth field's evidence to a score, which is -10 log10 of the false match rate."""

import math
from dataclasses import dataclass

import numpy as np

from workers.arrays import Floats
from workers.oracles.smooth_field import FULL_SPAN, UPRIGHT_SPAN, Fields

#: More shared iris gives the path more choices, which adds this much evidence by chance.
AREA_ALLOWANCE = 0.9
#: The score at which the Gaussian tail gives way to an exponential one. It is as far as
#: `python -m benchmarks.strangers` can check the tail.
KNEE = 70.0


def net_evidence(fields: Fields) -> Floats:
    return fields.evidence - AREA_ALLOWANCE * fields.shared


@dataclass(frozen=True)
class Calibration:
    """Chance paths with net evidence z are `slope z^2 - offset` decibels rarer than one a pair.

    That is a Gaussian tail. Past KNEE it goes on along its tangent, which claims less.
    """

    slope: float
    offset: float

    def decibels(self, evidence: Floats) -> Floats:
        bend = math.sqrt((KNEE + self.offset) / self.slope)
        near = np.clip(evidence, 0, bend)
        rarity: Floats = self.slope * near * (near + 2 * np.maximum(evidence - bend, 0))
        return rarity - self.offset

    def score(self, evidence: Floats, any_rotation: bool = False) -> Floats:
        decibels = self.decibels(evidence)
        if any_rotation:
            decibels -= 10 * math.log10(FULL_SPAN / UPRIGHT_SPAN)
        # The rate is the chance of at least one such path, which differs only at low scores.
        low = -10 * np.log10(-np.expm1(-(10 ** (np.minimum(decibels, 60) / -10))))
        return np.where(decibels < 60, np.abs(low), decibels)


#: Fitted by `python -m benchmarks.calibration`.
DEFAULT = Calibration(slope=1.82, offset=24.3)
