"""Daugman's rubber sheet: the iris sampled between its boundaries, as if seen from the front.

Columns run clockwise from twelve o'clock, and rows from the pupil outward. On the scale of Monro
and Rakshit, where the whole iris has 80 rows, the sheet has the inner 64.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from workers.arrays import Floats, GrayImage, Mask, quantile
from workers.segmentation.contour import Contour, Crop, even_angles
from workers.segmentation.iris import Iris
from workers.segmentation.regions import Region
from workers.strip import COARSE_ROWS, COLUMNS, FINE_ROWS
from workers.template.noise import blockiness, denoise
from workers.template.patterns import without_patterns

SHEET_SHAPE = (FINE_ROWS + 2 * COARSE_ROWS, COLUMNS)
#: How far from pupil to limbus each row lies. The first clears the pupil's own edge.
_DEPTHS = (0.015 + 0.985 * (np.arange(SHEET_SHAPE[0], dtype=np.float32) + 0.5) / 80)[:, None]
_BEARINGS = np.exp(1j * (even_angles(SHEET_SHAPE[1]) - np.pi / 2))
#: An eye that faces the camera is about this elongated, by nature and by errors of measurement.
NATURAL_ELONGATION = 0.08
#: The strips in existing galleries were cut at a limbus about this much wider than the network's.
LIMBUS_SCALE = 1.015
#: A larger iris is scaled down to this radius, in pixels, so that its samples miss nothing.
LARGEST_RADIUS = 110
#: How sure the segmenter must be of each region. Doubtful samples cost more than they bring.
LEAST_LOG_ODDS = {Region.OPENING: 2.0, Region.COVERED: -1.5, Region.PRINT: 0.5}
#: A lens is worn if this share of each of this many rows is print. Its mask takes more rows inward.
PRINTED_ROW, PRINTED_ROWS, PRINT_MARGIN = 0.25, 8, 3


@dataclass(frozen=True)
class Sheet:
    """Each sample's place in the image, its grey level, and what hides the iris there."""

    #: The part of the image that was sampled.
    crop: Crop
    x: Floats
    y: Floats
    grey: Floats
    #: Under a lid, or beyond the picture's edge.
    hidden: Mask
    #: By lashes or reflections.
    covered: Mask
    printed: Mask
    #: Saturated or painted over.
    flat: Mask
    #: The grey levels of the pupil, and of the iris between the lids.
    pupil_level: float
    iris_level: float
    #: The typical size of the iris's texture, in grey levels.
    texture_contrast: float
    blockiness: float

    @property
    def clear(self) -> Mask:
        return ~(self.hidden | self.covered | self.printed | self.flat)


def foreshortening(pupil: Contour, limbus: Contour) -> complex:
    """The part of the boundaries' elongation that comes from looking away."""
    elongation = (pupil.elongation + limbus.elongation) / 2
    return elongation * (1 - NATURAL_ELONGATION**2 / max(abs(elongation), NATURAL_ELONGATION) ** 2)


def sampling_grid(pupil: Contour, limbus: Contour) -> tuple[Floats, Floats]:
    """The image's x and y under each row and column."""
    limbus = replace(limbus, radius=LIMBUS_SCALE * limbus.radius)
    # Bearings that are even on the eye crowd towards the long axis of its picture.
    angles = np.angle(_BEARINGS + foreshortening(pupil, limbus) / 2 * _BEARINGS.conj())
    inner, outer = (np.array(edge.points(angles), np.float32)[:, None] for edge in (pupil, limbus))
    x, y = inner + _DEPTHS * (outer - inner)
    return x, y


