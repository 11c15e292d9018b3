"""The sclera, the iris and the pupil, and contact lenses."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from training.drawing.canvas import Canvas, blur, bump, inside, length
from training.drawing.dice import Dice
from workers.arrays import Floats

#: The iris's texture is drawn unwrapped: rows from pupil to limbus, and columns round the circle.
_UNWRAPPED = (40, 320)
_DEPTH = np.linspace(0, 1, _UNWRAPPED[0], dtype=np.float32)[:, None]
#: Bumps along the radius and round the circle: fibres, blotches, sectors and furrows.
_GRAINS = ((4, 160), (5, 70), (10, 110), (16, 150), (8, 40), (5, 16), (20, 9))


@dataclass(frozen=True)
class Eyeball:
    """Each pixel's distance outside the pupil and outside the limbus, in iris radii."""

    past_pupil: Floats
    past_limbus: Floats
    pupil_radius: float
    #: A flash lights up the retina behind a wide pupil, as an infant's often is.
    shines: bool


def draw_eyeball(canvas: Canvas) -> Eyeball:
    dice = canvas.dice
    eyeball, bearing = _shape(canvas)
    past_pupil, past_limbus = eyeball.past_pupil, eyeball.past_limbus
    depth = (past_pupil / np.maximum(past_pupil - past_limbus, 0.05)).clip(0, 1)
    rows, columns = depth * (_UNWRAPPED[0] - 1), bearing * (_UNWRAPPED[1] / math.tau)
    # In infrared the sclera can be as grey as the iris. Then only a dark rim parts them.
    grey_sclera = dice.chance(0.2)
    texture = _texture(dice, rimmed=grey_sclera or dice.chance(0.55))
    iris = cv2.remap(texture, columns, rows, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
    iris = iris + dice.within(0.2) * canvas.u.clip(-1, 1) + dice.within(0.15) * canvas.v.clip(-1, 1)
    if dice.chance(0.6 if eyeball.shines else 0.25):
        # A grainy iris, which is no printed lens.
        iris += dice.scale(0.015, 0.1) * canvas.noise(dice.scale(0.015, 0.06))
    if dice.chance(0.15):
        iris -= dice.between(0.2, 1) * (canvas.noise(dice.scale(0.06, 0.2)) - 1.5).clip(0, 1)

    canvas.light = _sclera(canvas, past_limbus, grey_sclera)
    softness = canvas.pixel + dice.mostly((0.05, 0.3), 0.15, (0, 0.05))
    # The sclera overlaps the cornea above and below, which blurs the limbus there.
    overlap = 1 + dice.between(0, 1) * np.minimum(canvas.v * canvas.v, 1)
    canvas.paint(np.exp(iris), inside(past_limbus / overlap, softness))
    edge = float(np.exp(np.median(iris[depth == 0]))) if depth.min() == 0 else 1.0
    softness = canvas.pixel * dice.between(0.7, 2) + 0.05 * dice.between(0, 1) ** 3
    pupil = _bright_pupil(canvas, edge) if eyeball.shines else min(edge, 1.1) * _pupil(canvas)
    canvas.paint(pupil, inside(past_pupil, softness))
    if dice.chance(0.02):
        # In visible light, a dark brown iris is nearly as black as its pupil.
        black = dice.between(0.15, 0.4) * (1 + dice.between(0.05, 0.3) * (canvas.light - 1))
        canvas.paint(black, inside(past_limbus, dice.between(0.04, 0.15)))
    return eyeball


def _shape(canvas: Canvas) -> tuple[Eyeball, Floats]:
    """The boundaries as seen from some angle, and each pixel's bearing from the pupil's centre."""
    dice = canvas.dice
    gaze = dice.mostly((-0.4, 0.4), 0.4, (0, math.pi)) + math.pi * dice.count(0, 1)
    squeeze = dice.mostly((0.96, 1), 0.18, (0.58, 0.96))
    cos, sin = math.cos(gaze), math.sin(gaze)
    a = (canvas.u * cos + canvas.v * sin) / math.sqrt(squeeze)
    b = (canvas.v * cos - canvas.u * sin) * math.sqrt(squeeze)
    shines = dice.chance(0.1)
    radius = dice.mostly((0.2, 0.56), 0.7 if shines else 0.25, (0.5, 0.76)) - 0.06 * dice.chance(
        0.1
    )
    # The cornea's refraction moves the pupil of an eye that looks away.
    shift = dice.within(0.13) + dice.between(-0.3, 0.8) * (1 - squeeze)
    oval = 1 + dice.within(dice.mostly((0, 0.03), 0.2, (0, 0.09)))
    pa, pb = (a - shift * (1 - radius)) * oval, (b - dice.within(0.12) * (1 - radius)) / oval
    bearing = np.arctan2(pb, pa) + np.float32(math.pi)
    wobble, angles = dice.mostly((0, 0.02), 0.12, (0.02, 0.06)), np.linspace(0, math.tau, 257)
    outline = 1 + dice.between(0, 0.004) * dice.noise((1, 70), (1, 257))[0]
    for k in range(2, 7):
        outline += dice.within(wobble) * (2 / k) ** 1.5 * np.cos(k * angles + dice.within(math.pi))
    edge = radius * outline[(bearing * (256 / math.tau)).astype(np.intp)]
    return Eyeball(length(pa, pb) - edge, length(a, b) - 1, radius, shines), bearing


def _texture(dice: Dice, rimmed: bool) -> Floats:
    """The logarithm of the unwrapped iris's brightness."""

    def noise(rows: int, columns: int) -> Floats:
        return dice.noise((rows, columns), _UNWRAPPED)

    log = sum((dice.between(0, 1) ** 2 * noise(*grain) for grain in _GRAINS), 0 * _DEPTH)
    if dice.chance(0.5):
        crypts = (noise(dice.count(5, 14), dice.count(30, 90)) - dice.between(0.6, 1.5)).clip(0, 1)
        log -= dice.between(1, 7) * crypts * bump(_DEPTH - dice.between(0.1, 0.6), 0.4)
    log *= dice.scale(0.02, 0.2) * (1.2 - dice.between(0, 1.1) * _DEPTH)
    log += dice.between(0, 0.08) * noise(6, 1) + dice.between(-0.25, 0.35) * (_DEPTH - 0.5)
    if pale := dice.chance(0.2):
        log += _pale_stroma(dice)
    if dice.chance(0.55):
        collarette = _DEPTH - dice.between(0.12, 0.48) + dice.between(0, 0.07) * noise(2, 30)
        log += dice.between(-0.42, 0.35) * inside(collarette, dice.scale(0.05, 0.4))
    if rimmed or pale:
        log -= dice.between(0.1, 0.5) * bump(1 - _DEPTH, dice.between(0.08, 0.45))
    if dice.chance(0.3):
        log += dice.between(-0.3, 0.2) * bump(_DEPTH, dice.between(0.02, 0.08))
    return log.clip(-1.3, 0.8)


def _pale_stroma(dice: Dice) -> Floats:
    """A light eye's outer part has bold fibres, white nodules and freckles, and is no lens."""

    def spots(least: float) -> Floats:
        cells = dice.count(8, 24), dice.count(50, 150)
        return (dice.noise(cells, _UNWRAPPED) - least).clip(0, 1)

    outer = inside(dice.between(0.15, 0.55) - _DEPTH, dice.scale(0.08, 0.4))
    fibres = dice.noise((dice.count(3, 14), dice.count(130, 320)), _UNWRAPPED)
    log = outer * (dice.between(0, 0.35) + dice.scale(0.04, 0.22) * fibres)
    ring = bump(_DEPTH - dice.between(0.55, 0.85), dice.between(0.08, 0.3))
    log += dice.between(0, 0.5) * ring * spots(dice.between(0, 1.2))
    log -= dice.between(0, 0.8) * outer * spots(dice.between(1, 2.2))
    return log


def _sclera(canvas: Canvas, past_limbus: Floats, grey: bool) -> Floats:
    dice = canvas.dice
    white = dice.between(1.08, 1.4) if dice.chance(0.45) else dice.scale(1.3, 5)
    if grey:
        white = dice.between(1, 1.2)
    corners = dice.between(0, 0.25) * np.square(canvas.u - dice.within(0.8))
    veins = dice.between(0, 0.15) * bump(canvas.noise(0.22), 0.1)
    light: Floats = 1 + (white - 1) * np.maximum(1 - corners - veins, -0.4)
    light *= (
        1 - dice.between(0, 0.35) * past_limbus.clip(0, 1.2) ** 2 / 1.2 + 0.02 * canvas.noise(0.3)
    )
    return light


def _pupil(canvas: Canvas) -> Floats:
    """Black, or greyed by haze or a cataract."""
    dice = canvas.dice
    level = dice.mostly((0.02, 0.5), 0.3, (0.5, 0.87))
    haze = dice.between(0, 0.08) * canvas.noise(0.6) + dice.between(0, 0.03) * canvas.noise(0.2)
    return level + min(1.1 - level, 2 * level) * haze


def _bright_pupil(canvas: Canvas, iris: float) -> Floats:
    dice = canvas.dice
    uneven = dice.mostly((0, 0.03), 0.5, (0, 0.15)) * canvas.noise(0.6)
    light: Floats = iris * dice.scale(1.2, 2.8) * np.exp(uneven)
    return light


def draw_clear_lens(canvas: Canvas, eyeball: Eyeball) -> None:
    """A soft lens's edge lies on the sclera, and a hard one's on the iris."""
    dice = canvas.dice
    reach = dice.mostly((0.1, 0.32), 0.2, (-0.25, -0.1))
    edge = eyeball.past_limbus - reach + dice.within(0.1) * canvas.u + dice.within(0.1) * canvas.v
    width = dice.between(0.008, 0.03) + 0.4 * canvas.pixel
    line = bump(edge, width) * (dice.between(-0.3, 0.15) + 0.07 * canvas.noise(0.7))
    canvas.light *= 1 + line - dice.between(0, 0.12) * inside(edge, width)


def draw_printed_lens(canvas: Canvas, eyeball: Eyeball) -> Floats:
    """A ring of printed dots round a clear middle. Returns where the ring lies."""
    dice = canvas.dice
    far = eyeball.past_limbus + 1 + dice.within(0.04) * canvas.u + dice.within(0.04) * canvas.v
    clear, rim = dice.between(0.5, 0.72), dice.between(0.97, 1.05)
    ragged = far + dice.between(0, 0.04) * canvas.noise(0.08)
    ring = inside(clear - ragged, 0.03) * inside(far - rim, 0.02)
    grain = dice.between(0.022, 0.05)
    for shade in (dice.between(0.25, 0.65), dice.mostly((1.2, 1.8), 0.3, (0.4, 0.7))):
        if dice.chance(0.25):
            pitch = math.pi / grain / dice.between(0.9, 1.4)
            pattern = np.cos(pitch * canvas.u) + np.cos(pitch * canvas.v) + canvas.noise(0.15) / 2
        else:
            pattern = canvas.noise(grain)
        dots = blur(inside(dice.between(0, 0.9) - pattern, 0.3), dice.between(0.3, 0.7))
        canvas.paint(shade * (0.7 + 0.3 * canvas.light), dots * ring)
    if dice.chance(0.4):
        canvas.paint(dice.between(0.3, 0.7), ring * inside(rim - ragged - 0.08, 0.06))
    return ring
