"""Eyes at any angle, in frames at any other angle, from which to learn which way is up."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from training.drawing import camera
from training.drawing.canvas import Canvas, inside, length, mix
from training.drawing.dice import Dice
from training.drawing.example import draw_eye, to_bytes
from workers.arrays import Array, Floats, GrayImage
from workers.segmentation.compass import rays_round
from workers.segmentation.contour import Contour
from workers.segmentation.regions import Region

_SIDE, _RADIUS = 128, 27
_CENTRE = _SIDE / 2


class Tilted(NamedTuple):
    image: GrayImage
    #: The brow's bearing, in radians from three o'clock clockwise.
    brow: float


def draw_tilted(*seed: int) -> Tilted:
    dice = Dice(*seed)
    canvas = Canvas(dice, _SIDE, _CENTRE, _CENTRE, _RADIUS, dice.within(math.pi))
    regions, grey = draw_eye(canvas), camera.photograph(canvas)
    if dice.chance(0.07):
        grey = camera.paint_over(grey, regions[Region.IRIS], regions[Region.OPENING])
    elif dice.chance(0.15):
        # A round diaphragm, or a crop to the iris, leaves little or nothing to go by.
        far = length(canvas.across + dice.within(0.1), canvas.down * dice.between(0.9, 1.15))
        grey = mix(dice.count(0, 1), grey, inside(far - dice.scale(0.9, 1.5), 0.03))
    return Tilted(to_bytes(grey), canvas.turn - math.pi / 2)


def framed_rays(tilted: Tilted, random: np.random.Generator) -> tuple[Floats, float]:
    """What the network sees of the eye in a random frame, and where the brow then lies.

    A picture that software has turned has filled corners, so the frame may be filled too.
    """
    left, right = np.rint(_RADIUS * random.uniform(0.95, 2.3, 2)).astype(int)
    top, bottom = np.rint(_RADIUS * (0.9 + 1.4 * random.random(2) ** 2)).astype(int)
    middle = _SIDE // 2
    image: Array = tilted.image[middle - top : middle + bottom, middle - left : middle + right]
    if (filling := random.random()) < 0.4:
        margin = int(random.integers(5, 30))
        border = cv2.BORDER_REPLICATE if filling < 0.25 else cv2.BORDER_CONSTANT
        shade = (255 * (filling > 0.36),)
        image = cv2.copyMakeBorder(image, margin, margin, margin, margin, border, None, shade)
        left, top = left + margin, top + margin
    dx, dy, growth = random.normal(0, 0.035, 3)
    limbus = Contour(left + dx * _RADIUS, top + dy * _RADIUS, _RADIUS * (1 + growth))
    return rays_round(image, limbus), tilted.brow
