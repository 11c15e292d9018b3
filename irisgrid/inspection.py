"""What can be shown of one eye, and of how two strips line up."""

from dataclasses import dataclass

import numpy as np

from workers.arrays import Bytes, Floats, GrayImage, Integers
from workers.errors import RejectedImage
from workers.extraction import Extraction, analyse
from workers.oracles.features import features
from workers.oracles.smooth_field import FIELD_SECTORS, estimate_fields
from workers.problems import Finding
from workers.quality import Quality
from workers.strip import COLUMNS


@dataclass(frozen=True)
class Circle:
    x: float
    y: float
    radius: float


@dataclass(frozen=True)
class Inspection:
    width: int
    height: int
    pupil: Circle
    limbus: Circle
    quality: Quality
    out_of_range: tuple[Finding, ...]


def inspect_eye(eye: Extraction) -> Inspection:
    height, width = eye.image.shape
    pupil, limbus = (Circle(c.x, c.y, c.radius) for c in (eye.pupil, eye.limbus))
    return Inspection(width, height, pupil, limbus, eye.quality, eye.findings)


@dataclass(frozen=True)
class Examination:
    """As much as can be said of an image, even if it is rejected."""

    image: GrayImage
    #: None if no iris was found.
    eye: Extraction | None
    #: Why it is rejected, if it is.
    reason: str | None
    problems: tuple[str, ...]


def examine(image: GrayImage) -> Examination:
    eye = None
    try:
        eye = analyse(image)
        return Examination(image, eye, None, eye.template.problems)
    except RejectedImage as error:
        return Examination(image, eye, error.reason, error.problems)


@dataclass(frozen=True)
class Alignment:
    """The second strip turned back by the mean rotation, and each sector's motion about that."""

    second: Bytes
    x: Floats
    dx: Integers
    dy: Integers


def align(first: Bytes, second: Bytes, any_rotation: bool = False) -> Alignment:
    field = estimate_fields(features([second])[0], features([first]), any_rotation, symmetric=False)
    turn = round(-field.rotation_deg[0] * COLUMNS / 360)
    dx = (2 * field.columns[0] - turn + COLUMNS // 2) % COLUMNS - COLUMNS // 2
    centres = (np.arange(FIELD_SECTORS) + 0.5) * COLUMNS / FIELD_SECTORS
    return Alignment(np.roll(second, -turn, axis=1), centres, dx, 2 * field.rows[0])
