"""Quality measures, under the names that ISO/IEC 29794-6 gives them."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from workers.arrays import Floats, Mask
from workers.extraction import Extraction
from workers.oracles.classifiers import entropy
from workers.segmentation.contour import Contour, View
from workers.strip import sampling_grid, visible_samples

#: The margins round the iris that count as adequate, in iris radii.
SIDE_MARGIN, VERTICAL_MARGIN = 0.6, 0.2
#: The share of the iris's texture in its finest detail at which sharpness is 50.
HALF_SHARP = 0.1


@dataclass(frozen=True)
class Quality:
    """From 0 to 100, higher being better, except where a unit is given."""

    usable_iris_area: float
    iris_sclera_contrast: float
    iris_pupil_contrast: float
    pupil_boundary_circularity: float
    #: Bits.
    grey_scale_utilisation: float
    #: Pixels.
    iris_radius: float
    #: The pupil's radius as a percentage of the iris's.
    pupil_dilation: float
    iris_pupil_concentricity: float
    margin_adequacy: float
    sharpness: float


def measure_quality(eye: Extraction) -> Quality:
    pupil, limbus = eye.pupil, eye.limbus
    x, y = sampling_grid(pupil, limbus)
    visible = visible_samples(eye.template.strip)
    view = View.around(eye.image, limbus, 1.3 * limbus.radius, limbus.radius / 100)
    view = view.showing(view.pixels.astype(np.float32))
    iris = float(np.median(view.sample(x, y)[visible]))
    dark = float(np.median(view.rays(pupil, pupil.radius * np.linspace(0.1, 0.8, 8), 64)))
    # The sclera is the brighter part of a ring that also crosses the lids.
    sclera = float(np.quantile(view.rays(limbus, limbus.radius * np.array([1.1, 1.2]), 64), 0.75))
    weber = abs(iris - dark) / (1 + dark)
    offset = math.hypot(pupil.x - limbus.x, pupil.y - limbus.y) / limbus.radius
    return Quality(
        usable_iris_area=100 * float(np.average(visible, weights=_areas(x, y, limbus))),
        iris_sclera_contrast=min(100, 100 * abs(sclera - iris) / max(sclera + iris - 2 * dark, 1)),
        iris_pupil_contrast=100 * weber / (0.75 + weber),
        pupil_boundary_circularity=max(0, 100 - 500 * float(pupil.radii(64).std()) / pupil.radius),
        grey_scale_utilisation=float(entropy(np.bincount(eye.image.ravel()) / eye.image.size)),
        iris_radius=limbus.radius,
        pupil_dilation=100 * pupil.radius / limbus.radius,
        iris_pupil_concentricity=100 * max(0, 1 - offset),
        margin_adequacy=_margin_adequacy(limbus, *eye.image.shape),
        sharpness=_sharpness(view, x, y, visible),
    )


def _areas(x: Floats, y: Floats, limbus: Contour) -> Floats:
    return np.hypot(x - limbus.x, y - limbus.y)


def _margin_adequacy(limbus: Contour, height: int, width: int) -> float:
    sides = min(limbus.x, width - limbus.x) / limbus.radius - 1
    ends = min(limbus.y, height - limbus.y) / limbus.radius - 1
    return 100 * max(0, min(sides / SIDE_MARGIN, ends / VERTICAL_MARGIN, 1))


def _sharpness(view: View, x: Floats, y: Floats, visible: Mask) -> float:
    """Fine detail against coarse, on the iris scaled to a radius of 100 pixels."""
    fine, middle, coarse = (cv2.GaussianBlur(view.pixels, (0, 0), s) for s in (1, 2, 6))
    detail, texture = (
        float(np.median(view.showing(band).sample(x, y)[visible] ** 2))
        for band in (fine - middle, fine - coarse)
    )
    return 100 * detail**2 / (detail**2 + (HALF_SHARP * texture) ** 2 + 1e-12)
