"""From an eye image to its template."""

import hashlib
from dataclasses import dataclass

from workers.arrays import GrayImage
from workers.segmentation.contour import Contour
from workers.segmentation.eyelids import Eyelids, find_eyelids
from workers.segmentation.iris import find_iris
from workers.strip import unwrap
from workers.template import DIGEST_BYTES, Template


@dataclass(frozen=True)
class Extraction:
    """The result of each stage."""

    image: GrayImage
    pupil: Contour
    limbus: Contour
    eyelids: Eyelids
    template: Template


def analyse(image: GrayImage) -> Extraction:
    """Turn one eye image into a template, or raise RejectedImage."""
    iris = find_iris(image)
    pupil, limbus = iris.pupil.outline, iris.limbus.outline
    eyelids = find_eyelids(image, pupil, limbus, iris.axis)
    strip = unwrap(image, iris.pupil, limbus, eyelids)
    digest = hashlib.sha256(image.data).digest()[:DIGEST_BYTES]
    return Extraction(image, pupil, limbus, eyelids, Template(strip.tobytes(), digest))
