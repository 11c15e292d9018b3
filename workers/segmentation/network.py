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
        return next(iter(self.parts(region)), None)

    def parts(self, region: Region) -> list[Contour]:
        """A circle with the centre and area of each of the region's parts, the largest first."""
        crop, within = self.crop, (self.crop.pixels[region] > 0).view(np.uint8)
        edges, _ = cv2.findContours(within, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        # The traced edge runs through the outermost pixels, half a pixel within the region's own.
        circles = [
            Contour(
                crop.left + crop.step * part["m10"] / area,
                crop.top + crop.step * part["m01"] / area,
                crop.step * (float(np.sqrt(area / np.pi)) + 0.5),
            )
            for part in map(cv2.moments, edges)
            if (area := part["m00"])
        ]
        return sorted(circles, key=lambda circle: -circle.radius)


def map_regions(
    image: GrayImage, x: float, y: float, side: float, mirror: bool = False, tilt: float = 0
) -> RegionMap:
    """Show the network a square of the image. With `mirror`, it makes different errors.

    It does best on upright eyes, so it is shown one whose `tilt` is known as if that were 0.
    """
    part = Crop.around(image, Contour(x, y, 0), side * (0.71 if tilt else 0.5), side / SQUARE_SIDE)
    middle, size = (SQUARE_SIDE - 1) / 2, (SQUARE_SIDE, SQUARE_SIDE)
    left, top = (
        round((at - edge) / part.step - middle) for at, edge in ((x, part.left), (y, part.top))
    )
    turn = cv2.getRotationMatrix2D((middle, middle), -tilt, 1)
    move = turn @ np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]])
    padding = (float(part.pixels.mean()),)
    square = cv2.warpAffine(part.pixels, move, size, None, cv2.INTER_LINEAR, 0, padding)
    order = slice(None, None, -1 if mirror else 1)
    log_odds = run_network(WEIGHTS, square[:, order] / np.float32(255))[..., order]
    if tilt:
        back = (size, None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE)
        log_odds = np.array([cv2.warpAffine(plane, turn, *back) for plane in log_odds])
    corner = part.left + left * part.step, part.top + top * part.step
    return RegionMap(Crop(np.ascontiguousarray(log_odds), *corner, part.step))


def run_network(weights: Path, picture: Array) -> Floats:
    networks = vars(_this_thread)
    if weights.name not in networks:
        networks[weights.name] = cv2.dnn.readNetFromONNX(np.fromfile(weights, np.uint8))
    networks[weights.name].setInput(picture[None, None])
    return np.array(networks[weights.name].forward()[0])
