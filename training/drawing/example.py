"""One picture to learn from, and the regions that the segmenter should find in it."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from training.drawing import camera
from training.drawing.canvas import Canvas, blur, inside
from training.drawing.clutter import draw_clutter
from training.drawing.dice import Dice
from training.drawing.eyeball import draw_clear_lens, draw_eyeball, draw_printed_lens
from training.drawing.face import draw_face
from training.drawing.hair import draw_hair
from training.drawing.reflections import draw_reflections, draw_spectacles
from training.drawing.scene import draw_surroundings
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
    if dice.chance(0.2):
        return _draw_both_eyes(dice)
    close = dice.chance(0.75)
    canvas = _place_iris(dice, close)
    regions = np.zeros((len(Region), SQUARE_SIDE, SQUARE_SIDE), np.float32)
    if dice.chance(0.07):
        draw_clutter(canvas)
    elif dice.chance(0.03):
        draw_eye(canvas, closed=True)
    else:
        regions = draw_eye(canvas)
    grey = camera.photograph(canvas)
    if dice.chance(0.03) and regions.any():
        grey = camera.paint_over(grey, regions[Region.IRIS], regions[Region.OPENING])
        regions[Region.COVERED] *= regions[Region.IRIS] * regions[Region.OPENING]
    return _framed(canvas, grey, regions, close)


def _draw_both_eyes(dice: Dice) -> Example:
    """Part of a face, which may show one eye or neither."""
    radius, apart = dice.scale(5.5, 24), dice.mostly((9, 12), 0.3, (3.2, 9))
    turn, seed = _turn(dice), dice.count(0, 2**60)
    middle = complex(dice.within(1), dice.within(0.7)) * dice.mostly((0, 50), 0.35, (50, 160))
    first = middle + complex(1, 1) * SQUARE_SIDE / 2 - cmath.rect(radius * apart / 2, turn)
    # With the same dice, the two eyes are alike and their skin joins without a seam.
    canvas = Canvas(Dice(seed), SQUARE_SIDE, first.real, first.imag, radius, turn)
    other, is_other = canvas.other_eye(Dice(seed), apart), canvas.u > apart / 2
    regions = np.where(is_other, draw_eye(other), draw_eye(canvas))
    canvas.light = np.where(is_other, other.light, canvas.light)
    regions[Region.COVERED] *= regions[Region.OPENING]
    covered = draw_surroundings(canvas, apart) * regions[Region.OPENING] > HAIR_COVERS
    regions[Region.COVERED] = np.maximum(regions[Region.COVERED], covered)
    return _framed(canvas, camera.photograph(canvas), regions, close=False)


def _framed(canvas: Canvas, grey: Floats, regions: Floats, close: bool) -> Example:
    grey, shown = camera.frame(canvas, grey, close)
    regions[[Region.OPENING, Region.COVERED, Region.PRINT]] *= shown
    if not close:
        # From afar, nothing tells of an iris that lies wholly beyond the picture's edge.
        regions[[Region.PUPIL, Region.IRIS]] *= blur(shown, canvas.radius / 3) > 0.05
    return Example(to_bytes(grey), to_bytes(regions))


def _turn(dice: Dice) -> float:
    return dice.mostly((-0.3, 0.3), 0.25, (-math.pi, math.pi)) + math.pi * dice.chance(0.1)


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
    return Canvas(dice, SQUARE_SIDE, x, y, radius, _turn(dice))


def draw_eye(canvas: Canvas, closed: bool = False) -> Floats:
    """Returns a plane for each `Region`."""
    dice = canvas.dice
    regions = np.zeros((len(Region), canvas.size, canvas.size), np.float32)
    eyeball = draw_eyeball(canvas)
    if dice.chance(0.055) and not eyeball.shines:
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
    regions[Region.PRINT] *= face.opening
    return regions


def to_bytes(shares: Floats) -> Bytes:
    return np.asarray(shares * 255 + 0.5, np.uint8)
