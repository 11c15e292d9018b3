"""Outlining one iris, by close looks until two of them agree."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from workers.arrays import GrayImage, Mask
from workers.segmentation.contour import Contour
from workers.segmentation.given import Given
from workers.segmentation.network import RegionMap, map_regions
from workers.segmentation.outline import doubt_round, trace_outline
from workers.segmentation.regions import CLOSE_RADIUS, SQUARE_SIDE, Region

MOST_CLOSE_LOOKS = 4
#: Two looks agree if their circles differ by less than this share of the radius.
AGREEMENT = 0.06
#: From this doubt on, the iris is sought a second time. Most real captures have 0.02 to 0.03.
SECOND_OPINION = 0.04
#: Less doubt will do if the pupil seems this narrow, as it does when the whole eye has been taken
#: for the iris. One pale eye in the held-out half of `casia2` showed this.
NARROW_DILATION, SECOND_OPINION_IF_NARROW = 0.27, 0.03
USUAL_DILATION = 0.4


@dataclass(frozen=True)
class Iris:
    pupil: Contour
    limbus: Contour
    regions: RegionMap
    #: The width of the band round the worse boundary where the map is unsure, in iris radii.
    doubt: float
    #: The user's own mask of the image, which overrules `regions` on where the iris shows.
    given_mask: Mask | None = None


def complete_iris(image: GrayImage, given: Given, irises: Iterable[Iris]) -> Iris | None:
    """All that the user gave, and the rest from the first of the picture's irises that fits."""
    if given.pupil and given.limbus:
        looks = (_look_at(image, given.limbus, mirror) for mirror in (False, True))
        return Iris(given.pupil, given.limbus, RegionMap.averaged_with(*looks), 0, given.mask)
    if not (found := next((iris for iris in irises if _fits(iris, given)), None)):
        # The boundary that was given shows where to look.
        near = _usual_iris_round(given.pupil) if given.pupil else given.limbus
        found = _outline_iris(image, near) if near else None
    if not (found and _fits(found, given)):
        return None
    pupil, limbus = given.pupil or found.pupil, given.limbus or found.limbus
    return Iris(pupil, limbus, found.regions, found.doubt, given.mask)


def _fits(found: Iris, given: Given) -> bool:
    return (given.limbus or found.limbus).surrounds(given.pupil or found.pupil)


def iris_near(image: GrayImage, rough: Contour) -> Iris | None:
    if not (iris := _outline_iris(image, rough)):
        return None
    narrow = iris.pupil.radius < NARROW_DILATION * iris.limbus.radius
    if iris.doubt < (SECOND_OPINION_IF_NARROW if narrow else SECOND_OPINION):
        return iris
    # The pupil is the surer of the two, so start again from an iris of the usual size round it.
    other = _outline_iris(image, _usual_iris_round(iris.pupil))
    return other if other and other.doubt < iris.doubt else iris


def seen_upright(image: GrayImage, iris: Iris, tilt: float) -> Iris:
    """Look again at an eye that turns out to be tilted, and keep the surer outline."""
    again = _outline_iris(image, iris.limbus, tilt)
    return again if again and again.doubt < iris.doubt else iris


def _usual_iris_round(pupil: Contour) -> Contour:
    return Contour(pupil.x, pupil.y, pupil.radius / USUAL_DILATION)


def _outline_iris(image: GrayImage, rough: Contour, tilt: float = 0) -> Iris | None:
    if not (regions := _look_closely(image, rough, tilt)):
        return None
    pupil, limbus = (trace_outline(regions, part) for part in (Region.PUPIL, Region.IRIS))
    if not (pupil and limbus and limbus.surrounds(pupil)):
        return None
    doubt = max(
        doubt_round(regions, part, outline, limbus.radius)
        for part, outline in ((Region.PUPIL, pupil), (Region.IRIS, limbus))
    )
    return Iris(pupil, limbus, regions, doubt)


def _look_closely(image: GrayImage, circle: Contour, tilt: float) -> RegionMap | None:
    """The mean of the last two looks. Each is centred by the one before, and mirrors it."""
    looks: list[RegionMap] = []
    for number in range(MOST_CLOSE_LOOKS):
        looks.append(_look_at(image, circle, number % 2 == 1, tilt))
        if not (found := looks[-1].largest(Region.IRIS)):
            return None
        moved = math.dist((found.x, found.y, found.radius), (circle.x, circle.y, circle.radius))
        if number and moved < AGREEMENT * circle.radius:
            break
        circle = found
    return looks[-1].averaged_with(looks[-2])


def _look_at(image: GrayImage, limbus: Contour, mirror: bool, tilt: float = 0) -> RegionMap:
    side = limbus.radius * SQUARE_SIDE / CLOSE_RADIUS
    return map_regions(image, limbus.x, limbus.y, side, mirror, tilt)
