"""The array types that pass between stages, and a quick quantile."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bytes = NDArray[np.uint8]
# OpenCV's and numba's signatures do not carry element types, so these two are for the reader.
Floats = NDArray[Any]
Integers = NDArray[Any]
Mask = NDArray[np.bool_]
GrayImage = NDArray[np.uint8]


def quantile(values: Array, share: float) -> float:
    """The value that `share` of the others lie below; `np.quantile` takes ten times as long."""
    rank = int(share * values.size)
    return float(np.partition(values, rank, axis=None)[rank])