def sample_iris(image: GrayImage, iris: Iris) -> Sheet:
    pupil, limbus = iris.pupil, iris.limbus
    x, y = sampling_grid(pupil, limbus)
    crop = Crop.around(image, limbus, 1.4 * limbus.radius, max(1, limbus.radius / LARGEST_RADIUS))
    crop = crop.with_pixels(without_patterns(crop.pixels.astype(np.float32)))
    grey = crop.sample(x, y)
    opening, covered, printed = _occlusions(iris, x, y, image.shape)
    if (row := _first_row_given_up(printed)) is not None:
        printed[row:] = True
    flat = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((7, 11), np.uint8)) <= 0.01
    # The darker part of the pupil is free of the lamps' reflections.
    pupil_level = quantile(crop.rays(pupil, pupil.radius * np.array([0.3, 0.6, 0.8]), 32), 0.3)
    iris_level = _median(grey, opening)
    clear = opening & ~covered & ~flat
    blocks = blockiness(image, limbus)
    figures = pupil_level, iris_level, _texture_contrast(grey, clear), blocks
    # Linear interpolation would leave the pixel grid's creases in a small iris.
    grey = denoise(crop, x, y, clear, blocks).sample(x, y, cv2.INTER_CUBIC)
    return Sheet(crop, x, y, grey, ~opening, covered, printed, flat, *figures)


def iris_mask(iris: Iris, shape: tuple[int, ...]) -> Mask:
    """The pixels of the image that show iris, from the pupil right out to the limbus."""
    x, y = sampling_grid(iris.pupil, iris.limbus)
    # A filled outline takes in the pixels on its edge, which reach half a pixel further.
    inner_edge, outer_edge = (
        replace(edge, radius=edge.radius - 0.5).outline() for edge in (iris.pupil, iris.limbus)
    )
    if (row := _first_row_given_up(_occlusions(iris, x, y, shape)[2])) is not None:
        outer_edge = np.column_stack((x[row], y[row]))
    mask = _within(outer_edge, shape) & ~_within(inner_edge, shape)
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    if mask.any():
        box = np.s_[top : top + height, left : left + width]
        rows, columns = np.mgrid[box].astype(np.float32)
        opening, covered, printed = _occlusions(iris, columns, rows, shape)
        mask[box] &= opening & ~covered & ~printed
    return mask


def _within(outline: Floats, shape: tuple[int, ...]) -> Mask:
    fraction_bits = 4
    corners = np.rint(outline * 2**fraction_bits).astype(np.int32)
    return cv2.fillPoly(np.zeros(shape, np.uint8), [corners], (1,), shift=fraction_bits) > 0


def _occlusions(
    iris: Iris, x: Floats, y: Floats, shape: tuple[int, ...]
) -> tuple[Mask, Mask, Mask]:
    """Which of these points lie between the lids, which are covered, and which are lens print."""
    opening, covered, printed = (
        iris.regions.log_odds(region, x, y) > least for region, least in LEAST_LOG_ODDS.items()
    )
    if iris.given_mask is not None:
        # The network still tells lids from lashes in what is masked, for the quality figures.
        shown = Crop(iris.given_mask.view(np.uint8), 0, 0, 1).sample(x, y, cv2.INTER_NEAREST) > 0
        opening, covered, printed = opening | shown, ~shown, np.zeros_like(shown)
    height, width = shape
    opening &= (x >= 1) & (y >= 1) & (x < width - 2) & (y < height - 2)
    return opening, covered, printed & opening


def _first_row_given_up(printed: Mask) -> int | None:
    """Everyone who wears a lens shares its print, so all rows from just within it are given up."""
    rows = np.flatnonzero(printed.mean(axis=1) > PRINTED_ROW)
    return max(int(rows[0]) - PRINT_MARGIN, 0) if len(rows) >= PRINTED_ROWS else None


def _texture_contrast(grey: Floats, clear: Mask) -> float:
    """In the band that the oracle's filters pass, where little of the sensor's noise lies."""
    fine = cv2.GaussianBlur(grey, (0, 0), 1.8, sigmaY=1.2)[::2, ::2]
    return _median(np.abs(fine - cv2.GaussianBlur(fine, (0, 0), 3, sigmaY=2)), clear[::2, ::2])


def _median(values: Floats, where: Mask) -> float:
    return quantile((values[where] if where.any() else values.ravel())[::5], 0.5)
