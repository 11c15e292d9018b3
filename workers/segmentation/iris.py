"""Choosing the pupil and limbus that together look most like an iris."""

import math
from dataclasses import dataclass

from workers.arrays import GrayImage
from workers.errors import RejectedImage
from workers.segmentation.contour import Contour
from workers.segmentation.discs import find_dark_discs
from workers.segmentation.eyelids import find_axis
from workers.segmentation.limbus import USUAL, Limbus, find_limbus
from workers.segmentation.pupil import Pupil, outline_pupil

#: Real eyes reach these; dark blobs in noise, lashes and closed eyes do not.
LEAST_COMPLETENESS, LEAST_LIMBUS_MERIT, LEAST_CLARITY = 0.35, 0.08, 1.48
SMALLEST_IRIS = 36


@dataclass(frozen=True)
class Iris:
    pupil: Pupil
    limbus: Limbus
    axis: float

    @property
    def clarity(self) -> float:
        """Chance blobs get a limbus very near or very far, so an odd ratio counts against it."""
        oddness = abs(math.log(self.limbus.outline.radius / self.pupil.outline.radius / USUAL))
        edges = self.pupil.completeness + self.pupil.crispness + 0.5 * self.limbus.merit
        return edges - min(max(oddness - 0.35, 0), 0.2)

    @property
    def is_convincing(self) -> bool:
        large = self.limbus.outline.radius >= SMALLEST_IRIS
        return large and self.clarity > 1.8 and self.pupil.darkness > 0.8

    @property
    def merit(self) -> float:
        # Size counts because a ring of lamps encloses a small false pupil.
        return self.clarity + self.pupil.darkness + 0.15 * math.log2(self.pupil.outline.radius)


def find_iris(image: GrayImage) -> Iris:
    if min(image.shape) < 2 * SMALLEST_IRIS:
        height, width = image.shape
        raise RejectedImage(f"the image is too small ({width}x{height}) to hold a usable iris")
    found = _plausible_irises(image)
    found = [iris for iris in found if not any(iris.pupil.encloses(b.pupil) for b in found)]
    if not found:
        raise RejectedImage("no iris found: the eye may be closed, or this is not an eye")
    iris = max(found, key=lambda iris: iris.merit)
    if (radius := iris.limbus.outline.radius) < SMALLEST_IRIS:
        raise RejectedImage(
            f"no iris found that is large enough: the likeliest has a radius of {radius:.0f} "
            f"pixels, and {SMALLEST_IRIS} are needed"
        )
    return iris


def _plausible_irises(image: GrayImage) -> list[Iris]:
    """Try the dark discs in turn. After a convincing one, only those inside it can be better."""
    black, discs = find_dark_discs(image)
    found = []
    while discs:
        pupil = outline_pupil(image, discs.pop(0), black)
        if pupil.completeness < LEAST_COMPLETENESS:
            continue
        axis = find_axis(image, pupil.outline)
        iris = Iris(pupil, find_limbus(image, pupil, axis), axis)
        if iris.clarity >= LEAST_CLARITY and iris.limbus.merit >= LEAST_LIMBUS_MERIT:
            found.append(iris)
            if iris.is_convincing:
                discs = [disc for disc in discs if _could_be_pupil_of(pupil.outline, disc)]
    return found


def _could_be_pupil_of(outline: Contour, disc: Contour) -> bool:
    large = outline.radius >= SMALLEST_IRIS and disc.radius < 0.7 * outline.radius
    return large and outline.surrounds(disc)
