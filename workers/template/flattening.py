"""From a rubber sheet to a strip: the lighting is taken out, and what covers the iris is masked."""

import cv2
import numpy as np

from workers.arrays import Array, Bytes, Floats, Mask, quantile
from workers.kernels.jit import fast_kernel
from workers.strip import COLUMNS, FINE_ROWS, GAIN, MASKED, MID, SHAPE
from workers.template.rubber_sheet import Sheet

#: A glint or a lash that the segmenter missed lies this many deviations, and this much in log
#: brightness, from the iris. Tighter bounds mask its crypts too.
OUTLIER_DEVIATIONS, OUTLIER_LOG = 10.0, 0.3
#: The least step, in grey levels, that is assumed between the pupil and the iris.
FAINTEST_STEP = 6.0
#: The lighting is a Gaussian mean with these deviations, in rows and columns of the rubber sheet.
#: A narrower one takes with it the broad patches that a faint iris still shows. Chosen, like the
#: outliers' bounds, on the development half of the real sets.
LIGHTING_ROWS, LIGHTING_COLUMNS = 12, 32


def make_strip(sheet: Sheet) -> Bytes:
    strip, visible = np.full(SHAPE, MASKED, np.uint8), sheet.clear
    if visible.any():
        # The pupil shows how much is haze, unless it is grey itself.
        black = min(sheet.pupil_level, sheet.iris_level / 2)
        step = max(sheet.iris_level - black, FAINTEST_STEP)
        log = np.log(np.maximum(sheet.grey - black, -0.3 * step) + 0.5 * step)
        texture, spread, visible = _remove_illumination(log, visible)
        if spread > 0:
            _quantize(texture / spread, visible, strip)
    return strip


def _remove_illumination(log: Floats, visible: Mask) -> tuple[Floats, float, Mask]:
    """The texture, its deviation, and what is visible once lashes and reflections are out."""
    log = log - _row_medians(log, visible)
    typical = visible / (1 + (log / (2 * _deviation(log, visible) + 0.02)) ** 2) ** 2
    texture = log - _background(log, typical)
    spread = _deviation(texture, visible)
    outliers = np.abs(texture) > max(OUTLIER_DEVIATIONS * spread, OUTLIER_LOG)
    covered = cv2.dilate(outliers.view(np.uint8), np.ones((3, 3), np.uint8))
    visible = visible & (covered == 0)
    return log - _background(log, visible.astype(np.float32)), spread, visible


def _deviation(values: Floats, visible: Mask) -> float:
    return 1.4826 * quantile(np.abs(values[visible][::7]), 0.5)


def _background(log: Floats, weights: Floats) -> Floats:
    """A wide weighted mean round each pixel, worked out at a quarter of the resolution."""
    margin = 3 * LIGHTING_COLUMNS // 4

    def blur(values: Floats) -> Array:
        small = cv2.resize(values, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        wrapped = cv2.copyMakeBorder(small, 0, 0, margin + 1, margin + 1, cv2.BORDER_WRAP)
        size, across, down = (2 * margin + 1, 0), LIGHTING_COLUMNS / 4, LIGHTING_ROWS / 4
        return cv2.GaussianBlur(wrapped, size, across, sigmaY=down)[:, margin:-margin]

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
