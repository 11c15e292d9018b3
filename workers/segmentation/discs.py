"""Dark discs of any size, which are where a pupil may be."""

import cv2
import numpy as np

from workers.arrays import Array, Floats, GrayImage, quantile
from workers.kernels.jit import fast_kernel
from workers.segmentation.contour import Contour, directions

#: The smallest disc sought, in pixels, in small images and in large ones.
SMALLEST_RADIUS = (7.0, 10.0)
#: Radii tried on each level of an image pyramid; they span the octave between levels.
LEVEL_RADII = 3.5 * 2 ** (np.arange(4) / 4)
PEAKS_PER_LEVEL = 3
MOST_DISCS = 6
#: Lashes make many small dark spots, so each level up the pyramid adds this to a score.
LEVEL_BONUS = 0.03
#: A rise in log brightness that is smaller than this counts only in part.
FAINT_RISE = 0.15
SATURATED = 245
_PAD = 9


def remove_bright_spots(image: Array, size: int) -> Array:
    return cv2.morphologyEx(image, cv2.MORPH_OPEN, np.ones((size, size), np.uint8))


def remove_glare(image: Array, size: int) -> Array:
    """Fill saturated patches narrower than `size`, and their halo, from their darkest side."""
    glare = cv2.dilate((image >= SATURATED).view(np.uint8), np.ones((size // 3,) * 2, np.uint8))
    return np.where(glare, remove_bright_spots(image, size), image)


def find_dark_discs(image: GrayImage) -> tuple[float, list[Contour]]:
    """The image's black level, and the discs darkest against their surroundings, best first."""
    step = float(np.clip(min(image.shape) / 50, *SMALLEST_RADIUS) / LEVEL_RADII[0])
    level = remove_glare(_shrink(remove_bright_spots(image, 3), step), 15)
    black = float(cv2.blur(level, (3, 3)).min())
    spread = quantile(level[::2, ::2], 0.75) - black
    logs = np.log(np.maximum(np.arange(256) - black, 0) + 0.08 * spread + 2).astype(np.float32)
    found = []
    while min(level.shape) > 3 * LEVEL_RADII[0]:
        # Reflections go at every level, before averaging can smear them over the pupil.
        level = remove_bright_spots(level, 3)
        padded = cv2.copyMakeBorder(level, _PAD, _PAD, _PAD, _PAD, cv2.BORDER_REPLICATE)
        scores, radii = _score_discs(cv2.LUT(padded, logs), LEVEL_RADII, *directions(16))
        for _ in range(PEAKS_PER_LEVEL):
            y, x = divmod(int(scores.argmax()), scores.shape[1])
            if scores[y, x] > 0.1:
                disc = Contour((x + 0.5) * step - 0.5, (y + 0.5) * step - 0.5, step * radii[y, x])
                found.append((scores[y, x] + LEVEL_BONUS * np.log2(step), disc))
            scores[max(y - 3, 0) : y + 4, max(x - 3, 0) : x + 4] = 0
        level, step = _shrink(level, 2), 2 * step
    found.sort(key=lambda scored: -scored[0])
    return black, [disc for _, disc in found[:MOST_DISCS]]


def _shrink(image: Array, factor: float) -> Array:
    return cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


@fast_kernel
def _score_discs(log: Floats, radii: Floats, dx: Floats, dy: Floats) -> tuple[Floats, Floats]:
    """At each pixel of a padded image, the best score of a disc there, and its radius.

    The score is mostly how evenly brightness rises in all directions, and partly how steeply.
    """
    stride = log.shape[1]
    height, width = log.shape[0] - 2 * _PAD, stride - 2 * _PAD
    flat, share = log.ravel(), np.float32(1 / len(dx))
    scores, sizes = np.zeros((height, width), np.float32), np.zeros((height, width))
    inside, scale, total = np.empty((3, width), np.float32)
    rises = np.empty((len(dx), width), np.float32)
    for y in range(height):
        start = (y + _PAD) * stride + _PAD
        for radius in radii:
            inside[:] = scale[:] = total[:] = 0
            for k in range(len(dx)):
                reach = radius * (0.25 if k % 4 == 0 else 0.6)
                ring = flat[start + round(reach * dy[k]) * stride + round(reach * dx[k]) :]
                for x in range(width):
                    inside[x] += ring[x] * share
            for k in range(len(dx)):
                near, far = radius - 1.0, radius + 1.1
                inner = flat[start + round(near * dy[k]) * stride + round(near * dx[k]) :]
                outer = flat[start + round(far * dy[k]) * stride + round(far * dx[k]) :]
                for x in range(width):
                    rises[k, x] = outer[x] - max(inner[x], inside[x])
                    scale[x] += rises[k, x] * share
            for x in range(width):
                scale[x] = min(max(scale[x], np.float32(FAINT_RISE)), np.float32(1))
            for k in range(len(dx)):
                for x in range(width):
                    total[x] += min(rises[k, x], scale[x]) * share
            for x in range(width):
                score = total[x] * (np.float32(0.7) / scale[x] + np.float32(0.3))
                if score > scores[y, x]:
                    scores[y, x], sizes[y, x] = score, radius
    return scores, sizes
