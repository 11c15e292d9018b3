"""The strip: the iris unwrapped to a rectangle, evenly lit, with whatever covers it masked.

It holds the rubber sheet's inner 48 rows, then the next 16 at half resolution. A pixel is MID plus
GAIN for each deviation of the texture, or MASKED.
"""

import numpy as np

from workers.arrays import Bytes, Mask

COLUMNS = 512
FINE_ROWS, COARSE_ROWS = 48, 8
SHAPE = (FINE_ROWS + COARSE_ROWS, COLUMNS)
MASKED, MID, GAIN = 0, 128, 32


def visible_samples(strip: Bytes) -> Mask:
    """Which points of the rubber sheet the strip shows."""
    rows = np.r_[:FINE_ROWS, np.repeat(np.arange(FINE_ROWS, len(strip)), 2)]
    visible: Mask = strip[rows] != MASKED
    return visible
