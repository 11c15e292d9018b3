"""The strip: the iris unwrapped to a rectangle, evenly lit, with whatever covers it masked.

Columns run clockwise from twelve o'clock, and rows from the pupil outward. On the scale of Monro
and Rakshit, where the whole iris has 80 rows, a strip holds the inner 48, then the next 16 at half
resolution. A pixel is MID plus GAIN for each deviation of the texture, or MASKED.
"""

import cv2
import numpy as np

from workers.arrays import Array, Bytes, Floats, GrayImage, Mask, quantile
from workers.kernels.jit import fast_kernel
from workers.segmentation.contour import Contour, View
from workers.segmentation.eyelids import Eyelids
from workers.segmentation.pupil import Pupil

COLUMNS = 512
FINE_ROWS, COARSE_ROWS = 48, 8
SHAPE = (FINE_ROWS + COARSE_ROWS, COLUMNS)
MASKED, MID, GAIN = 0, 128, 32

_SAMPLED_ROWS = FINE_ROWS + 2 * COARSE_ROWS
#: How far from pupil to limbus each sampled row lies. The first clears the pupil's own edge.
_DEPTHS = (0.015 + 0.985 * (np.arange(_SAMPLED_ROWS, dtype=np.float32) + 0.5) / 80)[:, None]
#: Reflections and lashes lie this many deviations, and this much in log brightness, from the iris.
GLINT, LASH = (4.0, 0.2), (3.5, 0.15)
#: An iris whose deviation is below this many grey levels shows only rounding.
FAINTEST_TEXTURE = 0.5


def sampling_grid(pupil: Contour, limbus: Contour) -> tuple[Floats, Floats]:
    """The image's x and y under each sampled row and column: Daugman's rubber sheet."""
    inner, outer = (
        np.roll(np.array(boundary.points(COLUMNS), np.float32), COLUMNS // 4, axis=1)[:, None]
        for boundary in (pupil, limbus)
    )
    x, y = inner + _DEPTHS * (outer - inner)
    return x, y


def visible_samples(strip: Bytes) -> Mask:
    """Which points of the sampling grid the strip shows."""
    rows = np.r_[:FINE_ROWS, np.repeat(np.arange(FINE_ROWS, len(strip)), 2)]
    visible: Mask = strip[rows] != MASKED
    return visible


def unwrap(image: GrayImage, pupil: Pupil, limbus: Contour, eyelids: Eyelids) -> Bytes:
    x, y = sampling_grid(pupil.outline, limbus)
    view = View.around(image, limbus, 1.2 * limbus.radius, max(1, limbus.radius / 110))
    grey = view.showing(view.pixels.astype(np.float32)).sample(x, y)
    height, width = image.shape
    visible = eyelids.between(x, y) & (x >= 1) & (y >= 1) & (x < width - 2) & (y < height - 2)
    # Saturated and painted-over parts are flat.
    visible &= cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((7, 11), np.uint8)) > 0.01
    strip = np.full(SHAPE, MASKED, np.uint8)
    if visible.any():
        texture, spread, visible = _remove_illumination(pupil.log_brightness(grey), visible)
        if 1.5 * pupil.contrast * spread > FAINTEST_TEXTURE:
            _quantize(texture / spread, visible, strip)
    return strip


def _remove_illumination(log: Floats, visible: Mask) -> tuple[Floats, float, Mask]:
    """The texture, its deviation, and what is visible once lashes and reflections are out."""
    log = log - _row_medians(log, visible)
    typical = visible / (1 + (log / (2 * _deviation(log, visible) + 0.02)) ** 2) ** 2
    texture = log - _background(log, typical)
    spread = _deviation(texture, visible)
    glints = texture > max(GLINT[0] * spread, GLINT[1])
    lashes = texture < -max(LASH[0] * spread, LASH[1])
    covered = cv2.dilate((glints | lashes).view(np.uint8), np.ones((3, 3), np.uint8))
    visible = visible & (covered == 0)
    return log - _background(log, visible.astype(np.float32)), spread, visible


def _deviation(values: Floats, visible: Mask) -> float:
    return 1.4826 * quantile(np.abs(values[visible][::7]), 0.5)


def _background(log: Floats, weights: Floats) -> Floats:
    """A wide weighted mean round each pixel, worked out at a quarter of the resolution."""

    def blur(values: Floats) -> Array:
        small = cv2.resize(values, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        wrapped = cv2.copyMakeBorder(small, 0, 0, 12, 12, cv2.BORDER_WRAP)
        return cv2.GaussianBlur(wrapped, (23, 9), 4.0, sigmaY=1.5)[:, 11:-11]

    wide = cv2.resize(blur(log * weights) / (blur(weights) + 1e-3), None, fx=4, fy=4)
    return wide[:, 4:-4]


@fast_kernel
def _row_medians(values: Floats, visible: Mask) -> Floats:
    medians = np.empty((len(values), 1), np.float32)
    for row in range(len(values)):
        some = values[row, ::5]
        seen = some[visible[row, ::5]]
        medians[row] = np.median(seen if len(seen) > 5 else some)
    return medians


@fast_kernel
def _quantize(texture: Floats, visible: Mask, strip: Bytes) -> None:
    for row in range(len(strip)):
        first = row if row < FINE_ROWS else 2 * row - FINE_ROWS
        second = first if row < FINE_ROWS else first + 1
        for column in range(COLUMNS):
            value = MID + 0.5 + GAIN / 2 * (texture[first, column] + texture[second, column])
            if visible[first, column] and visible[second, column]:
                strip[row, column] = int(min(max(value, 1), 255))
