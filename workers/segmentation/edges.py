"""Fitting a boundary to edges: the best circle first, then the true outline near it.

Both work on rays sampled at equal steps of log radius, where changing a circle's size is a shift.
"""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from workers.arrays import Floats, Integers
from workers.kernels.jit import fast_kernel
from workers.segmentation.contour import Contour, directions, harmonics

RAYS = 96
#: The evidence for a boundary on each of the RAYS from a centre (rows) at each radius (columns).
Edges = Callable[[Contour, Floats], Floats]


def radial_slope(rays: Floats, blur: float) -> Floats:
    """How fast each ray brightens, per sample, under a Gaussian of deviation `blur`."""
    return cv2.filter2D(rays, cv2.CV_32F, _slope_taps(blur), borderType=cv2.BORDER_REPLICATE)


@cache
def _slope_taps(blur: float) -> Floats:
    steps = np.arange(-int(3 * blur), int(3 * blur) + 1)
    taps = steps * np.exp(-0.5 * (steps / blur) ** 2)
    return np.array([taps / (taps @ steps)], np.float32)


def find_circle(
    edges: Edges,
    around: Contour,
    sizes: tuple[float, float],
    step: float,
    reach: int,
    offset_cost: float,
    size_cost: Callable[[Floats], Floats] = np.zeros_like,
) -> tuple[float, Contour]:
    """The circle with the most evidence, and its mean evidence less the costs.

    Its radius lies within `sizes`, as multiples of `around`'s, and its centre within
    `reach * step` radii of that one's. The farthest centre costs `offset_cost`.
    """
    centres, shifts = _shifted_circles(step, reach)
    margin = int(np.abs(shifts).max())
    count = max(1, int(np.log(sizes[1] / sizes[0]) / step))
    ratios = sizes[0] * np.exp(step * np.arange(-margin, count + margin))
    scores = _sum_along(edges(around, around.radius * ratios), shifts + margin, count) / RAYS
    scores -= size_cost(ratios[margin:-margin]).astype(np.float32)
    scores -= offset_cost / (step * reach) ** 2 * (centres**2).sum(axis=1, keepdims=True)
    best, size = np.unravel_index(scores.argmax(), scores.shape)
    radius = float(around.radius * ratios[margin + size])
    x, y = (radius * centres[best]).tolist()
    return float(scores[best, size]), Contour(around.x + x, around.y + y, radius)


@cache
def _shifted_circles(step: float, reach: int) -> tuple[Floats, Integers]:
    """Centres on a chequered grid, and where each ray meets the unit circle round each."""
    a, b = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    centres = step * np.column_stack([a, b])[(a * a + b * b <= reach**2) & ((a + b) % 2 == 0)]
    along = centres @ np.array(directions(RAYS))
    distances = along + np.sqrt(1 + along**2 - (centres**2).sum(axis=1, keepdims=True))
    return centres, np.rint(np.log(distances) / step).astype(np.int32)


@fast_kernel
def _sum_along(evidence: Floats, shifts: Integers, count: int) -> Floats:
    sums = np.zeros((len(shifts), count), np.float32)
    for circle in range(len(shifts)):
        total = sums[circle]
        for ray in range(RAYS):
            row = evidence[ray, shifts[circle, ray] :]
            for size in range(count):
                total[size] += row[size]
    return sums


def follow_edge(
    edges: Edges, circle: Contour, step: float, band: int, stiffness: Floats
) -> Contour:
    """Bend a circle, by at most `band` steps, onto the edge where that is clear.

    `stiffness` holds each harmonic (1, cos a, sin a, cos 2a...) to the circle elsewhere.
    """
    steps = np.arange(-2 * band, 2 * band + 1)
    evidence = edges(circle, circle.radius * np.exp(step * steps))[:, band:-band]
    evidence = evidence / (np.abs(evidence).max() + np.float32(1e-9))
    path = _trace_ridge(evidence, 0.1)
    clarity = np.maximum(evidence[np.arange(RAYS), path], 0) ** 2 + 1e-3
    basis = harmonics(RAYS, len(stiffness) // 2)
    waves = np.zeros(len(stiffness))
    for tolerance in (4, 3, 2):
        misses = (path - band - basis @ waves) / tolerance
        weighted = basis.T * (clarity / (1 + misses**2) ** 2)
        normal = weighted @ basis + np.diag(RAYS * stiffness + 1e-6)
        waves = np.linalg.solve(normal, weighted @ (path - band))
    grow, x, y, *bends = (step * circle.radius * np.clip(waves, -band, band)).tolist()
    return Contour(circle.x + x, circle.y + y, circle.radius + grow, tuple(bends))


@fast_kernel
def _trace_ridge(evidence: Floats, step_cost: float) -> Integers:
    """The column in each row of the path through most evidence; the rows form a circle.

    The path moves at most one column a row. Running half a turn over at each end closes it.
    """
    rows, columns = evidence.shape
    totals = np.full((2 * rows, columns + 2), -1e9, np.float32)
    totals[0, 1:-1] = 0
    for turn in range(1, 2 * rows):
        before, row = totals[turn - 1], evidence[(turn + rows // 2) % rows]
        for c in range(columns):
            moved = max(before[c], before[c + 2]) - np.float32(step_cost)
            totals[turn, c + 1] = row[c] + max(before[c + 1], moved)
    path = np.empty(rows, np.int64)
    at = np.argmax(totals[-1])
    for turn in range(2 * rows - 1, rows // 2 - 1, -1):
        path[(turn + rows // 2) % rows] = at - 1
        before = totals[turn - 1]
        side = at - 1 if before[at - 1] > before[at + 1] else at + 1
        if before[side] - step_cost > before[at]:
            at = side
    return path
