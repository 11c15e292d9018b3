"""Pictures of no eye, with dark blobs and rings that are no pupils."""

import math

import numpy as np

from training.drawing.canvas import Canvas, bump, inside
from workers.arrays import Floats


def draw_clutter(canvas: Canvas) -> None:
    dice = canvas.dice
    canvas.light = _surface(canvas)
    for _ in range(dice.count(0, 7)):
        light = _surface(canvas) if dice.chance(0.3) else 1.0
        canvas.paint(light * dice.scale(0.1, 4), _shape(canvas))
    if dice.chance(0.4):
        count = dice.count(3, 60)
        starts = dice.generator.uniform(-1, 1, (2, count, 1)) * canvas.size * canvas.pixel / 2
        u, v = starts + dice.generator.normal(0, dice.scale(0.05, 0.5), (2, count, 6)).cumsum(2)
        canvas.paint(dice.scale(0.05, 3), canvas.strokes(u, v, dice.scale(0.01, 0.08)))
    if dice.chance(0.5):
        # A mole, a nostril, a button or a knot in wood, just where a pupil would be.
        far = canvas.distance(0, 0, dice.scale(0.7, 1.4))
        far += dice.between(0, 0.15) * canvas.noise(0.4)
        edge = inside(far - dice.between(0.2, 1), dice.scale(0.03, 0.5))
        canvas.light *= 1 - dice.between(0.4, 0.95) * edge


def _surface(canvas: Canvas) -> Floats:
    dice = canvas.dice
    log = np.zeros_like(canvas.light)
    for _ in range(dice.count(1, 4)):
        noise = canvas.noise(dice.scale(0.03, 2))
        if dice.chance(0.25):
            heading, pitch = dice.within(math.pi), dice.scale(3, 50)
            along = canvas.u * math.cos(heading) + canvas.v * math.sin(heading)
            if dice.chance(0.3):
                along = canvas.distance(dice.within(0.5), dice.within(0.5))
            noise = np.sin(pitch * along + dice.between(0, 2) * noise)
        log += dice.scale(0.03, 0.9) * np.tanh(noise * dice.scale(0.5, 6))
    light: Floats = np.exp(log)
    return light


def _shape(canvas: Canvas) -> Floats:
    dice = canvas.dice
    reach = canvas.size * canvas.pixel / 2
    u, v, size = dice.within(reach), dice.within(reach), reach * dice.scale(0.05, 0.9)
    if dice.chance(0.35):
        far = np.maximum(np.abs(canvas.u - u) * dice.scale(0.3, 3), np.abs(canvas.v - v))
    else:
        far = canvas.distance(u, v, dice.scale(0.5, 2))
        far += size * dice.between(0, 0.2) * canvas.noise(size)
    softness = canvas.pixel * dice.scale(1, 10)
    return bump(far - size, softness) if dice.chance(0.25) else inside(far - size, softness)
