"""The four ways round that a picture of an eye can come, and its strip for each."""

from typing import Literal, get_args

import numpy as np

from workers.arrays import Bytes
from workers.strip import COLUMNS

#: How a probe lies against an enrolled image. A mirrored one has left and right exchanged.
Orientation = Literal["upright", "upside_down", "mirrored", "mirrored_upside_down"]
ORIENTATIONS: tuple[Orientation, ...] = get_args(Orientation)


def reoriented(strip: Bytes, orientation: Orientation) -> Bytes:
    """The strip that the picture would give that way round. Doing it twice changes nothing."""
    if orientation == "upright":
        return strip
    turn = COLUMNS // 2 if orientation.endswith("upside_down") else 0
    # Column 0 is at twelve o'clock, which a mirror leaves in place.
    mirrored = orientation.startswith("mirrored")
    return np.roll(strip[:, ::-1], turn + 1, axis=1) if mirrored else np.roll(strip, turn, axis=1)
