"""What the camera has done to a picture that a strip would take for the iris's own texture."""

import cv2
import numpy as np

from workers.arrays import Floats, GrayImage, quantile
from workers.segmentation.contour import Contour, Crop
from workers.segmentation.iris import Iris
from workers.segmentation.regions import Region
from workers.template.rubber_sheet import Sheet

#: The oracle's filters pass the band between a Gaussian of this deviation, in iris radii or at
#: least in pixels, and one twice as wide.
BAND, NARROWEST_BAND = 0.013, 0.7
#: Streaks are sought this many iris radii each way from the centre, in a square of so many pixels.
STREAK_REACH, STREAK_PIXELS = 0.7, 80
#: In the segmenter's log odds.
WELL_WITHIN_LIDS, CLEAR_OF_LASHES = 4, -1
_SECOND_DIFFERENCE = np.array([1, -2, 1], np.float32)
_DIRECTIONS = np.arange(8) * np.pi / 8


def noise_share(image: GrayImage, sheet: Sheet, limbus: Contour) -> float:
    """The size of the sensor's noise in the oracle's band, over that of all the iris has there.

    The finest detail is taken to be noise alone, and to be the same at all frequencies.
    """
    if not (clear := sheet.clear[some := np.s_[4::3, ::5]]).any():
        return 0.0

    def sizes(crop: Crop, filtered: Floats) -> Floats:
        sampled = crop.with_pixels(filtered).sample(sheet.x[some], sheet.y[some], cv2.INTER_NEAREST)
        return np.abs(sampled[clear])

    # Shrinking by any but a whole number would smooth the finest detail away.
    raw = Crop.around(image, limbus, limbus.radius, int(sheet.crop.step))
    twice = cv2.sepFilter2D(raw.pixels, cv2.CV_32F, _SECOND_DIFFERENCE, _SECOND_DIFFERENCE)
    finest, sigma = sizes(raw, twice), _narrower(sheet, limbus)
    # Whole grey levels make a median coarse, so this is a mean without the outliers. For Gaussian
    # noise the median is 0.845 of it, and the filter has made the noise six times as large.
    noise = 0.845 / 6 * finest.clip(max=4 * quantile(finest, 0.5) + 1).mean()
    speck = np.zeros((31, 31), np.float32)
    speck[15, 15] = 1
    in_band = noise * np.linalg.norm(_band(speck, sigma * sheet.crop.step / raw.step))
    whole = quantile(sizes(sheet.crop, _band(sheet.crop.pixels, sigma)), 0.5)
    return min(1.0, float(in_band) / (whole + 1e-3))


def _band(pixels: Floats, sigma: float) -> Floats:
    narrow, wide = (cv2.GaussianBlur(pixels, (0, 0), one) for one in (sigma, 2 * sigma))
    return narrow - wide


def evenness(sheet: Sheet, iris: Iris) -> float:
    """The detail along the direction that has least, over that along the one with most.

    Shake wipes out the detail along its path, and leaves the same streaks in everyone's strip.
    """
    limbus, pupil, crop = iris.limbus, iris.pupil, sheet.crop
    # Only the middle of the iris counts, as a spectacle frame beside it is one long streak.
    steps = (
        np.linspace(-STREAK_REACH, STREAK_REACH, STREAK_PIXELS, dtype=np.float32) * limbus.radius
    )
    x, y = np.meshgrid(limbus.x + steps, limbus.y + steps)
    # So is a long lamp's reflection: it is dimmed to the iris's level, and left out in the pupil.
    dimmed = np.minimum(crop.pixels, 1.3 * max(sheet.iris_level, sheet.pupil_level))
    middle = crop.with_pixels(cv2.GaussianBlur(dimmed, (0, 0), _narrower(sheet, limbus))).sample(
        x, y
    )
    bends = np.array([cv2.Sobel(middle, -1, *order) for order in ((2, 0), (1, 1), (0, 2))])
    bends *= np.hypot(x - pupil.x, y - pupil.y) > 0.85 * pupil.radius
    # A lid's edge is one too, and its lashes are many.
    bends *= iris.regions.log_odds(Region.OPENING, x, y) > WELL_WITHIN_LIDS
    bends *= iris.regions.log_odds(Region.COVERED, x, y) < CLEAR_OF_LASHES
    flat = bends[:, 1:-1, 1:-1].reshape(3, -1)
    cos, sin = np.cos(_DIRECTIONS), np.sin(_DIRECTIONS)
    weights = np.array([cos * cos, 2 * cos * sin, sin * sin])
    energies = np.einsum("id,ij,jd->d", weights, np.einsum("in,jn->ij", flat, flat), weights)
    return float(np.sqrt(max(energies.min(), 0) / (energies.max() + 1e-3)))


def _narrower(sheet: Sheet, limbus: Contour) -> float:
    """The deviation of the band's narrower Gaussian, in the crop's pixels."""
    return max(BAND * limbus.radius / sheet.crop.step, NARROWEST_BAND)
