"""How a picture lay, and how well that is known. A strip is turned upright as far as it is."""

import math
from typing import Literal, NamedTuple, get_args

import numpy as np

from workers.arrays import Bytes
from workers.strip import COLUMNS, MASKED

#: How a strip stands:
#: - `upright`: its picture showed which way is up;
#: - `level`: the picture showed where the lids are, but not which is the upper one;
#: - `unknown`: the picture showed neither, as a tight crop does.
#: A strip that came without its picture, as from an earlier release, is `presumed` to be upright.
#: If its mask shows lids above or below, it is `presumed_level`, and if askew, `unknown`.
Footing = Literal["upright", "level", "unknown", "presumed_level", "presumed"]
FOOTINGS: tuple[Footing, ...] = get_args(Footing)

#: Upright pictures of one eye differ less than their measured tilts do, so this many degrees stay.
LEFT_AS_IT_IS = 10
#: Few pictures are turned by more degrees than this, and the oracle allows for less by itself.
UNUSUAL = 25
#: A mask shows lids if its outer rows lean this much to one axis. They are level if that is
#: within the first number of degrees of the vertical, as in seven of ten real strips, and askew if
#: it is beyond the second.
LIDS_SHOW, LIDS_SLANT, LIDS_ASKEW = 0.05, 12, 25
_OUTER_ROWS, _TWICE_ROUND = 20, np.exp(4j * np.pi * np.arange(COLUMNS) / COLUMNS)


class Pose(NamedTuple):
    footing: Footing
    #: The picture was turned counter-clockwise by this many columns, which the strip has undone.
    turn: int = 0

    @classmethod
    def tilted(cls, footing: Footing, degrees: float) -> "Pose":
        """The turn is even, as the oracle and the sketch take columns in pairs."""
        is_left = footing == "unknown" or abs(degrees) <= LEFT_AS_IT_IS
        return cls(footing, 0 if is_left else 2 * round(degrees * COLUMNS / 720))

    @classmethod
    def presumed_of(cls, strip: Bytes) -> "Pose":
        axis = np.count_nonzero(strip[-_OUTER_ROWS:] == MASKED, axis=0) @ _TWICE_ROUND
        shows = abs(axis) > LIDS_SHOW * _OUTER_ROWS * COLUMNS
        slant = abs(math.degrees(np.angle(axis))) / 2
        if shows and slant > LIDS_ASKEW:
            return cls("unknown")
        return cls("presumed_level" if shows and slant < LIDS_SLANT else "presumed")

    @property
    def degrees(self) -> float:
        return self.turn * 360 / COLUMNS

    def set_upright(self, pictured: Bytes) -> Bytes:
        return np.roll(pictured, self.turn, axis=1)


class Posed(NamedTuple):
    strip: Bytes
    pose: Pose

    @property
    def as_pictured(self) -> Bytes:
        return np.roll(self.strip, -self.pose.turn, axis=1) if self.pose.turn else self.strip
