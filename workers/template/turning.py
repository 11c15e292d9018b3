"""A strip as it would be if its picture lay another way round."""

import cv2
import numpy as np

from workers.arrays import Bytes
from workers.strip import COLUMNS
from workers.template.orientation import Orientation


def reoriented(strip: Bytes, orientation: Orientation) -> Bytes:
    """The strip that the picture would give that way round. Doing it twice changes nothing."""
    if orientation == "upright":
        return strip
    turn = COLUMNS // 2 if orientation.endswith("upside_down") else 0
    # Column 0 is at twelve o'clock, which a mirror leaves in place.
    if orientation.startswith("mirrored"):
        strip, turn = np.asarray(cv2.flip(strip, 1), np.uint8), turn + 1
    return np.concatenate((strip[:, -turn:], strip[:, :-turn]), axis=1)
