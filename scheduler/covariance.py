"""The noise covariance S under which measurements are compared, in its three forms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scheduler.options import Covariance
from workers.arrays import Array, Floats
from workers.errors import InvalidRequest
from workers.ranking.order import ProbeMeasurements

#: Equations 1 and 2 take the noise to be this share of the population's variance.
ALPHA = 0.05
#: The within-person covariance is trusted once each measurement has this many repeats.
LEAST_REPEATS = 20
#: Sums count in steps of one part in this many.
_SCALE = 2**64


@dataclass(frozen=True)
class Moments:
    """Running sums over rows with missing values, kept for each pair of columns.

    `sums[:, j, k]` holds the count, the sum of column j, and the sum of j times k, over the rows
    that have both. They are Python's integers, so taking a row out again leaves no trace. With
    floats, one wild value would round away the others' variance for good.
    """

    sums: Array

    @classmethod
    def of(cls, rows: Floats) -> "Moments":
        present = (~np.isnan(rows)).astype(int).astype(object)
        values = np.frompyfunc(int, 1, 1)(np.nan_to_num(rows) * float(_SCALE))
        return cls(np.array([present.T @ present, values.T @ present, values.T @ values]))

    def widened(self, columns: int) -> "Moments":
        sums, known = np.zeros((3, columns, columns), object), self.sums.shape[1]
        sums[:, :known, :known] = self.sums
        return Moments(sums)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.sums + other.sums)

    def __sub__(self, other: "Moments") -> "Moments":
        return Moments(self.sums - other.sums)

    @property
    def counts(self) -> Floats:
        return np.diagonal(self.sums[0]).astype(float)

    @property
    def mean(self) -> Floats:
        mean: Floats = np.diagonal(self.sums[1]).astype(float) / np.maximum(self.counts, 1) / _SCALE
        return mean

    @cached_property
    def covariance(self) -> Floats:
        """Divided by n, as in the paper."""
        counts, sums, products = self.sums
        exact = (counts * products - sums * sums.T) / (np.maximum(counts, 1) * _SCALE) ** 2
        return np.asarray(exact, float)


@dataclass(frozen=True)
class NoiseModel:
    """What a gallery knows of its measurements."""

    population: Moments
    #: Of the differences between a subject's later measurements and their first.
    repeats: Moments
    #: The deviations of those differences, if the user gave them.
    noise: tuple[float, ...] = ()

    def measured(self, values: Floats, kind: Covariance) -> ProbeMeasurements:
        covariance, bias = self._covariance_and_bias(kind)
        # A measurement that has never varied cannot rank anyone.
        useless = ~(np.diagonal(covariance) > 1e-12 * self.population.mean**2)
        scale = np.sqrt(np.where(useless, 1, np.diagonal(covariance)))
        correlation = np.where(useless[:, None] | useless, 0, covariance / np.outer(scale, scale))
        np.fill_diagonal(correlation, 1)
        covariance = _positive_definite(correlation) * np.outer(scale, scale)
        return ProbeMeasurements(np.where(useless, np.nan, values - bias), covariance)

    def _covariance_and_bias(self, kind: Covariance) -> tuple[Floats, Floats | float]:
        if kind in ("auto", "within"):
            if self.noise:
                return np.diag(np.square(self.noise)), 0.0
            if (self.repeats.counts >= LEAST_REPEATS).all():
                return self.repeats.covariance, self.repeats.mean
        if kind == "within":
            raise InvalidRequest(
                "the within-person covariance is unknown: enrol with --noise, or enrol at least "
                f"{LEAST_REPEATS} repeated measurements"
            )
        covariance = ALPHA * self.population.covariance
        return (covariance if kind == "population" else np.diag(np.diagonal(covariance))), 0.0


def _positive_definite(correlation: Floats) -> Floats:
    """Duplicate columns, few rows and gaps can each give eigenvalues of zero or less."""
    eigenvalues, vectors = np.linalg.eigh(correlation)
    repaired: Floats = (vectors * np.maximum(eigenvalues, 1e-3)) @ vectors.T
    return repaired
