"""Running the network, which `python -m training` makes from rendered eyes alone."""

import threading
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from workers.arrays import Array, Floats, GrayImage
from workers.segmentation.contour import Contour, Crop
from workers.segmentation.regions import SQUARE_SIDE, Region

WEIGHTS = Path(__file__).with_name("network.onnx")
#: An OpenCV network holds its input, so threads cannot share one.
_this_thread = threading.local()


@dataclass(frozen=True)
class RegionMap:
    """The log odds of each region over a square of the image, read in the image's coordinates."""

    crop: Crop

    def log_odds(self, region: Region, x: Floats, y: Floats) -> Floats:
        return self.crop.with_pixels(self.crop.pixels[region]).sample(x, y)

    def chance(self, region: Region, x: Floats, y: Floats) -> Floats:
        chance: Floats = 0.5 + 0.5 * np.tanh(self.log_odds(region, x, y) / 2)
        return chance

    def averaged_with(self, other: "RegionMap") -> "RegionMap":
        steps = np.arange(SQUARE_SIDE, dtype=np.float32) * self.crop.step
        x, y = np.meshgrid(self.crop.left + steps, self.crop.top + steps)
        resampled = np.array([other.log_odds(region, x, y) for region in Region])
        return RegionMap(self.crop.with_pixels((self.crop.pixels + resampled) / 2))

    def largest(self, region: Region) -> Contour | None:
        """A circle with the centre and area of the region's largest part, if there is any."""
        within = (self.crop.pixels[region] > 0).view(np.uint8)
        parts, _ = cv2.findContours(within, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        part = max(map(cv2.moments, parts), key=lambda moments: moments["m00"], default=None)
        if not part or not (area := part["m00"]):
            return None
        crop = self.crop
        x, y = crop.left + crop.step * part["m10"] / area, crop.top + crop.step * part["m01"] / area
        # The traced edge runs through the outermost pixels, half a pixel within the region's own.
        return Contour(x, y, crop.step * (float(np.sqrt(area / np.pi)) + 0.5))


def map_regions(
    image: GrayImage, x: float, y: float, side: float, mirror: bool = False
) -> RegionMap:
    """Show the network a square of the image. With `mirror`, it makes different errors."""
    part = Crop.around(image, Contour(x, y, 0), side / 2, side / SQUARE_SIDE)
    left, top = (
        round((at - edge) / part.step - (SQUARE_SIDE - 1) / 2)
        for at, edge in ((x, part.left), (y, part.top))
    )
    move = np.array([[1, 0, -left], [0, 1, -top]], np.float32)
    padding = (float(part.pixels.mean()),)
    square = cv2.warpAffine(
        part.pixels, move, (SQUARE_SIDE, SQUARE_SIDE), None, cv2.INTER_NEAREST, 0, padding
    )
    order = slice(None, None, -1 if mirror else 1)
    log_odds = np.ascontiguousarray(_run(square[:, order])[..., order])
    return RegionMap(
        Crop(log_odds, part.left + left * part.step, part.top + top * part.step, part.step)
    )


def _run(square: Array) -> Floats:
    if not hasattr(_this_thread, "network"):
        _this_thread.network = cv2.dnn.readNetFromONNX(np.fromfile(WEIGHTS, np.uint8))
    _this_thread.network.setInput(square[None, None] / np.float32(255))
    return np.array(_this_thread.network.forward()[0])
