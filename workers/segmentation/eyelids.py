"""The eyelids: the axis between the eye's corners, and a parabola on each side of it."""

from dataclasses import dataclass

import cv2
import numpy as np

from workers.arrays import Floats, GrayImage, Mask, quantile
from workers.kernels.jit import fast_kernel
from workers.segmentation.contour import Contour, View

#: The search runs on a square patch, turned upright, with this many pixels to an iris radius.
RADIUS = 32
HALF = 44
SLOPES = np.linspace(-0.45, 0.45, 11)
CURVATURES = np.array([0.05, 0.15, 0.25, 0.35, 0.47])
#: A lid's margin and its shadow reach this far past the edge found, in iris radii.
MARGIN = 0.08
#: The axis stays level unless the edges round the eye agree on another more than this.
UPRIGHT_PRIOR = 0.04
_ACROSS, _ALONG = np.mgrid[-HALF : HALF + 1, -HALF : HALF + 1].astype(np.float32) / RADIUS
_INSIDE_LIMBUS = 1 - np.hypot(_ALONG, _ACROSS)

Parabola = tuple[float, float, float]


@dataclass(frozen=True)
class Eyelids:
    """Two parabolas `height + slope u - curvature u^2`, in iris radii from the iris's centre.

    u runs along the axis, and each lid's height counts away from it on that lid's own side.
    """

    limbus: Contour
    axis: float
    upper: Parabola
    lower: Parabola

    def between(self, x: Floats, y: Floats) -> Mask:
        dx, dy = (x - self.limbus.x) / self.limbus.radius, (y - self.limbus.y) / self.limbus.radius
        cos, sin = np.float32(np.cos(self.axis)), np.float32(np.sin(self.axis))
        u, v = dx * cos + dy * sin, dy * cos - dx * sin
        upper, lower = (h - MARGIN + (s - c * u) * u for h, s, c in (self.upper, self.lower))
        return (-v < upper) & (v < lower)


def find_axis(image: GrayImage, pupil: Contour) -> float:
    """The direction, in radians, that the lids and skin folds round a pupil mostly follow."""
    view = View.around(image, pupil, 6 * pupil.radius, pupil.radius / 6)
    smooth = cv2.GaussianBlur(view.pixels.astype(np.float32), (7, 7), 1.0)
    dx, dy = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    # Squaring a gradient doubles its angle, so the two sides of a fold add up.
    doubled = np.square(dy - 1j * dx)
    sizes = np.abs(doubled)
    agreement = (doubled / (sizes + 2 * quantile(sizes, 0.5) + 1e-6)).mean()
    return float(np.angle(agreement + UPRIGHT_PRIOR) / 2)


def find_eyelids(image: GrayImage, pupil: Contour, limbus: Contour, axis: float) -> Eyelids:
    """Put each lid along an edge that has little iris beyond it."""
    cos, sin = float(np.cos(axis)), float(np.sin(axis))
    x = limbus.x + limbus.radius * (_ALONG * cos - _ACROSS * sin)
    y = limbus.y + limbus.radius * (_ALONG * sin + _ACROSS * cos)
    view = View.around(image, limbus, 1.7 * limbus.radius, limbus.radius / RADIUS)
    patch = view.sample(x, y).astype(np.float32)
    past_pupil = (np.hypot(x - pupil.x, y - pupil.y) - pupil.radius) / limbus.radius
    ring = (past_pupil > 0.05) & (_INSIDE_LIMBUS > 0.05)
    depth = past_pupil / np.maximum(past_pupil + _INSIDE_LIMBUS, 1e-3)
    expected, spread = _iris_brightness(patch, depth, ring)
    oddness = ((patch - expected) / (2.5 * spread)) ** 2
    foreign = np.where(ring, oddness / (1 + oddness) - 0.3, 0)
    slope = np.gradient(cv2.GaussianBlur(patch, (9, 5), 1.5, sigmaY=0.8), axis=0)
    off_boundaries = (past_pupil > 0.08) & (np.abs(_INSIDE_LIMBUS) > 0.06)
    edges = np.where(off_boundaries, np.tanh(slope / spread), 0)
    upper, lower = _fit_lid(foreign[::-1], edges[::-1]), _fit_lid(foreign, edges)
    return Eyelids(limbus, axis, upper, lower)


def _iris_brightness(patch: Floats, depth: Floats, ring: Mask) -> tuple[Floats, float]:
    """A smooth model of the iris, fitted where lids seldom reach, and the spread round it."""
    trusted = ring & ((np.abs(_ACROSS) < 0.3) | (depth < 0.3))
    trusted[HALF, HALF] |= not trusted.any()
    terms = np.stack([np.ones_like(depth), _ALONG, depth, depth**2], axis=-1)
    known, values = terms[trusted], patch[trusted]
    level = quantile(values, 0.5)
    residuals = values - level
    for _ in range(3):
        spread = 1.5 * quantile(np.abs(residuals), 0.5) + 0.03 * level + 0.5
        weighted = known.T / (1 + (residuals / (2 * spread)) ** 2) ** 2
        model = np.linalg.solve(weighted @ known + 1e-3 * np.eye(4), weighted @ values)
        residuals = values - known @ model
    return (terms.reshape(-1, 4) @ model.astype(np.float32)).reshape(patch.shape), spread


def _fit_lid(foreign: Floats, edges: Floats) -> Parabola:
    """The lid in the lower half of the maps."""
    beyond = np.cumsum(foreign[::-1], axis=0)[::-1]
    gains = np.ascontiguousarray((0.2 * beyond + 0.3 * np.abs(edges)).T, np.float32)
    return _best_parabola(gains, np.ascontiguousarray(edges.T, np.float32), SLOPES, CURVATURES)


@fast_kernel
def _best_parabola(gains: Floats, edges: Floats, slopes: Floats, curvatures: Floats) -> Parabola:
    """Maximize the sum of gains plus the size of the sum of edges, in which lashes cancel."""
    best, found = -1e9, (2.0, 0.0, 0.0)
    sums = np.empty((2, HALF), np.float32)
    for slope in slopes:
        for curvature in curvatures:
            sums[:] = 0
            for column in range(HALF - RADIUS, HALF + RADIUS + 1):
                u = (column - HALF) / RADIUS
                start = HALF + round(RADIUS * (slope - curvature * u) * u)
                gain, edge = gains[column, start:], edges[column, start:]
                for height in range(min(HALF, len(gain))):
                    sums[0, height] += gain[height]
                    sums[1, height] += edge[height]
            for height in range(2, HALF):
                score = sums[0, height] + abs(sums[1, height])
                if score > best:
                    best, found = score, (height / RADIUS, slope, curvature)
    return found
