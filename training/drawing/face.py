"""The eyelids, and the skin round them."""

import math
from dataclasses import dataclass

import numpy as np

from training.drawing.canvas import Canvas, bump, fade, inside, mix
from training.drawing.dice import Dice
from workers.arrays import Floats


@dataclass(frozen=True)
class Lid:
    """A curve between the eye's corners, which lie `half_width` either side of `middle`."""

    middle: float
    half_width: float
    corners: float
    tilt: float
    #: Its `v` at the middle.
    height: float
    skew: float
    #: 0 is a parabola, and more is flatter in the middle.
    flatness: float

    def along(self, u: Floats) -> Floats:
        return (u - self.middle) / self.half_width

    def at(self, u: Floats) -> Floats:
        t = self.along(u)
        near = t.clip(-1, 1)
        arch = (1 - t * t) * (1 + near * (self.skew + self.flatness * near))
        v: Floats = self.corners + self.tilt * t + (self.height - self.corners) * arch
        return v


@dataclass(frozen=True)
class Face:
    upper: Lid
    lower: Lid
    #: Each pixel's distance from each lid's edge, positive towards the eyeball.
    below_upper: Floats
    above_lower: Floats
    #: Where the eyeball shows.
    opening: Floats
    #: The brightness of the lashes and brow.
    hair: float


def draw_face(canvas: Canvas, closed: bool) -> Face:
    dice = canvas.dice
    upper, lower = _lids(dice, closed)
    below = canvas.v - upper.at(canvas.u) + dice.between(0, 0.012) * canvas.noise(0.12)
    above = lower.at(canvas.u) - canvas.v + dice.between(0, 0.015) * canvas.noise(0.4)
    opening = inside(-below, canvas.pixel + dice.between(0, 0.06))
    opening *= inside(-above, canvas.pixel + dice.between(0, 0.08))
    face = Face(upper, lower, below, above, opening, dice.mostly((0.05, 0.45), 0.3, (0.4, 0.8)))
    shadow = dice.mostly((0, 0.45), 0.3, (0.4, 0.8))
    canvas.light *= 1 - shadow * fade(below / dice.scale(0.04, 0.6))
    canvas.light *= 1 - dice.between(-0.1, 0.35) * fade(above / dice.scale(0.02, 0.15))
    canvas.light = mix(_add_dark_lines(canvas, face, _skin(canvas, face)), canvas.light, opening)
    return face


def _lids(dice: Dice, closed: bool) -> tuple[Lid, Lid]:
    top = (
        dice.between(1, 1.6) if dice.chance(0.12) else dice.mostly((0.45, 1.05), 0.3, (-0.05, 0.5))
    )
    bottom = dice.mostly((0.55, 1.1), 0.25, (0.35, 1.5))
    middle = dice.mostly((-0.5, 0.5), 0.15, (-1.1, 1.1))
    corners = middle, dice.between(1.55, 2.6), dice.between(-0.1, 0.55), dice.within(0.25)
    if closed:
        bottom = dice.between(0, 1)
        top = -bottom
    upper, lower = (
        Lid(*corners, height, dice.within(0.35), dice.between(-0.2, 0.4))
        for height in (-top, bottom)
    )
    return (lower if closed else upper), lower


def _skin(canvas: Canvas, face: Face) -> Floats:
    dice = canvas.dice
    level = dice.between(0.9, 1.6) if dice.chance(0.45) else dice.scale(1.3, 6)
    log = dice.between(0, 0.15) * canvas.noise(1.2) + dice.between(0, 0.06) * canvas.noise(0.3)
    log += dice.scale(0.005, 0.07) * canvas.noise(dice.scale(0.025, 0.09))
    log -= dice.between(-0.1, 0.5) * fade(-face.below_upper / dice.scale(0.1, 0.8))
    if level > 2.5 and dice.chance(0.5):
        # A deep-set eye lies in shadow, with lids no brighter than the iris.
        outside = -np.minimum(face.below_upper, face.above_lower)
        log -= math.log(level) * fade(outside / dice.between(0.2, 1))
    log += dice.within(0.25) * inside(face.above_lower - face.below_upper, 0.6)
    for edge in (face.below_upper, face.above_lower):
        for _ in range(dice.count(0, 2)):
            fold = edge + dice.between(0.15, 1) + dice.within(0.12) * canvas.u
            depth = dice.between(0, 0.7 if edge is face.below_upper else 0.2)
            log -= depth * bump(fold, dice.scale(0.02, 0.2))
    # The lower lid's wet margin is a smooth band, often as bright as the iris.
    margin = inside(-face.above_lower - dice.between(0.06, 0.22), 0.06)
    skin: Floats = level * np.exp(log)
    wet = level * dice.between(0.8, 1.3) if dice.chance(0.6) else dice.between(0.9, 1.4)
    return mix(skin, wet, margin * inside(face.above_lower - face.below_upper, 0.3) * 0.8)


def _add_dark_lines(canvas: Canvas, face: Face, skin: Floats) -> Floats:
    """The roots of the lashes, eyeliner, and the brow."""
    dice = canvas.dice
    along = inside(np.abs(face.upper.along(canvas.u)) - 1, 0.25)
    for edge, odds, widest in ((face.below_upper, 0.75, 0.22), (face.above_lower, 0.15, 0.12)):
        if dice.chance(odds):
            width = dice.scale(0.02, widest)
            ragged = width * (1 + dice.between(0, 0.4) * canvas.noise(dice.scale(0.04, 0.2)))
            band = np.abs(edge + width * dice.between(0.4, 1.6)) - ragged
            opacity = dice.between(0.3, 1) * inside(band, width * dice.between(0.4, 1.5))
            skin = mix(skin, face.hair, opacity * along)
    arch = canvas.v + dice.between(1.9, 3.5) - dice.between(0, 0.12) * canvas.u * canvas.u
    if arch.min() < 1:
        brow = bump(arch, dice.between(0.25, 0.7)) * (1 + 0.4 * canvas.noise(0.08))
        skin = mix(skin, face.hair, (brow * dice.between(0, 1.3)).clip(0, 1))
    return skin
