"""The lamps' reflections, glare, and spectacles."""

import math

import cv2
import numpy as np

from training.drawing.canvas import Canvas, blur, bump, inside
from training.drawing.eyeball import Eyeball
from training.drawing.face import Face
from workers.arrays import Floats


def draw_reflections(canvas: Canvas, eyeball: Eyeball, face: Face) -> Floats:
    """Returns the light that hides what is under it. A soft glow does not."""
    dice = canvas.dice
    shine = np.zeros_like(canvas.light)
    if dice.chance(0.94):
        shine = _lamps(canvas, eyeball.pupil_radius) * face.opening
        if dice.chance(0.55):
            glow = _glow(shine, dice.scale(0.04, 0.2) * canvas.radius)
            canvas.light += dice.scale(0.08, 0.9) * glow
        if dice.chance(0.3):
            canvas.light += dice.scale(0.05, 0.8) * _ghosts(canvas, eyeball) * face.opening
        shine *= dice.scale(1.5, 9)
    while dice.chance(0.2):
        shine += _glare(canvas, eyeball.pupil_radius)
    if dice.chance(0.6):
        tears = bump(face.above_lower + dice.between(-0.02, 0.08), 0.02 + 0.3 * canvas.pixel)
        beads = np.maximum(canvas.noise(dice.scale(0.05, 0.25)) - dice.between(0.3, 1.3), 0)
        shine += dice.between(0, 3) * tears * beads * (face.below_upper > 0)
    if dice.chance(0.15):
        # The cornea mirrors the nose, the lashes or the room.
        scene = inside(
            canvas.distance(dice.within(1), dice.within(1)) - dice.between(0.3, 0.8), 0.2
        )
        canvas.light += dice.between(0, 0.22) * scene * inside(eyeball.past_limbus, 0.1)
    # From afar, a glint fills only part of its pixel.
    shine *= min(canvas.radius / 20, 1) ** 2
    canvas.light += shine
    return shine


def _lamps(canvas: Canvas, pupil_radius: float) -> Floats:
    """A ring of spots, a ring light, a window, or a few spots anywhere."""
    dice = canvas.dice
    reach = dice.between(0.2, 0.7) * pupil_radius if dice.chance(0.7) else dice.between(0.3, 0.6)
    u, v, kind = dice.within(reach), dice.within(reach), dice.between(0, 1)
    spot = dice.scale(0.015, 0.07) + 0.4 * canvas.pixel
    if kind < 0.13:
        return bump(canvas.distance(u, v) - dice.between(0.03, 0.15), min(spot, 0.035))
    if kind < 0.23:
        box = np.maximum(np.abs(canvas.u - u), np.abs(canvas.v - v) * dice.between(0.6, 1.6))
        return inside(box - dice.between(0.04, 0.2), 0.04) * dice.between(0.1, 1)
    if kind < 0.5:
        count, ring = dice.count(4, 12), dice.between(0.08, 0.3)
        angles = np.arange(count) * (math.tau / count) + dice.within(1)
        us, vs, spot = u + ring * np.cos(angles), v + ring * np.sin(angles), min(spot, 0.05)
    else:
        count = dice.count(1, 2) if dice.chance(0.75) else dice.count(3, 6)
        us, vs = (at + 0.6 * dice.several(count, -1, 1) ** 3 for at in (u, v))
        spot *= dice.mostly((1, 1), 0.2, (1, 2))
    stretch = dice.mostly((1, 1), 0.25, (0.5, 1.8))
    shine = np.zeros_like(canvas.light)
    for u, v in zip(us.tolist(), vs.tolist(), strict=True):
        shine += bump(canvas.distance(u, v, stretch), 0.75 * spot)
    return shine


def _ghosts(canvas: Canvas, eyeball: Eyeball) -> Floats:
    """Faint specks and smears in the pupil: the lens's own reflections, and mirrored lashes."""
    dice = canvas.dice
    specks: Floats = (canvas.noise(dice.scale(0.03, 0.15)) - dice.between(0.5, 1.8)).clip(0, 1)
    specks *= (canvas.noise(0.5) + 0.5).clip(0, 1)
    return specks * inside(eyeball.past_pupil - dice.between(-0.1, 0.15), 0.1)


def _glow(shine: Floats, sigma: float) -> Floats:
    small = cv2.resize(shine, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    glow = cv2.resize(blur(small, max(sigma / 4, 0.3)), shine.shape)
    return glow / (float(glow.max()) + 1e-3)


def _glare(canvas: Canvas, pupil_radius: float) -> Floats:
    """A broad reflection, from spectacles or a window, which may lie over the pupil."""
    dice = canvas.dice
    if dice.chance(0.4):
        reach, size = 0.7 * pupil_radius, dice.between(0.3, 0.8) * pupil_radius
    else:
        reach, size = 1.7, dice.scale(0.05, 0.5)
    far = canvas.distance(dice.within(reach), dice.within(reach), dice.scale(0.65, 1.5))
    return inside(far - size, dice.scale(0.02, 0.15)) * dice.scale(0.5, 8)


def draw_spectacles(canvas: Canvas) -> Floats:
    """Returns where the frame lies."""
    dice = canvas.dice
    far = canvas.distance(dice.within(1.5), dice.within(0.9), dice.between(0.6, 0.9))
    edge, width = far - dice.between(1.7, 3.3), dice.between(0.04, 0.25)
    frame = inside(np.abs(edge) - width, dice.scale(0.03, 0.2))
    canvas.paint(dice.scale(0.1, 3) + dice.between(0, 2) * bump(edge, width / 3), frame)
    return frame
