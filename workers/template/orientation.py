"""The four ways round that a picture of an eye can come."""

from typing import Literal, get_args

#: How a probe lies against an enrolled image. A mirrored one has left and right exchanged.
Orientation = Literal["upright", "upside_down", "mirrored", "mirrored_upside_down"]
ORIENTATIONS: tuple[Orientation, ...] = get_args(Orientation)


def seen_as(tried: Orientation, rotation_deg: float) -> tuple[float, Orientation]:
    """A probe's whole rotation and orientation, if it matched at this rotation when so tried."""
    if tried.endswith("upside_down"):
        rotation_deg = rotation_deg % 360 - 180
    return rotation_deg, ORIENTATIONS[2 * tried.startswith("mirrored") + (abs(rotation_deg) > 90)]


def in_words(orientation: Orientation) -> str:
    return orientation.replace("mirrored_", "mirrored and ").replace("_", " ")
