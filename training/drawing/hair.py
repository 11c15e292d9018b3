"""Lashes, and loose hair."""

import math

import numpy as np

from training.drawing.canvas import Canvas, blur
from training.drawing.face import Face
from workers.arrays import Floats

_ALONG = np.linspace(0, 1, 7)


def draw_hair(canvas: Canvas, face: Face) -> Floats:
    """Returns how much of each pixel it covers."""
    dice = canvas.dice
    ink = _upper_lashes(canvas, face) + _lower_lashes(canvas, face)
    if dice.chance(0.5):
        ink += _upper_lashes(canvas, face) * dice.between(0.3, 1)
    if dice.chance(0.06):
        ink += _curtain(canvas, face)
    if dice.chance(0.1):
        count = dice.count(1, 14)
        roots = dice.several(count, -3, 3), dice.several(count, -3.5, -1)
        headings = dice.within(1) + dice.several(count, -0.3, 0.3)
        ink += _strands(canvas, *roots, headings, dice.several(count, 1, 3.5), 0.3, 0.02)
    # Lashes stand in front of the plane of focus.
    defocus = 0.35 + canvas.radius * 0.025 * dice.between(0, 1) ** 3
    cover: Floats = 1 - np.exp(-dice.scale(0.7, 3) * blur(ink, defocus))
    # Lashes that catch the light show against the pupil.
    lit = dice.chance(0.4) and face.hair < 0.5
    canvas.paint(face.hair if lit else np.minimum(face.hair, canvas.light), cover)
    return cover


def _upper_lashes(canvas: Canvas, face: Face) -> Floats:
    dice, lid = canvas.dice, face.upper
    count = round(dice.scale(20, 120))
    along = dice.several(count, -0.9, 0.9)
    roots = lid.middle + lid.half_width * along
    fan = along * dice.between(0.2, 1.4) + dice.within(0.5)
    headings = fan + dice.several(count, -1, 1) * dice.between(0.08, 0.45)
    if dice.chance(0.4):
        # Mascara and tears draw neighbours together into tufts.
        headings += 0.35 * np.sin(roots * dice.between(12, 30))
    hanging = dice.several(count, 0, 1) < dice.mostly((0.95, 1), 0.5, (-0.6, 0.7))
    headings = np.where(hanging, headings, math.pi - headings)
    lengths = dice.scale(0.15, 1.1) * dice.several(count, 0.3, 1.2)
    heights = lid.at(roots) - dice.several(count, 0, dice.between(0.03, 0.25))
    curls = fan * dice.between(-0.5, 1.2) + dice.several(count, -0.2, 0.2)
    return _strands(canvas, roots, heights, headings, lengths, curls, dice.scale(0.008, 0.035))


def _curtain(canvas: Canvas, face: Face) -> Floats:
    """False lashes or a fringe: long, thick and straight, and not always from the lid."""
    dice, count = canvas.dice, canvas.dice.count(12, 55)
    roots = dice.several(count, -1.4, 1.4)
    heights = face.upper.at(roots * dice.between(0, 1)) + dice.between(-0.3, 0.3)
    headings = dice.within(0.25) + roots * dice.between(0, 0.3) + dice.several(count, -0.2, 0.2)
    lengths = dice.between(1, 1.8) * dice.several(count, 0.5, 1)
    return 2 * _strands(canvas, roots, heights, headings, lengths, 0, dice.between(0.015, 0.045))


def _lower_lashes(canvas: Canvas, face: Face) -> Floats:
    dice, lid = canvas.dice, face.lower
    count = dice.count(8, 50)
    along = dice.several(count, -0.8, 0.8)
    roots = lid.middle + lid.half_width * along
    heights = lid.at(roots) + dice.between(0.08, 0.25) + dice.several(count, 0, 0.08)
    headings = along + dice.several(count, -0.5, 0.5)
    if dice.chance(0.12):
        headings = math.pi - headings
    lengths = dice.between(0.1, 0.5) * dice.several(count, 0.4, 1)
    return _strands(canvas, roots, heights, headings, lengths, 0.2, dice.scale(0.003, 0.022))


def _strands(
    canvas: Canvas,
    u: Floats,
    v: Floats,
    headings: Floats,
    lengths: Floats,
    curls: Floats | float,
    width: float,
) -> Floats:
    """Tapering curves from roots at (u, v). A heading of 0 is straight down."""
    bent = headings[:, None] + np.outer(curls, _ALONG)
    reach = np.outer(lengths, _ALONG)
    u, v = u[:, None] + reach * np.sin(bent), v[:, None] + reach * np.cos(bent)
    stems, tips = canvas.strokes(u[:, :5], v[:, :5], width), canvas.strokes(u, v, width / 2)
    return 0.5 * stems + 0.6 * tips
