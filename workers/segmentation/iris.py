"""Choosing the pupil and limbus that together look most like an iris."""

import math
from dataclasses import dataclass

from workers.arrays import GrayImage
from workers.errors import RejectedImage
from workers.segmentation.eyelids import find_axis
from workers.segmentation.limbus import Limbus, find_limbus
from workers.segmentation.pupil import Pupil, find_pupils

#: The least merit that is accepted, and the merit that ends the search.
PUPIL_MERIT = (0.5, 0.85)
LIMBUS_MERIT = (0.1, 0.25)
SMALLEST_IRIS = 36
#: Merit added for each doubling of the radius: a ring of lamps encloses a small false pupil.
SIZE_BONUS = 0.08


@dataclass(frozen=True)
class Iris:
    pupil: Pupil
    limbus: Limbus
    axis: float

    @property
    def merit(self) -> float:
        size = SIZE_BONUS * math.log2(self.pupil.outline.radius)
        return self.pupil.merit + size + 0.3 * self.limbus.merit


def find_iris(image: GrayImage) -> Iris:
    if min(image.shape) < 2 * SMALLEST_IRIS:
        height, width = image.shape
        raise RejectedImage(f"the image is too small ({width}x{height}) to hold a usable iris")
    found = []
    for pupil in find_pupils(image):
        if pupil.merit < PUPIL_MERIT[0]:
            continue
        axis = find_axis(image, pupil.outline)
        found.append(Iris(pupil, find_limbus(image, pupil.outline, axis), axis))
        if pupil.merit > PUPIL_MERIT[1] and found[-1].limbus.merit > LIMBUS_MERIT[1]:
            break
    if not found:
        raise RejectedImage("no pupil found: the eye may be closed, or this is not an eye")
    iris = max(found, key=lambda iris: iris.merit)
    if iris.limbus.merit < LIMBUS_MERIT[0]:
        raise RejectedImage("no outer edge of an iris found round the pupil")
    if (radius := iris.limbus.outline.radius) < SMALLEST_IRIS:
        raise RejectedImage(
            f"the iris is too small: its radius is {radius:.0f} pixels, and {SMALLEST_IRIS} "
            "are needed"
        )
    return iris
