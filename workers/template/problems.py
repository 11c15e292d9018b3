"""What can be wrong with a capture, which quality figure shows it, and what to do about it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

#: What an operator can do about each problem.
ADVICE = {
    "no_iris": "Point the camera at an open eye.",
    "too_many_eyes": "Have one person alone in the picture.",
    "too_small": "Move closer, or use a camera with more pixels across the iris.",
    "patterned_lens": "Ask the person to take out their contact lenses.",
    "too_dark": "Add light, or lengthen the exposure.",
    "too_bright": "Dim the light, or shorten the exposure.",
    "shaken": "Hold the camera and the head still, or add light for a shorter exposure.",
    "out_of_focus": "Hold still, at the distance that the camera is focused for.",
    "half_closed": "Ask the person to open the eye wide.",
    "lashes": "Ask the person to open the eye wide, or to lift the lid with a finger.",
    "glare": "Take off spectacles, and turn away from windows and lamps.",
    "looking_away": "Ask the person to look straight into the camera.",
    "wide_pupil": "Brighten the room, and wait for the pupil to narrow.",
    "compressed": "Save the pictures as PNG, or as JPEG of a higher quality.",
    "noisy": "Add light, so that the camera needs less gain.",
    "faint_texture": "Check the focus and the light. Dark eyes need a near-infrared camera.",
    "upside_down": "The camera is upside down, which is allowed for.",
    "unclear_iris": "Take the picture again, with the whole eye open and evenly lit.",
}
#: What is true of a whole camera, and so does not tell which capture to repeat.
OF_THE_CAMERA = ("too_small", "compressed", "noisy", "faint_texture", "upside_down")
#: An operator is told of no more than this many problems.
MOST_PROBLEMS = 2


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
    Limit("shaken", "steadiness", "below", 44, 39),
    Limit("out_of_focus", "sharpness", "below", 35, 18),
    Limit("out_of_focus", "noisy_blur", "above", 3.8, 3.8),
    Limit("half_closed", "under_lids", "above", 46),
    Limit("lashes", "under_lashes", "above", 22),
    Limit("glare", "under_glare", "above", 6),
    Limit("looking_away", "gaze_angle", "above", 35),
    Limit("upside_down", "tilt", "above", 120),
    Limit("wide_pupil", "pupil_dilation", "above", 60),
    Limit("compressed", "blockiness", "above", 2),
    Limit("noisy", "noise_share", "above", 45),
    Limit("faint_texture", "texture_contrast", "below", 1.3, 0.4),
    Limit("unclear_iris", "boundary_doubt", "above", 4, 5),
    Limit("unclear_iris", "reach", "below", 106),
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


def problems_of(findings: Sequence[Finding]) -> tuple[str, ...]:
    """What a new capture can mend. Whatever gets a capture rejected comes first."""
    causes = [one.problem for one in findings if one.hopeless]
    others = [one.problem for one in findings if one.problem not in OF_THE_CAMERA]
    return most_telling([*causes, *others])


def camera_of(findings: Sequence[Finding]) -> tuple[str, ...]:
    return tuple(o.problem for o in findings if o.problem in OF_THE_CAMERA and not o.hopeless)


def most_telling(problems: Iterable[str]) -> tuple[str, ...]:
    """`unclear_iris` says only that something is wrong, and gives way to anything else."""
    distinct = dict.fromkeys(problems)
    return tuple(name for name in distinct if name != "unclear_iris")[:MOST_PROBLEMS] or (
        *distinct,
    )
