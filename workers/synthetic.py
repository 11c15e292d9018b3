"""Synthetic eye images, for the demo and the tests. They say nothing of accuracy on real eyes."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from workers.arrays import Floats, GrayImage

_TEXTURE_SHAPE = (96, 720)


@dataclass(frozen=True)
class Capture:
    """What differs between two pictures of one eye. Lengths are in iris radii."""

    seed: int = 0
    iris_radius_px: float = 95.0
    pupil: float = 0.4
    rotation_deg: float = 0.0
    upper_lid: float = 0.8
    lower_lid: float = 0.95
    blur_px: float = 0.8
    noise: float = 2.5

    @classmethod
    def random(cls, seed: int) -> "Capture":
        uniform = np.random.default_rng(seed).uniform
        return cls(
            seed=seed,
            iris_radius_px=uniform(85, 105),
            pupil=uniform(0.3, 0.5),
            rotation_deg=uniform(-8, 8),
            upper_lid=uniform(0.55, 0.95),
            lower_lid=uniform(0.8, 1.05),
            blur_px=uniform(0.6, 1.3),
            noise=uniform(1.5, 4),
        )


def render_eye(identity: int, capture: Capture) -> GrayImage:
    """A near-infrared look-alike of the eye numbered `identity`."""
    random = np.random.default_rng([identity, capture.seed])
    radius = capture.iris_radius_px
    height, width = round(2.9 * radius), round(3.6 * radius)
    y, x = np.mgrid[:height, :width].astype(np.float32)
    centre = np.array([width, height]) / 2 + random.uniform(-0.12, 0.12, 2) * radius
    x, y = (x - float(centre[0])) / radius, (y - float(centre[1])) / radius
    turn = np.radians(capture.rotation_deg)
    cos, sin = float(np.cos(turn)), float(np.sin(turn))
    u, v = x * cos - y * sin, x * sin + y * cos

    image = _eyeball(identity, u, v, capture.pupil)
    upper, lower = 0.25 * u**2 - capture.upper_lid, capture.lower_lid - 0.2 * u**2
    for spot in random.uniform(-0.5, 0.5, (2, 2)) * capture.pupil:
        image[np.hypot(u - spot[0], v - spot[1]) < 0.045] = 255
    skin = 175 + 5 * _smooth_noise(random, image.shape, 3, 8)
    image = np.where((v < upper) | (v > lower), skin, image)
    image *= 1 - 0.55 * np.exp(-(((v - upper) / 0.04) ** 2))
    for root in random.uniform(-1.4, 1.4, 45):
        start = np.array([root, 0.25 * root**2 - capture.upper_lid - 0.05])
        ends = np.array([start, np.add(start, [0.12 * root, random.uniform(0.05, 0.28)])])
        points = centre + radius * ends @ np.array([[cos, -sin], [sin, cos]])
        cv2.polylines(image, [np.rint(points).astype(np.int32)], False, (45,))
    image *= 1 + random.uniform(-0.08, 0.08) * x
    image = cv2.GaussianBlur(image, (0, 0), capture.blur_px)
    noisy = image + random.normal(0, capture.noise, image.shape)
    return noisy.clip(0, 255).astype(np.uint8)


def _eyeball(identity: int, u: Floats, v: Floats, pupil: float) -> Floats:
    distance = np.hypot(u, v)
    rows, columns = _TEXTURE_SHAPE
    depth = ((distance - pupil) / (1 - pupil)).clip(0, 1) * (rows - 1)
    angle = np.arctan2(v, u) * (columns / (2 * np.pi)) % columns
    at = np.dstack([angle, depth]).astype(np.float32)
    iris = cv2.remap(
        _texture(identity), at[..., 0], at[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_WRAP
    )
    sclera = ((distance - 0.97) / 0.06).clip(0, 1)
    return np.where(distance < pupil, 22, iris * (1 - sclera) + 205 * sclera).astype(np.float32)


@lru_cache(maxsize=16)
def _texture(identity: int) -> Floats:
    """Radial fibres, blotches and dark crypts, on rows from pupil to limbus."""
    random = np.random.default_rng(identity)
    fibres, blotches, crypts = (
        _smooth_noise(random, _TEXTURE_SHAPE, *sizes) for sizes in ((7, 2.5), (3.5, 6), (3, 4))
    )
    level = random.uniform(95, 125) + 7 * fibres + 7 * blotches
    return np.asarray(level - 14 * (crypts > 1.3), np.float32)


def _smooth_noise(
    random: np.random.Generator, shape: tuple[int, ...], down: float, across: float
) -> Floats:
    noise = cv2.GaussianBlur(random.standard_normal(shape, np.float32), (0, 0), across, sigmaY=down)
    unit: Floats = noise / noise.std()
    return unit
