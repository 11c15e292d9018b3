"""The picture being drawn, and the soft shapes that everything is drawn with."""

import math

import cv2
import numpy as np

from training.drawing.dice import Dice
from workers.arrays import Floats


def inside(distance: Floats, softness: float) -> Floats:
    """1 where the distance is negative and 0 where it is positive, with an edge this wide."""
    share: Floats = 0.5 - 0.5 * np.tanh(distance * (2 / softness))
    return share


def bump(distance: Floats, width: float) -> Floats:
    return fade(np.square(distance * (1 / width)))


def fade(distance: Floats) -> Floats:
    """exp(-distance), held between 1 and a value that is not slow to multiply by."""
    share: Floats = np.exp(-distance.clip(0, 20))
    return share


def length(x: Floats, y: Floats) -> Floats:
    root: Floats = np.sqrt(x * x + y * y)
    return root


def mix(under: Floats | float, over: Floats | float, opacity: Floats) -> Floats:
    return under + (over - under) * opacity


def blur(image: Floats, sigma: float) -> Floats:
    return cv2.GaussianBlur(image, (0, 0), sigma)


class Canvas:
    """`light` is what reaches the camera, with the iris at about 1.

    `u` and `v` are each pixel's place in iris radii from the iris's centre: `u` towards a corner of
    the eye, and `v` towards the cheek. `turn` is in radians, clockwise.
    """

    def __init__(self, dice: Dice, size: int, x: float, y: float, radius: float, turn: float):
        self.dice, self.size, self.radius, self.turn = dice, size, radius, turn
        #: The width of a pixel, in iris radii.
        self.pixel = 1 / radius
        cos, sin = math.cos(turn), math.sin(turn)
        self._centre, self._axes = np.array([x, y]), radius * np.array([[cos, sin], [-sin, cos]])
        steps = np.arange(size, dtype=np.float32)
        self.across, self.down = (steps[None] - x) / radius, (steps[:, None] - y) / radius
        self.u, self.v = self.across * cos + self.down * sin, self.down * cos - self.across * sin
        self.light: Floats = np.ones_like(self.u)

    def other_eye(self, dice: Dice, apart: float) -> "Canvas":
        """One for the eye that lies this far along `u`, and is this one's mirror image."""
        x, y = (self._centre + apart * self._axes[0]).tolist()
        other = Canvas(dice, self.size, x, y, self.radius, self.turn)
        other.u, other._axes = -other.u, other._axes * [[-1], [1]]
        return other

    def paint(self, light: Floats | float, opacity: Floats) -> None:
        self.light = mix(self.light, light, opacity)

    def noise(self, grain: float) -> Floats:
        """Smooth noise whose bumps are `grain` iris radii wide, or a pixel if that is more."""
        cells = min(max(round(self.size * self.pixel / grain), 2), self.size)
        return self.dice.noise((cells, cells), self.u.shape)

    def distance(self, u: float, v: float, stretch: float = 1.0) -> Floats:
        return length((self.u - u) * stretch, self.v - v)

    def strokes(self, u: Floats, v: Floats, width: float) -> Floats:
        """How much of each pixel some lines cover. Each row of `u` and `v` is a line's points."""
        # They are drawn at twice the size, and OpenCV takes coordinates in sixteenths of a pixel.
        points = np.rint(32 * (np.stack([u, v], -1) @ self._axes + self._centre) + 8)
        wanted = 2 * width * self.radius
        thickness = max(1, round(wanted - 0.5))
        ink = np.zeros((2 * self.size, 2 * self.size), np.uint8)
        cv2.polylines(ink, list(points.astype(np.int32)), False, (255,), thickness, shift=4)
        small = cv2.resize(ink, self.u.shape, interpolation=cv2.INTER_AREA)
        return small * np.float32(min(wanted, 1) / 255)
