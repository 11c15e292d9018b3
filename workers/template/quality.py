"""Figures that say how good a capture is."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from workers.arrays import Bytes, GrayImage, Mask, quantile
from workers.oracles import calibration
from workers.oracles.classifiers import entropy
from workers.oracles.features import features
from workers.oracles.smooth_field import estimate_fields
from workers.segmentation.contour import Contour, even_angles
from workers.segmentation.iris import Iris
from workers.segmentation.regions import Region
from workers.strip import visible_samples
from workers.template.rubber_sheet import Sheet, foreshortening

#: The margins round the iris that count as adequate, in iris radii.
SIDE_MARGIN, VERTICAL_MARGIN = 0.6, 0.2
#: The width of the pupil's edge, in iris radii, at which sharpness is 50.
HALF_SHARP = 0.06
#: A good mate collects about this share of the evidence that a strip has against itself.
#: `python -m benchmarks.quality` measures it.
MATE_SHARE = 0.36
#: Which way is up is told only if the lids hide this share of the limbus, and the map is this sure.
LEAST_LIDS, LEAST_SURENESS = 0.15, 60
_ROUND = even_angles(64)


@dataclass(frozen=True)
class Quality:
    """From 0 to 100, higher being better, except where a unit is given.

    The first ten have the names that ISO/IEC 29794-6 gives them.
    """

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
    #: Percentages of the iris.
    under_lids: float
    under_lashes: float
    under_glare: float
    under_print: float
    #: Grey levels: the iris's median, and the size of its texture.
    iris_brightness: float
    texture_contrast: float
    #: Degrees: between the gaze and the camera, and between the brow and the picture's top.
    gaze_angle: float
    tilt: float
    #: How sure the segmenter is of the tilt. Below `LEAST_SURENESS`, the tilt is given as 0.
    tilt_sureness: float
    #: The width of the band round the boundaries where the segmenter is unsure, as a percentage of
    #: the iris's radius. It is discounted for an eye that looks away, whose limbus is vaguer.
    boundary_doubt: float
    #: A score: see `reach`.
    reach: float

    @property
    def surely_upright(self) -> bool:
        return self.tilt_sureness > LEAST_SURENESS and self.tilt < 60


def reach(strip: Bytes) -> float:
    """The score that a good capture of the same eye can be expected to reach against this strip.

    It falls with the area that shows and with blur. It cannot tell noise from texture.
    """
    planes = features([strip])
    evidence = MATE_SHARE * calibration.net_evidence(estimate_fields(planes[0], planes))
    return float(calibration.DEFAULT.score(evidence)[0])


def measure_quality(image: GrayImage, iris: Iris, sheet: Sheet, strip: Bytes) -> Quality:
    pupil, limbus = iris.pupil, iris.limbus
    level, dark = sheet.iris_level, sheet.pupil_level
    # The sclera is the brighter part of a ring that also crosses the lids.
    sclera = quantile(sheet.crop.rays(limbus, limbus.radius * np.array([1.1, 1.2]), 64), 0.75)
    weber = abs(level - dark) / (1 + dark)
    offset = math.hypot(pupil.x - limbus.x, pupil.y - limbus.y) / limbus.radius
    areas = np.hypot(sheet.x - limbus.x, sheet.y - limbus.y)[::2, ::4]
    spoiled, bright = (sheet.covered | sheet.flat) & ~sheet.hidden, sheet.grey > 1.2 * level
    squeeze = math.exp(-abs(foreshortening(pupil, limbus)))
    greys = np.bincount(image[::2, ::2].ravel())
    tilt, tilt_sureness = _tilt(iris)

    def percentage(part: Mask) -> float:
        return 100 * float((areas * part[::2, ::4]).sum() / areas.sum())

    return Quality(
        usable_iris_area=percentage(visible_samples(strip)),
        iris_sclera_contrast=min(
            100, 100 * abs(sclera - level) / max(sclera + level - 2 * dark, 1)
        ),
        iris_pupil_contrast=100 * weber / (0.75 + weber),
        pupil_boundary_circularity=max(
            0, 100 - 500 * float(pupil.radii(_ROUND).std()) / pupil.radius
        ),
        grey_scale_utilisation=float(entropy(greys / greys.sum())),
        iris_radius=limbus.radius,
        pupil_dilation=100 * pupil.radius / limbus.radius,
        iris_pupil_concentricity=100 * max(0, 1 - offset),
        margin_adequacy=_margin_adequacy(limbus, *image.shape),
        sharpness=100 / (1 + (_edge_width(sheet, iris) / HALF_SHARP) ** 2),
        under_lids=percentage(sheet.hidden),
        under_lashes=percentage(sheet.covered & ~sheet.hidden & ~bright),
        under_glare=percentage(spoiled & bright),
        under_print=percentage(sheet.printed),
        iris_brightness=level,
        texture_contrast=sheet.texture_contrast,
        gaze_angle=math.degrees(math.acos(squeeze)),
        tilt=tilt if tilt_sureness > LEAST_SURENESS else 0.0,
        tilt_sureness=tilt_sureness,
        boundary_doubt=100 * iris.doubt * squeeze,
        reach=reach(strip),
    )


def _margin_adequacy(limbus: Contour, height: int, width: int) -> float:
    sides = min(limbus.x, width - limbus.x) / limbus.radius - 1
    ends = min(limbus.y, height - limbus.y) / limbus.radius - 1
    return 100 * max(0, min(sides / SIDE_MARGIN, ends / VERTICAL_MARGIN, 1))


def _edge_width(sheet: Sheet, iris: Iris) -> float:
    """The step at the pupil's edge over its steepest slope, in iris radii.

    Unlike the texture's fine detail, this does not take noise for focus.
    """
    step, middle = 0.01, 14
    beyond = step * iris.limbus.radius * np.arange(-middle, middle + 1)
    x, y = iris.pupil.points(_ROUND[:, None], beyond)
    # Neighbouring rays are averaged, or noise would be the steepest slope.
    rays = cv2.blur(cv2.GaussianBlur(sheet.crop.sample(x, y), (5, 1), 0), (1, 9))
    if sheet.pupil_level > sheet.iris_level:
        rays = -rays
    # The extremes on each side pass over reflections in the pupil, and crypts in the iris.
    rises = rays[:, middle:].max(axis=1) - rays[:, :middle].min(axis=1)
    slopes = np.diff(rays)[:, middle // 2 : -middle // 2].max(axis=1)
    widths = step * rises.clip(1e-3) / slopes.clip(1e-3)
    seen = iris.regions.log_odds(Region.OPENING, x, y).min(axis=1) > 0
    return quantile(widths[seen] if seen.any() else widths, 0.3)


def _tilt(iris: Iris) -> tuple[float, float]:
    """In degrees, and how sure that is."""
    x, y = iris.limbus.points(_ROUND)
    if iris.regions.chance(Region.OPENING, x, y).mean() > 1 - LEAST_LIDS:
        return 0.0, 0.0
    up = iris.regions.chance(Region.ABOVE, x, y).ravel() @ np.exp(1j * _ROUND)
    # A sure map, which marks just half of the circle, gives a length of 1.
    sureness = min(float(abs(up)) * np.pi / len(_ROUND), 1)
    return abs(math.degrees(np.angle(1j * up))), 100 * sureness
