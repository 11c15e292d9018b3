"""Finding the irises in a picture: a look at the whole of it, then at parts of a large one."""

import itertools
import math
from collections.abc import Iterator

import cv2
import numpy as np

from workers.arrays import GrayImage
from workers.segmentation.contour import Contour
from workers.segmentation.iris import SECOND_OPINION, Iris, iris_near
from workers.segmentation.network import map_regions
from workers.segmentation.regions import SQUARE_SIDE, Region

#: In a square of up to this many pixels, the smallest usable iris is large enough to be noticed.
WIDEST_SQUARE = 700
#: Each round of looks is this many times closer than the last, and its squares overlap this much.
CLOSER, OVERLAP = 3.5, 0.15
#: A look misses no iris of this radius, in the network's own pixels.
EASILY_SEEN = 8
#: The eyes in one picture are about equal: none has less than this share of another's radius.
LIKE_SIZE = 0.6
#: The most places that one round looks at closely. Three eyes are enough to refuse a picture.
MOST_PLACES = 8


def find_irises(image: GrayImage) -> list[Iris]:
    """The surest first. It may be doubtful, but any others are plain and of its size."""
    found, levels = list[Iris](), _pyramid(image)
    for side in _sides(max(image.shape)):
        for rough in _places(levels, side)[:MOST_PLACES]:
            sure = [iris.limbus for iris in found if iris.doubt < SECOND_OPINION]
            # A rough circle may be half an iris, at the edge of its square.
            is_passed = (rough.overlaps(one) or rough.radius < 0.4 * one.radius for one in sure)
            if not any(is_passed) and (iris := iris_near(image, rough)):
                found = _apart([*found, iris])
        is_sure = found and found[0].doubt < SECOND_OPINION
        if is_sure and found[0].limbus.radius * SQUARE_SIDE / side >= EASILY_SEEN:
            break
    return [*found[:1], *(iris for iris in found[1:] if _is_fellow(iris, found[0]))]


def _sides(whole: float) -> Iterator[float]:
    yield (side := whole)
    while side > WIDEST_SQUARE:
        yield (side := max(side / CLOSER, 0.8 * WIDEST_SQUARE))


def _pyramid(image: GrayImage) -> list[GrayImage]:
    """The picture, and halves of it. OpenCV is quickest at halving, and all squares share them."""
    levels = [image]
    while max(image.shape) > 2 * WIDEST_SQUARE and min(image.shape) > 4:
        even = image[: len(image) // 2 * 2, : image.shape[1] // 2 * 2]
        halved = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        levels.append(image := np.asarray(halved, np.uint8))
    return levels


def _places(levels: list[GrayImage], side: float) -> list[Contour]:
    """Where squares of this side seem to show an iris, the largest first."""
    level = min(int(math.log2(max(side / (2 * SQUARE_SIDE), 1))), len(levels) - 1)
    image, scale = levels[level], 2**level
    side /= scale
    rows, columns = (_centres(length, side) for length in image.shape)
    circles = [
        Contour(
            (circle.x + 0.5) * scale - 0.5, (circle.y + 0.5) * scale - 0.5, circle.radius * scale
        )
        for y, x in itertools.product(rows, columns)
        for circle in map_regions(image, x, y, side).parts(Region.IRIS)
    ]
    return sorted(circles, key=lambda circle: -circle.radius)


def _centres(length: int, side: float) -> list[float]:
    if length <= side + 1:
        return [(length - 1) / 2]
    count = 1 + math.ceil((length - side) / ((1 - OVERLAP) * side))
    return [side / 2 + n * (length - side) / (count - 1) for n in range(count)]


def _apart(irises: list[Iris]) -> list[Iris]:
    """Of those that overlap, the surest."""
    kept: list[Iris] = []
    for iris in sorted(irises, key=lambda iris: iris.doubt):
        if not any(iris.limbus.overlaps(other.limbus) for other in kept):
            kept.append(iris)
    return kept


def _is_fellow(iris: Iris, first: Iris) -> bool:
    smaller, larger = sorted((iris.limbus.radius, first.limbus.radius))
    return iris.doubt < 1.5 * SECOND_OPINION and smaller >= LIKE_SIZE * larger
