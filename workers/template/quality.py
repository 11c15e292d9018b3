"""Figures that say how good a capture is."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from workers.arrays import Bytes, GrayImage, Mask, quantile
from workers.oracles.classifiers import entropy
from workers.segmentation.compass import Tilt
from workers.segmentation.contour import Contour, even_angles
from workers.segmentation.iris import Iris
from workers.segmentation.regions import Region
from workers.strip import visible_samples
from workers.template import spoilage
from workers.template.reach import clarity_of, ideal_reach
from workers.template.rubber_sheet import Sheet, foreshortening

#: The margins round the iris that count as adequate, in iris radii.
SIDE_MARGIN, VERTICAL_MARGIN = 0.6, 0.2
#: The width of the pupil's edge, in iris radii, at which sharpness is 50.
HALF_SHARP = 0.06
#: At these sharpnesses, the evenness of the detail counts so many times. Shake blurs the pupil's
#: edge, so the streaks in a sharp picture are something else, such as lashes.
_SHARPNESSES, _EVENNESS_COUNTS = (34, 48, 55, 62), (70, 100, 100, 200)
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
    #: The chance that the tilt is right. If not even the lids' places show, it is given as 0.
    tilt_sureness: float
    #: The width of the band round the boundaries where the segmenter is unsure, as a percentage of
    #: the iris's radius. It is discounted for an eye that looks away, whose limbus is vaguer.
    boundary_doubt: float
    #: How evenly the detail lies in all directions. It is discounted for a picture that is blurred.
    steadiness: float
    #: Lower is better: see `spoilage.noise_share` and `noise.blockiness`.
    noise_share: float
    blockiness: float
    #: Pixels: the width of the blur, times the noise's share. What detail a blurred picture has
    #: may be a pattern of the sensor's own.
    noisy_blur: float
    #: Scores: see `workers.template.reach`.
    ideal_reach: float
    reach: float


def measure_quality(
    image: GrayImage, iris: Iris, sheet: Sheet, strip: Bytes, tilt: Tilt
) -> Quality:
    pupil, limbus = iris.pupil, iris.limbus
    level, dark = sheet.iris_level, sheet.pupil_level
    # The sclera is the brighter part of a ring that also crosses the lids.
    sclera = quantile(sheet.crop.rays(limbus, limbus.radius * np.array([1.1, 1.2]), 64), 0.75)
    weber = abs(level - dark) / (1 + dark)
    offset = math.hypot(pupil.x - limbus.x, pupil.y - limbus.y) / limbus.radius
    areas = np.hypot(sheet.x - limbus.x, sheet.y - limbus.y)[::2, ::4]
    spoiled, bright = (sheet.covered | sheet.flat) & ~sheet.hidden, sheet.grey > 1.2 * level
    squeeze = math.exp(-abs(foreshortening(pupil, limbus)))
    step = max(2, max(image.shape) // 400)
    greys = np.bincount(image[::step, ::step].ravel())
    blur, noise = _edge_width(sheet, iris), spoilage.noise_share(image, sheet, limbus)

    sharpness = 100 / (1 + (blur / HALF_SHARP) ** 2)
    counts = float(np.interp(sharpness, _SHARPNESSES, _EVENNESS_COUNTS))
    steadiness = counts * spoilage.evenness(sheet, iris)

    def percentage(part: Mask) -> float:
        return 100 * float((areas * part[::2, ::4]).sum() / areas.sum())

    quality = Quality(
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
        sharpness=sharpness,
        under_lids=percentage(sheet.hidden),
        under_lashes=percentage(sheet.covered & ~sheet.hidden & ~bright),
        under_glare=percentage(spoiled & bright),
        under_print=percentage(sheet.printed),
        iris_brightness=level,
        texture_contrast=sheet.texture_contrast,
        gaze_angle=math.degrees(math.acos(squeeze)),
        tilt=abs(tilt.degrees),
        tilt_sureness=100 * tilt.sureness,
        boundary_doubt=100 * iris.doubt * squeeze,
        noise_share=100 * noise,
        steadiness=min(100, steadiness),
        blockiness=sheet.blockiness,
        noisy_blur=noise * blur * limbus.radius / sheet.crop.step,
        ideal_reach=ideal_reach(strip),
        reach=0,
    )
    return replace(quality, reach=clarity_of(vars(quality)) * quality.ideal_reach)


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
