"""Synthetic eyes, altered as cameras and people alter them.

They start from `workers.synthetic`, whose pictures the segmenter was not trained on.
"""

from dataclasses import replace

import cv2
import numpy as np

from workers.synthetic import Capture, render_eye
from workers.template.extraction import analyse


class Eye:
    def __init__(self, identity):
        self.identity, self.capture = identity, Capture(identity, iris_radius_px=100)
        self.grey = self.taken()
        found = analyse(self.grey)[0]
        self.x, self.y = round(found.limbus.x), round(found.limbus.y)
        rows, columns = np.indices(self.grey.shape)
        #: In iris radii from the centre. The pupil ends at 0.4.
        self.far = np.hypot(columns - found.limbus.x, rows - found.limbus.y) / 100

    def taken(self, **changes):
        return render_eye(self.identity, replace(self.capture, **changes))

    def painted(self, where, grey):
        opacity = cv2.GaussianBlur(where.astype(np.float32), (0, 0), 1)
        return (self.grey + opacity * (np.float32(grey) - self.grey)).clip(0, 255).astype(np.uint8)


def grey_pupil(eye):
    return cv2.circle(eye.painted(eye.far < 0.41, 85), (eye.x, eye.y), 6, 255, 3)


def off_axis(eye):
    return cv2.resize(eye.grey, None, fx=0.68, fy=1, interpolation=cv2.INTER_AREA)


def eyeliner(eye):
    return cv2.ellipse(eye.grey.copy(), (eye.x, eye.y), (190, 103), 0, 0, 360, 30, 15)


def dark_collarette(eye):
    return eye.painted(eye.far < 0.62, 0.7 * eye.grey)


def glare(eye):
    return cv2.circle(eye.grey.copy(), (eye.x + 45, eye.y + 25), 32, 255, -1)


def dim(eye):
    return eye.grey // 5


def washed_out(eye):
    return cv2.add(eye.grey, 125)


def distant(eye):
    return eye.taken(iris_radius_px=42)


def dilated(eye):
    return eye.taken(pupil=0.7)


def bright_wide_pupil(eye):
    """As an infant's under a flash."""
    wide = eye.taken(pupil=0.6)
    return np.where((eye.far < 0.62) & (wide < 70), np.uint8(175), wide)


def shaken(eye):
    return cv2.blur(eye.grey, (21, 1))


def low_lid(eye):
    return eye.taken(upper_lid=0.1)


def long_lashes(eye):
    ink, uniform = np.zeros_like(eye.grey), np.random.default_rng(eye.identity).uniform
    for root in uniform(-110, 110, 40):
        tip = round(eye.x + 1.2 * root + uniform(-20, 20)), round(eye.y + uniform(10, 80))
        cv2.line(ink, (round(eye.x + root), round(eye.y - 80 + root**2 / 400)), tip, 1, 2)
    return eye.painted(ink, np.minimum(eye.grey, 45))


def soft_focus(eye):
    return eye.taken(blur_px=4)


def no_focus(eye):
    return eye.taken(blur_px=9)


def black_iris(eye):
    return eye.painted(eye.far < 1, 20 + eye.grey / 30)


def patterned_lens(eye):
    """Everyone wears the same print."""
    dots = np.zeros_like(eye.grey)
    for far, angle, grey in np.random.default_rng(0).uniform([60, 0, 0], [98, 7, 2], (1500, 3)):
        at = round(eye.x + far * np.cos(angle)), round(eye.y + far * np.sin(angle))
        cv2.circle(dots, at, 2, 55 if grey < 1 else 150, -1)
    dots[: eye.y - 65] = 0
    return eye.painted(dots > 0, cv2.dilate(dots, np.ones((3, 3))))


def upside_down(eye):
    return np.ascontiguousarray(eye.taken(upper_lid=0.6)[::-1, ::-1])
