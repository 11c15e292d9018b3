"""The four ways round that a picture of an eye can come."""

from typing import Literal, get_args

#: How a probe lies against an enrolled image. A mirrored one has left and right exchanged.
Orientation = Literal["upright", "upside_down", "mirrored", "mirrored_upside_down"]
ORIENTATIONS: tuple[Orientation, ...] = get_args(Orientation)


def seen_as(is_mirrored: bool, rotation_deg: float) -> Orientation:
    """The nearest of the four. An eye on its side counts as upright, and its rotation tells."""
    return ORIENTATIONS[2 * is_mirrored + (abs(rotation_deg) > 135)]


def in_words(orientation: Orientation) -> str:
    return orientation.replace("mirrored_", "mirrored and ").replace("_", " ")
