"""What the network is shown and what it marks. Training and the product share these."""

from enum import IntEnum

#: The side of the square that the network sees, and the iris's radius in a close look, in pixels.
SQUARE_SIDE, CLOSE_RADIUS = 160, 63


class Region(IntEnum):
    #: The whole pupil, and all within the limbus, whether they show or not.
    PUPIL = 0
    IRIS = 1
    #: The gap between the lids.
    OPENING = 2
    #: Lashes, hair, reflections and spectacle frames.
    COVERED = 3
    #: The pattern on a cosmetic contact lens.
    PRINT = 4
