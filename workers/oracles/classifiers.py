"""Monro and Rakshit's classifiers: how peaked a histogram of motion vectors is.

Each takes the share of the vectors at each displacement, along the last axis.
"""

from collections.abc import Callable

import numpy as np

from workers.arrays import Floats

#: Kurtosis is infinite when all vectors are equal. This stands in, as JSON has no infinity.
PERFECT_KURTOSIS = 1e6


def entropy(shares: Floats) -> Floats:
    return np.asarray((shares * np.log2(1 / np.where(shares > 0, shares, 1))).sum(axis=-1))


def deviation(shares: Floats) -> Floats:
    return np.sqrt(_moment(shares, 2))


def kurtosis(shares: Floats) -> Floats:
    variance = _moment(shares, 2)
    ratio = _moment(shares, 4) / np.maximum(variance, 1e-12) ** 2
    return np.where(variance > 1e-12, ratio, PERFECT_KURTOSIS)


def _moment(shares: Floats, power: int) -> Floats:
    values = np.arange(shares.shape[-1])
    mean = (shares * values).sum(axis=-1, keepdims=True)
    return np.asarray((shares * (values - mean) ** power).sum(axis=-1))


STATISTICS: dict[str, Callable[[Floats], Floats]] = {
    "entropy": entropy,
    "std": deviation,
    "kurtosis": kurtosis,
}
