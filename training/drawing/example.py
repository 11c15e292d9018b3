"""One picture to learn from, and the regions that the segmenter should find in it."""

import math
from dataclasses import dataclass

import numpy as np

from training.drawing import camera
from training.drawing.canvas import Canvas, inside
from training.drawing.clutter import draw_clutter
from training.drawing.dice import Dice
from training.drawing.eyeball import draw_clear_lens, draw_eyeball, draw_printed_lens
from training.drawing.face import draw_face
from training.drawing.hair import draw_hair
from training.drawing.reflections import draw_reflections, draw_spectacles
from workers.arrays import Bytes, Floats, GrayImage
from workers.segmentation.regions import CLOSE_RADIUS, SQUARE_SIDE, Region

#: A pixel counts as covered when hair hides this share of it, or a reflection adds this much light.
HAIR_COVERS, SHINE_COVERS = 0.2, 0.3


@dataclass(frozen=True)
class Example:
    image: GrayImage
    #: A plane for each `Region`, which is 255 within it.
    regions: Bytes


def draw_example(*seed: int) -> Example:
    dice = Dice(*seed)
    close = dice.chance(0.65)
    canvas = _place_iris(dice, close)
    regions = np.zeros((len(Region), SQUARE_SIDE, SQUARE_SIDE), np.float32)
    if dice.chance(0.07):
        draw_clutter(canvas)
    elif dice.chance(0.03):
        _draw_eye(canvas, closed=True)
    else:
        regions = _draw_eye(canvas, closed=False)
    grey = camera.photograph(canvas)
    if dice.chance(0.03) and regions.any():
        grey = camera.paint_over(grey, regions[Region.IRIS], regions[Region.OPENING])
        regions[Region.COVERED] *= regions[Region.IRIS] * regions[Region.OPENING]
    grey, shown = camera.frame(canvas, grey, close)
    regions[[Region.OPENING, Region.COVERED, Region.PRINT]] *= shown
    return Example(_to_bytes(grey), _to_bytes(regions))


def _place_iris(dice: Dice, close: bool) -> Canvas:
    """As the segmenter sees it: anywhere in a whole picture, or near the middle of a close look."""
    radius = CLOSE_RADIUS * dice.between(0.87, 1.12) if close else dice.scale(11, SQUARE_SIDE / 2)
    if close and dice.chance(0.15):
        # The look before was wrong, and this one must put it right.
        radius *= dice.between(0.55, 1.15)
    reach = (
        6 + abs(radius - CLOSE_RADIUS) / 2
        if close
        else max(SQUARE_SIDE / 2 - 1.2 * radius, 12) * dice.between(0.4, 1)
    )
    x, y = (SQUARE_SIDE / 2 + dice.within(reach) for _ in range(2))
    turn = dice.mostly((-0.3, 0.3), 0.2, (-math.pi, math.pi)) + math.pi * dice.chance(0.1)
    return Canvas(dice, SQUARE_SIDE, x, y, radius, turn)


def _draw_eye(canvas: Canvas, closed: bool) -> Floats:
    dice = canvas.dice
    regions = np.zeros((len(Region), SQUARE_SIDE, SQUARE_SIDE), np.float32)
    eyeball = draw_eyeball(canvas)
    if dice.chance(0.05):
        regions[Region.PRINT] = draw_printed_lens(canvas, eyeball)
    if dice.chance(0.15):
        draw_clear_lens(canvas, eyeball)
    face = draw_face(canvas, closed)
    covered = draw_reflections(canvas, eyeball, face) > SHINE_COVERS
    covered |= draw_hair(canvas, face) > HAIR_COVERS
    if dice.chance(0.12):
        covered |= draw_spectacles(canvas) > 0.3
    regions[Region.PUPIL] = inside(eyeball.past_pupil, canvas.pixel)
    regions[Region.IRIS] = inside(eyeball.past_limbus, canvas.pixel)
    regions[Region.OPENING] = face.opening
    regions[Region.COVERED] = covered
    regions[Region.ABOVE] = face.below_upper < face.above_lower
    regions[Region.PRINT] *= face.opening
    return regions


def _to_bytes(shares: Floats) -> Bytes:
    return np.asarray(shares * 255 + 0.5, np.uint8)
