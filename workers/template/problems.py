"""What can be wrong with a capture, which quality figure shows it, and what to do about it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

ADVICE = {
    "no_iris": "Point the camera at one open eye.",
    "too_small": "Move closer, or use a camera with more pixels across the iris.",
    "too_dark": "Add light, or lengthen the exposure.",
    "too_bright": "Dim the light, or shorten the exposure.",
    "out_of_focus": "Hold still, at the distance that the camera is focused for.",
    "half_closed": "Ask the person to open the eye wide.",
    "lashes": "Ask the person to open the eye wide, or to lift the lid with a finger.",
    "glare": "Take off spectacles, and turn away from windows and lamps.",
    "looking_away": "Ask the person to look straight into the camera.",
    "upside_down": "Turn the camera the right way up, or search with any rotation.",
    "patterned_lens": "Ask the person to take out their contact lenses.",
    "wide_pupil": "Brighten the room, and wait for the pupil to narrow.",
    "faint_texture": "Check the focus and the light. Dark eyes need a near-infrared camera.",
    "unclear_iris": "Take the picture again, with the whole eye open and evenly lit.",
}


@dataclass(frozen=True)
class Limit:
    problem: str
    #: A field of `Quality`.
    figure: str
    bad_side: Literal["below", "above"]
    #: Past this, the problem is named.
    poor: float
    #: Past this, the capture is rejected.
    hopeless: float | None = None

    def is_past(self, value: float, bound: float | None) -> bool:
        return bound is not None and (value < bound if self.bad_side == "below" else value > bound)


#: Causes come before their effects. The bounds were chosen on the development half of the real
#: sets, and `python -m benchmarks.quality` shows what they catch.
LIMITS = (
    Limit("too_small", "iris_radius", "below", 60, 30),
    Limit("patterned_lens", "under_print", "above", 20),
    Limit("too_dark", "iris_brightness", "below", 35),
    Limit("too_bright", "iris_brightness", "above", 225),
    Limit("out_of_focus", "sharpness", "below", 35, 18),
    Limit("half_closed", "under_lids", "above", 46),
    Limit("lashes", "under_lashes", "above", 22),
    Limit("glare", "under_glare", "above", 6),
    Limit("looking_away", "gaze_angle", "above", 35),
    Limit("upside_down", "tilt", "above", 120),
    Limit("wide_pupil", "pupil_dilation", "above", 60),
    Limit("faint_texture", "texture_contrast", "below", 1.3, 0.4),
    Limit("unclear_iris", "boundary_doubt", "above", 4, 5),
    Limit("unclear_iris", "reach", "below", 230),
)


@dataclass(frozen=True)
class Finding:
    """A quality figure that is out of range."""

    problem: str
    figure: str
    value: float
    limit: float
    hopeless: bool

    def __str__(self) -> str:
        side = "below" if self.value < self.limit else "above"
        problem, figure = (name.replace("_", " ") for name in (self.problem, self.figure))
        return f"{problem} ({figure} is {self.value:.1f}, {side} {self.limit:g})"


def out_of_range(figures: Mapping[str, float]) -> tuple[Finding, ...]:
    return tuple(
        Finding(
            limit.problem, limit.figure, value, limit.poor, limit.is_past(value, limit.hopeless)
        )
        for limit in LIMITS
        if limit.is_past(value := figures[limit.figure], limit.poor)
    )


def problems_of(findings: Iterable[Finding]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(finding.problem for finding in findings))
