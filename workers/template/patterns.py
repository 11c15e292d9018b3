"""Taking out what a camera lays over every picture: moiré, and stripes along the columns.

Two strangers' strips that share such a pattern would match. In the picture's spectrum it is a few
sharp peaks or a bright axis, where an eye spreads smoothly over all frequencies.
"""

import cv2
import numpy as np

from workers.arrays import Floats, quantile
from workers.template.ripples import ripple_in

#: What is smoother than a Gaussian of this deviation, in pixels, is lighting.
LIGHTING = 8
#: Lashes, glints and edges are clipped at this many times the typical size of the detail.
CLIPPED = 3
#: A picture has a pattern if a peak stands this far above its neighbourhood. Each peak of the
#: second height is then taken out, with what stands the third height round it.
SURE_PEAK, PEAK, SKIRT = 5.5, 4.5, 2
#: The columns have stripes if their axis, on average, stands this far above its neighbourhood.
BRIGHT_AXIS = 2.2
#: Clipping hides part of a strong pattern, so it is sought again in what is left.
MOST_ROUNDS = 4
#: The sides of a frequency's neighbourhood and of a peak's skirt. The lowest are the eye's shape.
_NEIGHBOURS, _SKIRT, _LOWEST = 15, 9, 5


def without_patterns(pixels: Floats) -> Floats:
    """The very same array, if it has none."""
    # A pattern that is too fine to show at half the size is too fine to reach the oracle.
    half = _detail(_shrunk(pixels, 2), LIGHTING / 2)
    for _ in range(MOST_ROUNDS if _pattern(half) is not None else 0):
        if (pattern := _pattern(_detail(pixels, LIGHTING))) is None:
            break
        pixels = pixels - pattern
        half = _detail(_shrunk(pixels, 2), LIGHTING / 2)
    for done in range(MOST_ROUNDS):
        if (ripple := ripple_in(half, is_known=done > 0)) is None:
            break
        whole = cv2.resize(ripple, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
        pixels = pixels - np.pad(whole, [(0, side % 2) for side in pixels.shape])
        half = _detail(_shrunk(pixels, 2), LIGHTING / 2)
    return pixels


def _detail(pixels: Floats, lighting: float) -> Floats:
    smooth = cv2.GaussianBlur(_shrunk(pixels, 4), (0, 0), lighting / 4)
    detail = pixels - cv2.resize(smooth, pixels.shape[::-1])
    limit = CLIPPED * quantile(np.abs(detail[::5, ::5]), 0.5)
    return detail.clip(-limit, limit)


def _shrunk(pixels: Floats, times: int) -> Floats:
    rows, columns = (max(side // times, 1) for side in pixels.shape)
    whole = pixels[: rows * times, : columns * times]
    return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)


def _pattern(detail: Floats) -> Floats | None:
    height, width = detail.shape
    rows, columns = (cv2.getOptimalDFTSize(side) - side for side in detail.shape)
    padded = cv2.copyMakeBorder(detail, 0, rows, 0, columns, cv2.BORDER_CONSTANT)
    spectrum = cv2.dft(padded, flags=cv2.DFT_COMPLEX_OUTPUT)
    sizes = cv2.magnitude(*cv2.split(spectrum))
    usual: Floats = cv2.blur(sizes, (_NEIGHBOURS, _NEIGHBOURS)) + 1e-3
    heights = sizes / usual
    low = np.arange(-_LOWEST, _LOWEST + 1)
    heights[np.ix_(low % len(heights), low % heights.shape[1])] = 0
    if heights[0].mean() > BRIGHT_AXIS:
        return np.tile(np.partition(detail, height // 2, axis=0)[height // 2], (height, 1))
    # Stripes along the rows are taken out of every picture, with its noise.
    heights[:, 0] = np.minimum(
        heights[:, 0], sizes[:, 0] / cv2.blur(sizes[:, :1], (1, 31))[:, 0].clip(1e-3)
    )
    if heights.max() < SURE_PEAK:
        return None
    # A peak has a skirt, and raises its own neighbourhood.
    usual = cv2.blur(np.minimum(sizes, 2 * usual), (_NEIGHBOURS, _NEIGHBOURS))
    near = cv2.dilate((heights > PEAK).view(np.uint8), np.ones((_SKIRT, _SKIRT), np.uint8))
    taken = (near > 0) & (sizes > SKIRT * usual) & (heights > 0)
    pattern: Floats = cv2.idft(
        spectrum * taken[..., None], flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE
    )
    return pattern[:height, :width]
