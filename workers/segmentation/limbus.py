"""The limbus: the outer edge of the iris, where it brightens into the sclera."""

from dataclasses import dataclass

import cv2
import numpy as np

from workers.arrays import Floats, GrayImage
from workers.segmentation.contour import Contour, View
from workers.segmentation.edges import RAYS, find_circle, follow_edge, radial_slope
from workers.segmentation.pupil import Pupil

STEP = 0.0125
#: The limbus lies between these multiples of the pupil's radius, most often near the middle one.
NEAREST, USUAL, FARTHEST = 1.25, 2.5, 6.5
#: A rise in log brightness, per step, beyond which an edge counts little more.
CLEAR_SLOPE = 0.05
STIFFNESS = np.array([0.001, 0.005, 0.005, 0.05, 0.05])


@dataclass(frozen=True)
class Limbus:
    outline: Contour
    #: The mean evidence for an edge along the outline, at most 1.
    merit: float


def find_limbus(image: GrayImage, found: Pupil, axis: float) -> Limbus:
    pupil, logs = found.outline, found.log_brightness(np.arange(256, dtype=np.float32))
    farthest = min(FARTHEST, 0.7 * max(image.shape) / pupil.radius)
    view = View.around(image, pupil, 1.2 * farthest * pupil.radius, max(1, pupil.radius / 20))
    view = view.showing(cv2.LUT(cv2.medianBlur(view.pixels, 5), logs))
    # The lids hide the limbus away from the eye's axis.
    sides = 0.1 + np.cos(np.arange(RAYS) * (2 * np.pi / RAYS) - axis) ** 2
    weights = (sides / sides.mean()).astype(np.float32)[:, None]
    past_pupil = 1.1 * pupil.radii(RAYS).max() + 2

    def edges(centre: Contour, radii: Floats) -> Floats:
        rays = view.rays(centre, np.maximum(radii, past_pupil), 2 * RAYS)
        rays = (rays[::2] + rays[1::2]) / 2
        # Texture rises and falls within a few steps; the limbus stays up.
        slope = radial_slope(rays, 2.0) + radial_slope(rays, 6.0)
        evidence: Floats = np.tanh(slope / CLEAR_SLOPE) * weights
        return evidence

    merit, circle = find_circle(
        edges,
        pupil,
        sizes=(NEAREST, farthest),
        step=STEP,
        reach=14,
        offset_cost=0.08,
        size_cost=lambda ratio: 0.08 * np.log(ratio / USUAL) ** 2,
    )
    return Limbus(follow_edge(edges, circle, STEP, band=8, stiffness=STIFFNESS), merit)
