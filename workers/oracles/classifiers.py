"""Monro and Rakshit's classifiers: how peaked a histogram of motion vectors is."""

from collections.abc import Callable

import numpy as np

from workers.arrays import Floats


def entropy(shares: Floats) -> float:
    present = shares[shares > 0]
    return float(-(present @ np.log2(present))) + 0.0


def deviation(shares: Floats) -> float:
    return float(np.sqrt(_moment(shares, 2)))


def kurtosis(shares: Floats) -> float:
    """Infinite when all vectors are equal; a large number stands in, which JSON can hold."""
    variance = _moment(shares, 2)
    return _moment(shares, 4) / variance**2 if variance > 1e-12 else 1e6


def _moment(shares: Floats, power: int) -> float:
    values = np.arange(len(shares))
    return float(shares @ (values - shares @ values) ** power)


#: Each takes the share of the vectors at each displacement.
STATISTICS: dict[str, Callable[[Floats], float]] = {
    "entropy": entropy,
    "std": deviation,
    "kurtosis": kurtosis,
}
