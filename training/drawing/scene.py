"""What else is in a picture of a whole face: a nose, a mouth, a head of hair, and the room."""

import numpy as np

from training.drawing.canvas import Canvas, blur, bump, inside, length
from training.drawing.clutter import draw_clutter
from workers.arrays import Floats


def draw_surroundings(canvas: Canvas, apart: float) -> Floats:
    """The second eye lies `apart` iris radii along `u`. Returns where hair or a frame covers."""
    dice = canvas.dice
    side, v = np.abs(canvas.u - apart / 2), canvas.v
    from_eye = length(np.minimum(np.abs(side - apart / 2) * 0.7, 50), v)
    skin = float(np.median(canvas.light))
    plain = skin * np.exp(dice.between(0, 0.15) * canvas.noise(4))
    canvas.paint(plain, inside(dice.between(2.2, 4.5) - from_eye, 1))
    if dice.chance(0.25):
        # A two-eye camera shows a window round each eye, and little else.
        window = np.maximum(np.abs(side - apart / 2) / dice.between(1.2, 1.5), np.abs(v))
        shade = dice.mostly((0.5 * skin, 1.3 * skin), 0.3, (0, 0.2))
        canvas.paint(shade, inside(dice.between(1.2, 4) - window, canvas.pixel * dice.scale(1, 8)))
        return np.zeros_like(v)
    _draw_nose_and_mouth(canvas, side, skin)
    oval = length(side / (apart / 2 + dice.between(5, 8)), (v - 2) / dice.between(17, 21))
    face = canvas.light
    draw_clutter(canvas)
    canvas.paint(face, inside(oval - 1, 0.03))
    covered = _draw_head_of_hair(canvas, oval) if dice.chance(0.8) else np.zeros_like(v)
    if dice.chance(0.4):
        covered = np.maximum(covered, _draw_frames(canvas, side, apart))
    return covered


def _draw_nose_and_mouth(canvas: Canvas, side: Floats, skin: float) -> None:
    dice, v = canvas.dice, canvas.v
    nose, mouth = dice.between(6, 9), dice.between(10.5, 13.5)
    flank = bump(side - 1.2 - 0.22 * v.clip(0, nose), 0.6) * inside(np.abs(v - nose / 2) - 4, 1)
    canvas.light *= 1 - dice.between(0, 0.35) * flank
    nostril = length((side - dice.between(1.2, 1.9)) * dice.between(0.5, 1), v - nose)
    canvas.light *= 1 - dice.between(0.5, 0.95) * inside(nostril - dice.between(0.3, 0.9), 0.4)
    smile = v - mouth + dice.between(-0.02, 0.05) * side * side
    lips = length(side / dice.between(3.5, 5), smile / dice.between(1, 2))
    canvas.light *= 1 - dice.between(0, 0.5) * inside(lips - 1, 0.2)
    gap = inside(np.abs(smile) - dice.scale(0.05, 0.9) * (1 - lips), 0.15) * inside(lips - 1, 0.1)
    canvas.paint(skin * dice.mostly((0.05, 0.3), 0.3, (1, 1.8)), gap)


def _draw_head_of_hair(canvas: Canvas, oval: Floats) -> Floats:
    """Straight or curly, with a hairline that may come down to the brows."""
    dice, count = canvas.dice, 150
    ragged = dice.between(0, 1.5) * canvas.noise(dice.scale(0.3, 3))
    crown = inside(canvas.v + dice.between(2, 11) + ragged, 0.6)
    sides = inside(dice.between(0.8, 1) - oval + ragged / 20, 0.05)
    mass = np.maximum(crown, sides * inside(canvas.v - dice.between(-2, 25), 2))
    mass *= inside(oval - dice.between(1.1, 1.6) + ragged / 10, 0.05)
    bends = dice.generator.normal(0, dice.scale(0.05, 1.2), (count, 12)).cumsum(1) + dice.within(1)
    u = dice.several(count, -12, 22)[:, None] + 0.8 * np.sin(bends).cumsum(1)
    v = dice.several(count, -22, 6)[:, None] + 0.8 * np.cos(bends).cumsum(1)
    strands = blur(canvas.strokes(u, v, dice.scale(0.03, 0.3)), 0.6)
    sheen = dice.between(0, 0.7) * canvas.noise(dice.scale(0.3, 3)) + dice.within(1.5) * strands
    cover: Floats = np.maximum(mass, strands * blur(mass, 1.5 * canvas.radius))
    canvas.paint(dice.scale(0.1, 2.5) * np.exp(sheen), cover)
    return cover


def _draw_frames(canvas: Canvas, side: Floats, apart: float) -> Floats:
    """Spectacles: two rims, round or square, with a bridge and arms."""
    dice, power = canvas.dice, canvas.dice.between(2, 5)
    wide, high, width = dice.between(0.36, 0.45) * apart, dice.between(2, 4), dice.scale(0.08, 0.5)
    across, down = np.abs(side - apart / 2) / wide, np.abs(canvas.v - dice.between(0, 1)) / high
    edge = ((across**power + down**power) ** (1 / power) - 1) * high
    canvas.light *= 1 + dice.within(0.25) * inside(edge, 0.1)
    bar = inside(np.abs(canvas.v + 0.7) - width, 0.15) * (edge > 0) * (side < apart + 2)
    frame: Floats = np.maximum(inside(np.abs(edge) - width, 0.15), bar)
    canvas.paint(dice.scale(0.05, 3) + dice.between(0, 2) * bump(edge, width / 3), frame)
    return frame
