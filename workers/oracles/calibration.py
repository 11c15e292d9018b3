"""From a look's evidence to a score, which is -10 log10 of the false match rate."""

import math
from dataclasses import dataclass

import numpy as np

from workers.arrays import Floats
from workers.oracles.smooth_field import FULL_SPAN, UPRIGHT_SPAN

#: As far as `python -m benchmarks.strangers` measures the false match rate.
MEASURED_SCORE = 90.0


@dataclass(frozen=True)
class Calibration:
    """Chance reaches net evidence z `slope z^2 - offset` decibels more rarely than once a pair.

    That is a Gaussian tail. Past the score `knee` it goes on along its tangent, which claims less.
    """

    #: More shared iris gives a field more choices. The whole strip adds this evidence by chance.
    area_allowance: float
    slope: float
    offset: float
    knee: float

    def net(self, evidence: Floats, shared: Floats) -> Floats:
        return evidence - self.area_allowance * shared

    def decibels(self, net: Floats) -> Floats:
        bend = math.sqrt((self.knee + self.offset) / self.slope)
        near = np.clip(net, 0, bend)
        rarity: Floats = self.slope * near * (near + 2 * np.maximum(net - bend, 0))
        return rarity - self.offset

    def score(self, net: Floats, any_rotation: bool = False) -> Floats:
        decibels = self.decibels(net)
        if any_rotation:
            decibels -= 10 * math.log10(FULL_SPAN / UPRIGHT_SPAN)
        # The rate is the chance of at least one such field, which differs only at low scores.
        low = -10 * np.log10(-np.expm1(-(10 ** (np.minimum(decibels, 60) / -10))))
        return np.where(decibels < 60, np.abs(low), decibels)


#: `python -m benchmarks.calibration` checks both, and fits the second.
FIRST_LOOK = Calibration(area_allowance=0.9, slope=1.82, offset=24.3, knee=70)
SECOND_LOOK = Calibration(area_allowance=1.0, slope=1.87, offset=12.1, knee=MEASURED_SCORE)
