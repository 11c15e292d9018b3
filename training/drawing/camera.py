"""From light to grey levels, and what a camera's software does to the picture's edges."""

import cv2
import numpy as np

from training.drawing.canvas import Canvas, blur, inside, length, mix
from workers.arrays import Floats, quantile


def photograph(canvas: Canvas) -> Floats:
    """Grey levels from 0 to 1."""
    dice = canvas.dice
    slope = dice.within(0.15) * canvas.across.clip(-4, 4) + dice.within(0.08) * canvas.down
    light = canvas.light * np.exp(slope + dice.between(0, 0.15) * canvas.noise(2))
    if dice.chance(0.3):
        far = canvas.distance(dice.within(1), dice.within(1)) / dice.between(2.5, 5)
        # The light falls off towards the picture's corners, however small the eye is in it.
        far *= min(canvas.radius / 40, 1)
        light /= 1 + np.square(far * far)
    light = blur(light, dice.mostly((0.3, 0.8), 0.22, (0.8, 0.8 + canvas.radius / 28)))
    if dice.chance(0.06):
        shake = 2 * dice.count(1, 1 + round(canvas.radius / 25)) + 1
        light = cv2.blur(light, (shake, 1) if dice.chance(0.5) else (1, shake))
    # Most cameras expose for the skin and the sclera, whatever that leaves for the iris.
    metered = dice.between(0.45, 1.3) / max(quantile(light[::4, ::4], 0.85), 1)
    exposure = min(metered, dice.between(0.6, 0.85)) if dice.chance(0.7) else dice.scale(0.1, 0.75)
    grey = np.maximum(light * exposure + 0.2 * dice.between(0, 1) ** 3, 0.001)
    if dice.chance(0.3):
        grey = np.tanh(1.15 * grey)
    grey = np.minimum(grey, dice.mostly((1, 1), 0.2, (0.9, 1))) ** dice.scale(0.7, 1.4)
    grain = dice.generator.standard_normal(grey.shape, np.float32)
    grey += dice.scale(0.003, 0.04) * exposure**0.5 * blur(grain, dice.between(0.2, 0.8))
    if dice.chance(0.2):
        grey += dice.between(0.3, 2) * (grey - blur(grey, dice.between(0.8, 2.5)))
    if dice.chance(0.08):
        # Too little light, or a veil of it.
        contrast = dice.between(0.3, 0.7)
        grey = grey * contrast + dice.between(0, 0.8) ** 2 * (1 - contrast)
    clipped: Floats = grey.clip(0, 1)
    return clipped


def paint_over(grey: Floats, iris: Floats, opening: Floats) -> Floats:
    """Flat sclera and lids, as in an ISO/IEC 19794-6 cropped and masked image."""
    return mix(0.5, mix(200 / 255, grey, iris), opening)


def frame(canvas: Canvas, grey: Floats, close: bool) -> tuple[Floats, Floats]:
    """The picture within a round diaphragm or straight edges, and where it still shows."""
    dice, shown = canvas.dice, np.ones_like(grey)
    if dice.chance(0.08) and canvas.radius > 24:
        far = length(canvas.across + dice.within(0.08), canvas.down * dice.between(0.95, 1.15))
        ragged = far + dice.mostly((0, 0), 0.3, (0, 0.03)) * canvas.noise(0.15)
        shown = inside(ragged - dice.scale(1.03, 1.6), 0.03)
        grey = mix(dice.mostly((0, 0.03), 0.3, (0, 1)), grey, shown)
    within = np.ones(grey.shape, bool)
    if not close and dice.chance(0.7):
        bar = dice.count(1, canvas.size // 5)
        rows = within if dice.chance(0.9) else within.T
        rows[:bar] = rows[-bar:] = False
    if dice.chance(0.35 if close else 0.1) and canvas.radius > 24:
        for side in (canvas.across, -canvas.across, canvas.down, -canvas.down):
            if dice.chance(0.5):
                within &= side < dice.mostly((0.95, 1.3), 0.2, (0.65, 1))
    # The segmenter fills what lies beyond the picture with its mean, unless that was done for it.
    padding = float(grey[within].mean()) if within.any() and dice.chance(0.8) else 0.0
    return np.where(within, grey, np.float32(padding)), shown * within
