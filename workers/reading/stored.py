"""An image as a record holds it, and the conventions that ISO and ANSI/NIST records share."""

from dataclasses import dataclass

import numpy as np

from workers.arrays import Array
from workers.errors import UnreadableInput
from workers.label import Eye

#: Any other code means that the eye is not known.
EYE_CODES: dict[int, Eye] = {1: "right", 2: "left"}
#: The code for a flipped image, in either direction. 0 is unknown, and 1 is as the camera saw it.
FLIPPED = 2


@dataclass(frozen=True)
class Stored:
    """One image as a file holds it: encoded, or raw pixels."""

    data: bytes | Array
    eye: Eye | None = None
    mirrored: bool = False
    upside_down: bool = False


def raw_pixels(data: bytes, width: int, height: int, planar: bool = False) -> Array:
    """Rows, columns and colours. If `planar`, each colour is stored whole before the next.

    Records differ on whether their depth counts all colours, so the length decides it.
    """
    pixels = width * height
    size, rest = divmod(len(data), pixels or 1)
    if not pixels or rest >= width or size not in (1, 2, 3, 6):
        raise UnreadableInput(
            f"the record's raw image has {len(data):,} bytes, which does not fit "
            f"{width}x{height} pixels"
        )
    samples = np.frombuffer(data[: pixels * size], ">u2" if size % 2 == 0 else np.uint8)
    if planar:
        return samples.reshape(-1, height, width).transpose(1, 2, 0)
    return samples.reshape(height, width, -1)
