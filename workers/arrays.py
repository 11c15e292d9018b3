"""The array types that pass between stages, and a quick quantile."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bytes = NDArray[np.uint8]
Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
GrayImage = NDArray[np.uint8]


def quantile(values: Array, share: float) -> float:
    """The value that `share` of the others lie below; `np.quantile` takes ten times as long."""
    rank = int(share * values.size)
    return float(np.partition(values, rank, axis=None)[rank])
