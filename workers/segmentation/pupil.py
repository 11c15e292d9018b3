"""The pupil: a dark disc, outlined along its edge."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from workers.arrays import Floats, GrayImage, quantile
from workers.segmentation.contour import Contour, View
from workers.segmentation.discs import find_dark_discs, remove_bright_spots
from workers.segmentation.edges import RAYS, find_circle, follow_edge, radial_slope

#: The outline is fitted at a scale where the disc has this radius, in pixels.
VIEW_RADIUS = 32
#: How firmly each harmonic of the outline is held to a circle.
STIFFNESS = np.array([0, 0, 0, 0.02, 0.02, 0.1, 0.1, 0.2, 0.2, 0.4, 0.4, 0.6, 0.6])


@dataclass(frozen=True)
class Pupil:
    outline: Contour
    #: The mean rise in log brightness across the outline, at most 1.
    merit: float


def find_pupils(image: GrayImage) -> Iterator[Pupil]:
    """Outline the dark discs of an image, the likeliest first, as they are asked for."""
    black, discs = find_dark_discs(image)
    return (_outline(image, disc, black) for disc in discs)


def _outline(image: GrayImage, disc: Contour, black: float) -> Pupil:
    view = View.around(image, disc, 2.2 * disc.radius, disc.radius / VIEW_RADIUS)
    smooth = cv2.GaussianBlur(view.pixels, (5, 5), 0.7)
    opened = remove_bright_spots(smooth, 11)
    rings = view.showing(opened).rays(disc, disc.radius * np.array([0.2, 0.4, 0.6, 1.3, 1.5]), 32)
    inside = quantile(rings[:, :3], 0.3)
    contrast = max(quantile(rings[:, 3:], 0.4) - inside, 4.0)
    glints = cv2.compare(cv2.subtract(smooth, opened), np.array(0.6 * contrast), cv2.CMP_GT)
    clean = np.where(cv2.dilate(glints, np.ones((5, 5), np.uint8)), opened, smooth)
    # Whatever is brighter than the iris counts as iris, so a lid's edge outweighs no other.
    levels = np.clip((np.arange(256, dtype=np.float32) - inside) / contrast, 0, 1)
    lit = view.showing(cv2.LUT(clean, levels))

    def edges(centre: Contour, radii: Floats) -> Floats:
        return radial_slope(lit.rays(centre, radii, RAYS), 1.5)

    _, circle = find_circle(edges, disc, sizes=(0.7, 1.4), step=0.02, reach=16, offset_cost=0)
    outline = follow_edge(edges, circle, step=0.015, band=10, stiffness=STIFFNESS)
    floor = 0.15 * (contrast + inside - black) + 2
    return Pupil(outline, _merit(view.showing(clean), outline, black, floor))


def _merit(view: View, outline: Contour, black: float, floor: float) -> float:
    x, y = outline.points(RAYS)
    scales = np.array([0.3, 0.6, 0.9, 1.1, 1.25, 1.5, 1.8])[:, None]
    rings = view.sample(outline.x + scales * (x - outline.x), outline.y + scales * (y - outline.y))
    log = np.log(np.maximum(rings - black, 0) + floor)
    rise = log[3:].min(axis=0) - np.maximum(log[2], quantile(log[:2], 0.5))
    return float(np.clip(rise, -0.3, 1.0).mean())
