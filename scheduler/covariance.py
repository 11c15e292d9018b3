"""The noise covariance S under which measurements are compared, in its three forms."""

from dataclasses import dataclass

import numpy as np

from scheduler.options import Covariance
from workers.arrays import Floats
from workers.errors import InvalidRequest
from workers.ranking import Measured

#: Equations 1 and 2 take the noise to be this share of the population's variance.
ALPHA = 0.05
#: The within-person covariance is trusted once each measurement has this many repeats.
LEAST_REPEATS = 20


@dataclass(frozen=True)
class Moments:
    """Running sums over rows with missing values, kept for each pair of columns.

    `sums[:, j, k]` holds the count, the sum of column j, and the sum of j times k, over the rows
    that have both.
    """

    sums: Floats

    @classmethod
    def of(cls, rows: Floats) -> "Moments":
        present = (~np.isnan(rows)).astype(float)
        values = np.nan_to_num(rows)
        return cls(np.array([present.T @ present, values.T @ present, values.T @ values]))

    def widened(self, columns: int) -> "Moments":
        more = (0, columns - self.sums.shape[1])
        return Moments(np.pad(self.sums, ((0, 0), more, more)))

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.sums + other.sums)

    def __sub__(self, other: "Moments") -> "Moments":
        return Moments(self.sums - other.sums)

    @property
    def counts(self) -> Floats:
        return np.diagonal(self.sums[0])

    @property
    def mean(self) -> Floats:
        mean: Floats = np.diagonal(self.sums[1]) / np.maximum(self.counts, 1)
        return mean

    @property
    def covariance(self) -> Floats:
        """Divided by n, as in the paper."""
        _, means, products = self.sums / np.maximum(self.sums[0], 1)
        covariance: Floats = products - means * means.T
        return covariance


@dataclass(frozen=True)
class NoiseModel:
    """What a gallery knows of its measurements."""

    population: Moments
    #: Of the differences between a subject's later measurements and their first.
    repeats: Moments
    #: The deviations of those differences, if the user gave them.
    noise: tuple[float, ...] = ()

    def measured(self, values: Floats, kind: Covariance) -> Measured:
        covariance, bias = self._covariance_and_bias(kind)
        # A measurement that has never varied cannot rank anyone.
        useless = ~(np.diagonal(covariance) > 1e-12 * self.population.mean**2)
        scale = np.sqrt(np.where(useless, 1, np.diagonal(covariance)))
        correlation = np.where(useless[:, None] | useless, 0, covariance / np.outer(scale, scale))
        np.fill_diagonal(correlation, 1)
        covariance = _positive_definite(correlation) * np.outer(scale, scale)
        return Measured(np.where(useless, np.nan, values - bias), covariance)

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
