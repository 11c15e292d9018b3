"""The four ways round that a picture of an eye can come, and its strip for each."""

from typing import Literal, get_args

import cv2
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
    if orientation.startswith("mirrored"):
        strip, turn = cv2.flip(strip, 1), turn + 1
    return np.concatenate((strip[:, -turn:], strip[:, :-turn]), axis=1)


def seen_as(tried: Orientation, rotation_deg: float) -> tuple[float, Orientation]:
    """A probe's whole rotation and orientation, if it matched at this rotation when so tried."""
    if tried.endswith("upside_down"):
        rotation_deg = rotation_deg % 360 - 180
    return rotation_deg, ORIENTATIONS[2 * tried.startswith("mirrored") + (abs(rotation_deg) > 90)]


def in_words(orientation: Orientation) -> str:
    return orientation.replace("mirrored_", "mirrored and ").replace("_", " ")
