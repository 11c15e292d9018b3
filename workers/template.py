"""The template: all that is kept of an eye image."""

from dataclasses import dataclass, field

import numpy as np

from workers.arrays import Bytes
from workers.errors import InvalidRequest, RejectedImage
from workers.problems import ADVICE
from workers.strip import MASKED, SHAPE

DIGEST_BYTES = 16
#: The least share of the strip that must show iris.
LEAST_VISIBLE = 0.2


@dataclass(frozen=True)
class Template:
    """One eye's strip, and a digest by which the same picture is known again."""

    pixels: bytes = field(repr=False)
    digest: bytes = field(repr=False)
    #: What was wrong with the capture: keys of `workers.problems.ADVICE`.
    problems: tuple[str, ...] = field(default=(), compare=False)
    #: Whether the lids show that the picture is the right way up. Galleries do not keep this.
    surely_upright: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        if len(self.pixels) != SHAPE[0] * SHAPE[1] or len(self.digest) != DIGEST_BYTES:
            raise InvalidRequest("this is not a template: its size is wrong")
        if len(self.problems) > len(ADVICE) or not ADVICE.keys() >= set(self.problems):
            raise InvalidRequest("this template names a problem that is not known")
        strip = self.strip
        textured = (strip[:, 4:] != MASKED) & (strip[:, 4:] != strip[:, :-4])
        if (share := np.count_nonzero(textured) / textured.size) < LEAST_VISIBLE:
            raise RejectedImage(
                f"too little iris texture is visible: {share:.0%}, below {LEAST_VISIBLE:.0%}"
            )

    @property
    def strip(self) -> Bytes:
        return as_strip(self.pixels)


def as_strip(pixels: bytes) -> Bytes:
    return np.frombuffer(pixels, np.uint8).reshape(SHAPE)
