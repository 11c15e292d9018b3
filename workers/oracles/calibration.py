"""From the smooth field's evidence to a score, which is -10 log10 of the false match rate."""

import math
from dataclasses import dataclass

import numpy as np

from workers.arrays import Floats
from workers.oracles.smooth_field import FULL_SPAN, UPRIGHT_SPAN


@dataclass(frozen=True)
class Calibration:
    """The expected number of chance paths with evidence z, in decibels, is `offset - slope z^2`.

    That is a Gaussian tail. Past `knee`, where data ends, it goes on along its tangent, as an
    exponential tail, which claims less.
    """

    slope: float
    offset: float
    knee: float = 60.0

    def score(self, evidence: Floats, any_rotation: bool = False) -> Floats:
        bend = math.sqrt((self.knee + self.offset) / self.slope)
        near = np.clip(evidence, 0, bend)
        decibels = self.slope * near * (near + 2 * np.maximum(evidence - bend, 0)) - self.offset
        if any_rotation:
            decibels -= 10 * math.log10(FULL_SPAN / UPRIGHT_SPAN)
        # The rate is the chance of at least one such path, which differs only at low scores.
        low = -10 * np.log10(-np.expm1(-(10 ** (np.minimum(decibels, 40) / -10))))
        return np.where(decibels < 40, np.abs(low), decibels)


#: Fitted by `python -m benchmarks.calibration`.
DEFAULT = Calibration(slope=1.65, offset=26.0)
