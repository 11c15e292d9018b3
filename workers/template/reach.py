"""A capture's reach: the score that other captures of its eye can be relied on to reach."""

import math
from collections.abc import Mapping, Sequence

from workers.arrays import Bytes
from workers.oracles.calibration import FIRST_LOOK
from workers.oracles.features import features
from workers.oracles.looks import DOUBTFUL_FROM, blended
from workers.oracles.smooth_field import estimate_fields
from workers.template.template import Template

#: A good mate collects about this share of the evidence that a strip has against itself.
#: `python -m benchmarks.quality` measures it.
MATE_SHARE = 0.36
#: The second look adds this much to nine in ten doubtful mates of the development halves.
SECOND_LOOK_GAIN = 20
#: Texture of this contrast, in grey levels, is half lost in what the camera adds.
HALF_CONTRAST = 1.5
#: The logarithm of a picture's clarity is the first of these, less each of the others times one of
#: its `flaws`. They are from `python -m benchmarks.doubt --fit` on the development halves, which
#: hold so few misses that the fit is loose: a small change to the oracle moves it.
CLARITY_WEIGHTS = (2.2, 1.27, 0.17, 2.88, 1.7, 2.94, 2.95, 2.89)


def ideal_reach(strip: Bytes) -> float:
    """The reach if all the strip's detail were iris. It falls with the area hidden, and blur."""
    planes = features([strip])
    own = estimate_fields(planes[0], planes)
    first = FIRST_LOOK.score(MATE_SHARE * FIRST_LOOK.net(own.evidence, own.shared))
    return float(blended(first, first + SECOND_LOOK_GAIN * (first >= DOUBTFUL_FROM))[0])


def reach_of(template: Template) -> float:
    return template.clarity * ideal_reach(template.strip)


def clarity_of(figures: Mapping[str, float], weights: Sequence[float] = CLARITY_WEIGHTS) -> float:
    """The share of the ideal reach that a picture with these figures of `Quality` keeps."""
    lost = sum(weight * flaw for weight, flaw in zip(weights[1:], flaws(figures), strict=True))
    return min(1.0, math.exp(weights[0] - lost))


def flaws(figures: Mapping[str, float]) -> tuple[float, ...]:
    """Faintness, noise, blur, JPEG's blocks, a vague outline, darkness and cover. 0 is perfect."""

    def excess(value: float, harmless: float) -> float:
        return math.log(max(value / harmless, 1))

    return (
        math.log1p((HALF_CONTRAST / max(figures["texture_contrast"], 0.01)) ** 2),
        (figures["noise_share"] / 100) ** 2,
        excess(55, max(figures["sharpness"], 1)),
        excess(figures["blockiness"], 1.6),
        excess(figures["boundary_doubt"], 2.2),
        excess(70, max(figures["iris_brightness"], 1)),
        excess(85, max(figures["usable_iris_area"], 1)),
    )
