"""The pupil: a dark disc, outlined along its edge."""

from dataclasses import dataclass

import cv2
import numpy as np

from workers.arrays import Floats, GrayImage, quantile
from workers.segmentation.contour import Contour, View
from workers.segmentation.discs import remove_bright_spots, remove_glare
from workers.segmentation.edges import RAYS, find_circle, follow_edge, radial_slope

#: The outline is fitted at a scale where the disc has this radius, in pixels.
VIEW_RADIUS = 32
#: How firmly each harmonic of the outline is held to a circle.
STIFFNESS = np.array([0, 0, 0, 0.02, 0.02, 0.1, 0.1, 0.2, 0.2, 0.4, 0.4, 0.6, 0.6])
#: A smaller step, in grey levels, counts only in part.
FAINTEST_STEP = 6.0


@dataclass(frozen=True)
class Pupil:
    outline: Contour
    #: Grey levels: inside, just within the outline, and the step up to the iris.
    level: float
    rim: float
    contrast: float
    #: The share of the outline, from 0 to 1, where brightness steps up and stays up.
    completeness: float
    #: Near 1 if the inside is even, and at least half of the outline is an abrupt edge.
    crispness: float
    #: From 0 to 1, how near the inside is to the image's darkest, for its contrast.
    darkness: float

    def log_brightness(self, grey: Floats) -> Floats:
        """Brightness on a scale that exposure and haze do not change."""
        lifted = np.maximum(grey - self.level, -0.3 * self.contrast) + 0.5 * self.contrast
        log: Floats = np.log(lifted)
        return log

    def encloses(self, other: "Pupil") -> bool:
        """Whether this is a dark iris, with the other as its pupil."""
        within = self.outline.surrounds(other.outline)
        return within and self.rim > other.level + 0.5 * other.contrast


def outline_pupil(image: GrayImage, disc: Contour, black: float) -> Pupil:
    """Take a dark disc for the pupil, and say how well it fits that part."""
    view = View.around(image, disc, 2.2 * disc.radius, disc.radius / VIEW_RADIUS)
    smooth = cv2.GaussianBlur(remove_glare(view.pixels, 21), (5, 5), 0.7)
    opened = remove_bright_spots(smooth, 11)
    rings = view.showing(opened).rays(disc, disc.radius * np.array([0.2, 0.4, 0.6, 1.3, 1.5]), 32)
    inside = quantile(rings[:, :3], 0.3)
    contrast = max(quantile(rings[:, 3:], 0.4) - inside, FAINTEST_STEP)
    glints = cv2.subtract(smooth, opened) > 0.6 * contrast
    clean = np.where(cv2.dilate(glints.view(np.uint8), np.ones((5, 5), np.uint8)), opened, smooth)
    # Whatever is brighter than the iris counts as iris, so a lid's edge outweighs no other.
    levels = np.clip((np.arange(256, dtype=np.float32) - inside) / contrast, 0, 1)
    lit = view.showing(cv2.LUT(clean, levels))

    def edges(centre: Contour, radii: Floats) -> Floats:
        return radial_slope(lit.rays(centre, radii, RAYS), 1.5)

    _, circle = find_circle(edges, disc, sizes=(0.7, 1.4), step=0.02, reach=16, offset_cost=0)
    outline = follow_edge(edges, circle, step=0.015, band=10, stiffness=STIFFNESS)
    return _assess(view.showing(smooth), view.showing(opened), outline, black)


def _assess(smooth: View, opened: View, outline: Contour, black: float) -> Pupil:
    rings = _rings(opened, outline, 0.3, 0.6, 0.85, 1.15, 1.3, 1.5, 1.8)
    inside, rim, outside = np.split(rings, [2, 3])
    level = quantile(inside, 0.5)
    contrast = max(quantile(outside[1:3], 0.6) - level, FAINTEST_STEP)
    steps = (outside.min(axis=0) - rim - np.abs(rim - level)) / (0.6 * contrast)

    rings = (_rings(smooth, outline, 0.2, 0.45, 0.7, 0.88, 1.12, 1.25) - level) / contrast
    abruptness = (rings[4] - rings[3]) / np.maximum(rings[5] - rings[2], 0.5) * (rings[3] < 0.35)
    best_half = np.sort(abruptness.clip(0, 1))[RAYS // 2 :]
    return Pupil(
        outline,
        level,
        quantile(rim, 0.5),
        contrast,
        completeness=float(steps.clip(0, 1).mean()),
        crispness=float(best_half.mean()) - quantile(np.abs(rings[:3]), 0.5),
        darkness=contrast / (contrast + max(level - black, 0)),
    )


def _rings(view: View, outline: Contour, *scales: float) -> Floats:
    """The grey levels along multiples of the outline, a row each."""
    x, y = outline.points(RAYS)
    x, y = outline.x + np.outer(scales, x - outline.x), outline.y + np.outer(scales, y - outline.y)
    return view.sample(x, y).astype(np.float32)
