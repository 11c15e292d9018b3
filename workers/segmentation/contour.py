"""Closed curves round a centre, and sampling an image along rays from it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from workers.arrays import Array, Floats

#: This many follow an ellipse twice as long as it is wide to within 1% of its radius.
ELLIPSE_HARMONICS = 8


def even_angles(count: int) -> Floats:
    """Angles in radians, from three o'clock clockwise (y points down)."""
    return np.arange(count) * (2 * np.pi / count)


def harmonics(angles: Floats, order: int) -> Floats:
    """Columns 1, cos a, sin a, cos 2a, sin 2a... with a row for each angle."""
    columns = np.ones((len(angles), 1 + 2 * order))
    multiples = np.outer(angles, np.arange(1, order + 1))
    columns[:, 1::2], columns[:, 2::2] = np.cos(multiples), np.sin(multiples)
    return columns


@dataclass(frozen=True)
class Contour:
    """A near-circle, in image pixels. `bends` weighs cos 2a, sin 2a, cos 3a... in its radius."""

    x: float
    y: float
    radius: float
    bends: tuple[float, ...] = ()

    @classmethod
    def of_ellipse(cls, x: float, y: float, a: float, b: float, degrees: float) -> "Contour":
        """`a` and `b` are half axes, and `a` lies this many degrees clockwise of three o'clock."""
        angles = even_angles(64)
        from_axis = angles - math.radians(degrees)
        radii = a * b / np.hypot(b * np.cos(from_axis), a * np.sin(from_axis))
        fit = np.linalg.lstsq(harmonics(angles, ELLIPSE_HARMONICS), radii)[0]
        radius, _, _, *bends = fit.tolist()
        return cls(x, y, radius, tuple(bends))

    def __str__(self) -> str:
        return f"centre ({self.x:.1f}, {self.y:.1f}), radius {self.radius:.1f}"

    @property
    def elongation(self) -> complex:
        """As for an ellipse: its size is log(long axis / short), and its phase twice the slant."""
        return 2 * complex(*self.bends[:2]) / self.radius

    def radii(self, angles: Floats) -> Floats:
        basis = harmonics(angles, 1 + len(self.bends) // 2)
        return np.asarray(self.radius + basis[:, 3:] @ self.bends)

    def points(self, angles: Floats, beyond: Floats | float = 0) -> tuple[Floats, Floats]:
        """The x and y at each angle, this many pixels outside the curve."""
        radii = self.radii(angles.ravel()).reshape(angles.shape) + beyond
        return self.x + radii * np.cos(angles), self.y + radii * np.sin(angles)

    def outline(self, count: int = 128) -> Floats:
        """This many rows of x and y, clockwise round the curve."""
        return np.column_stack(self.points(even_angles(count)))

    def overlaps(self, other: "Contour") -> bool:
        return math.hypot(self.x - other.x, self.y - other.y) < self.radius + other.radius

    def surrounds(self, other: "Contour") -> bool:
        """Whether the other lies well within this one."""
        return math.hypot(self.x - other.x, self.y - other.y) + other.radius < 0.95 * self.radius


@dataclass(frozen=True)
class Crop:
    """Part of an image at another scale, sampled in the image's own coordinates."""

    pixels: Array
    left: float
    top: float
    step: float

    @classmethod
    def around(cls, image: Array, centre: Contour, reach: float, step: float) -> "Crop":
        """All within `reach` of the centre, at `step` image pixels to one of the crop's."""
        left = min(max(0, int(centre.x - reach)), image.shape[1] - 2)
        top = min(max(0, int(centre.y - reach)), image.shape[0] - 2)
        right, bottom = max(left, int(centre.x + reach)), max(top, int(centre.y + reach))
        part = image[top : bottom + 2, left : right + 2]
        step = min(step, min(part.shape) / 2)
        mode = cv2.INTER_AREA if step > 1 else cv2.INTER_LINEAR
        pixels = cv2.resize(part, None, fx=1 / step, fy=1 / step, interpolation=mode)
        return cls(pixels, left + (step - 1) / 2, top + (step - 1) / 2, step)

    def with_pixels(self, pixels: Array) -> "Crop":
        return Crop(pixels, self.left, self.top, self.step)

    def sample(self, x: Floats, y: Floats, interpolation: int = cv2.INTER_LINEAR) -> Array:
        columns = ((x - self.left) / self.step).astype(np.float32)
        rows = ((y - self.top) / self.step).astype(np.float32)
        return cv2.remap(self.pixels, columns, rows, interpolation, None, cv2.BORDER_REPLICATE)

    def rays(self, centre: Contour, radii: Floats, count: int) -> Array:
        """One row for each of `count` rays from the centre, one column for each radius."""
        angles = even_angles(count)[:, None]
        return self.sample(centre.x + radii * np.cos(angles), centre.y + radii * np.sin(angles))
