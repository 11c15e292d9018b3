"""Closed curves round a centre, and sampling an image along rays from it."""

import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from workers.arrays import Array, Floats


@cache
def harmonics(count: int, order: int) -> Floats:
    """Columns 1, cos a, sin a, cos 2a, sin 2a... at `count` angles round the circle."""
    angles = np.arange(count) * (2 * np.pi / count)
    waves = [wave(k * angles) for k in range(1, order + 1) for wave in (np.cos, np.sin)]
    return np.column_stack([np.ones(count), *waves])


def directions(count: int) -> tuple[Floats, Floats]:
    """The x and y steps of `count` rays, from three o'clock clockwise (y points down)."""
    basis = harmonics(count, 1)
    return basis[:, 1], basis[:, 2]


@dataclass(frozen=True)
class Contour:
    """A near-circle, in image pixels. `bends` weighs cos 2a, sin 2a, cos 3a... in its radius."""

    x: float
    y: float
    radius: float
    bends: tuple[float, ...] = ()

    def radii(self, count: int) -> Floats:
        basis = harmonics(count, 1 + len(self.bends) // 2)
        return np.asarray(self.radius + basis[:, 3:] @ self.bends)

    def surrounds(self, other: "Contour") -> bool:
        """Whether the other lies round this one's centre, and well within it."""
        gap = math.hypot(self.x - other.x, self.y - other.y)
        return gap < other.radius and gap + other.radius < 0.9 * self.radius

    def points(self, count: int) -> tuple[Floats, Floats]:
        radii = self.radii(count)
        dx, dy = directions(count)
        return self.x + radii * dx, self.y + radii * dy


@dataclass(frozen=True)
class View:
    """Part of an image at another scale, sampled in the image's own coordinates."""

    pixels: Array
    left: float
    top: float
    step: float

    @classmethod
    def around(cls, image: Array, centre: Contour, reach: float, step: float) -> "View":
        """All within `reach` of the centre, at `step` image pixels to one of the view's."""
        left = min(max(0, int(centre.x - reach)), image.shape[1] - 2)
        top = min(max(0, int(centre.y - reach)), image.shape[0] - 2)
        right, bottom = max(left, int(centre.x + reach)), max(top, int(centre.y + reach))
        crop = image[top : bottom + 2, left : right + 2]
        step = min(step, min(crop.shape) / 2)
        mode = cv2.INTER_AREA if step > 1 else cv2.INTER_LINEAR
        pixels = cv2.resize(crop, None, fx=1 / step, fy=1 / step, interpolation=mode)
        return cls(pixels, left + (step - 1) / 2, top + (step - 1) / 2, step)

    def showing(self, pixels: Array) -> "View":
        return View(pixels, self.left, self.top, self.step)

    def sample(self, x: Floats, y: Floats) -> Array:
        columns = ((x - self.left) / self.step).astype(np.float32)
        rows = ((y - self.top) / self.step).astype(np.float32)
        return cv2.remap(
            self.pixels, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )

    def rays(self, centre: Contour, radii: Floats, count: int) -> Array:
        """One row for each of `count` rays from the centre, one column for each radius."""
        dx, dy = directions(count)
        return self.sample(centre.x + np.outer(dx, radii), centre.y + np.outer(dy, radii))
