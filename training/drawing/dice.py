"""Random choices, with names short enough to read inside a formula."""

import math

import cv2
import numpy as np

from workers.arrays import Floats


class Dice:
    def __init__(self, *seed: int) -> None:
        self.generator = np.random.default_rng(seed)

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.generator.random()

    def within(self, limit: float) -> float:
        return self.between(-limit, limit)

    def scale(self, low: float, high: float) -> float:
        """A value whose logarithm is uniform."""
        return math.exp(self.between(math.log(low), math.log(high)))

    def count(self, least: int, most: int) -> int:
        return int(self.generator.integers(least, most + 1))

    def chance(self, odds: float) -> bool:
        return self.generator.random() < odds

    def mostly(self, usual: tuple[float, float], odds: float, rare: tuple[float, float]) -> float:
        """A value in the usual range or, at these odds, in the rare one."""
        return self.between(*(rare if self.chance(odds) else usual))

    def several(self, count: int, low: float, high: float) -> Floats:
        return self.generator.uniform(low, high, count)

    def noise(self, cells: tuple[int, int], shape: tuple[int, ...]) -> Floats:
        """Smooth noise of about unit deviation, with this many bumps down and across."""
        grid = self.generator.standard_normal(cells, np.float32)
        return cv2.resize(grid, shape[::-1], interpolation=cv2.INTER_CUBIC)
