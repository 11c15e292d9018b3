"""Which way is up, told by a second, tiny network from the lids, lashes and corners of an eye.

It sees rays from the iris's centre, and treats all bearings alike. So it cannot lean towards the
usual answer, and is unsure wherever the picture does not show. `python -m training.compass` makes
it, from rendered eyes alone.
"""

import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from workers.arrays import Floats, GrayImage
from workers.pose import LEFT_AS_IT_IS, UNUSUAL, Footing
from workers.segmentation.contour import Contour, Crop, even_angles
from workers.segmentation.network import run_network

WEIGHTS = Path(__file__).with_name("compass.onnx")
#: The rays, where each is sampled in iris radii, and about how many pixels a radius then has.
RAYS, DEPTHS, RADIUS = 128, np.geomspace(0.45, 2.3, 24), 26
#: The network gives the log odds that the brow lies at each of these bearings.
BEARINGS = even_angles(RAYS // 4)
#: Its chance of being right is that of all bearings within this many degrees of its answer.
TOLERANCE = 25
#: The chances from which it is believed: on which way is up, on where the lids are, and on either
#: if the tilt is unusual. All here were chosen on the development half of the real sets.
SURE, SURE_OF_LEVEL, SURE_OF_THE_UNUSUAL = 0.95, 0.9, 0.995
#: In degrees, how vague it may be about a picture that is left as it is, and one that is turned.
MOST_SPREAD, MOST_SPREAD_TO_TURN = 13, 11


class Tilt(NamedTuple):
    #: How far the eye is turned counter-clockwise from upright, as displayed, or 0 if unknown.
    degrees: float
    #: The likeliest such angle, however unsure that is.
    guess: float
    #: The chance that the guess is right, from 0 to 1.
    sureness: float
    footing: Footing


def measure_tilt(image: GrayImage, limbus: Contour) -> Tilt:
    rays = rays_round(image, limbus)
    # The picture's mirror image brings other errors, which the mean of the two lessens.
    plain, mirrored = (run_network(WEIGHTS, one).ravel() for one in (rays, _mirrored(rays)))
    odds = np.exp((logs := (plain + _mirrored(mirrored)) / 2) - logs.max())
    up, axis = _peak(odds), _peak(odds + np.roll(odds, len(odds) // 2))
    slant = (axis.degrees + 90) % 180 - 90
    most_spread = MOST_SPREAD if abs(slant) <= LEFT_AS_IT_IS else MOST_SPREAD_TO_TURN
    is_level = 2 * axis.chance > (SURE_OF_LEVEL if abs(slant) < UNUSUAL else SURE_OF_THE_UNUSUAL)
    if not is_level or axis.spread > most_spread:
        return Tilt(0.0, up.degrees, up.chance, "unknown")
    is_sure = up.chance > (SURE if abs(up.degrees) < UNUSUAL else SURE_OF_THE_UNUSUAL)
    if not is_sure or _is_painted_over(rays):
        return Tilt(slant, up.degrees, up.chance, "level")
    # A few upright pictures look just like it, so one that is turned over is still tried both ways.
    return Tilt(up.degrees, up.degrees, up.chance, "upright" if abs(up.degrees) < 135 else "level")


def _is_painted_over(rays: Floats) -> bool:
    """As an ISO record of kind 7 is. The bare shape of the lids does not tell the upper one."""
    outer = rays[DEPTHS > 1.2]
    shown = outer[:, 1:] != 0
    return bool(np.count_nonzero(shown & (np.diff(outer) == 0)) > 0.7 * np.count_nonzero(shown))


class _Peak(NamedTuple):
    #: The likeliest tilt, its chance, and the deviation of the bearings within 45 degrees of it.
    degrees: float
    chance: float
    spread: float


def _peak(odds: Floats) -> _Peak:
    best = BEARINGS[odds.argmax()]
    offsets = np.degrees(np.angle(np.exp(1j * (BEARINGS - best))))
    near, wider = np.abs(offsets) <= TOLERANCE, np.abs(offsets) <= 45
    mean = float(odds[near] @ offsets[near] / odds[near].sum())
    spread = math.sqrt(odds[wider] @ (offsets[wider] - mean) ** 2 / odds[wider].sum())
    degrees = (90 - math.degrees(best) - mean) % 360 - 180
    return _Peak(degrees, float(odds[near].sum() / odds.sum()), spread)


def rays_round(image: GrayImage, limbus: Contour) -> Floats:
    """A row for each depth and a column for each bearing, in even contrast. 0 is off the image."""
    # OpenCV shrinks by a whole number far more quickly.
    step = max(round(limbus.radius / RADIUS), 1)
    crop = Crop.around(image, limbus, DEPTHS[-1] * limbus.radius, step)
    x, y = Contour(limbus.x, limbus.y, 0).points(even_angles(RAYS), limbus.radius * DEPTHS[:, None])
    shown = (x >= 0) & (y >= 0) & (x < image.shape[1]) & (y < image.shape[0])
    log = np.log(crop.sample(x, y) / np.float32(255) + 0.06)
    mean, deviation = cv2.meanStdDev(log, mask=shown.view(np.uint8))
    return np.where(shown, (log - mean.item()) / (deviation.item() + 0.1), np.float32(0))


def _mirrored(values: Floats) -> Floats:
    """The last axis has bearings, of which the first stays in its place."""
    return np.roll(values[..., ::-1], 1, axis=-1)
