"""What can be shown of one eye."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np

from irisgrid.inputs.captures import Capture, best_of_one_eye, captures_in, read_captures
from irisgrid.inputs.samples import Image
from workers.arrays import GrayImage, Mask
from workers.errors import InvalidRequest, RejectedImage, UnreadableInput
from workers.label import Eye
from workers.reading.pictures import ImageSource, Picture, read_pictures
from workers.segmentation.contour import Contour
from workers.segmentation.given import Boundary, MaskSource, read_given
from workers.template.extraction import Extraction
from workers.template.problems import Finding, camera_of
from workers.template.quality import Quality
from workers.template.template import Template

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Labelled = TypeVar("Labelled", Capture, Picture)


@dataclass(frozen=True, eq=False)
class Inspection:
    """As much as can be said of an image, even if it is rejected."""

    #: In grey, as it was analysed.
    image: GrayImage = field(repr=False)
    #: None if no iris was found.
    stages: Extraction | None = field(repr=False)
    #: None if the image is rejected, and `reason` then says why.
    template: Template | None = field(repr=False)
    reason: str | None
    problems: tuple[str, ...]
    #: Like `problems`, but true of the whole camera.
    camera: tuple[str, ...]

    @classmethod
    def of(cls, capture: Capture) -> "Inspection":
        image, stages, outcome = capture.image, capture.stages, capture.outcome
        if isinstance(outcome, Template):
            return cls(image, stages, outcome, None, outcome.problems, outcome.camera)
        camera = camera_of(stages.findings) if stages else ()
        return cls(image, stages, None, outcome.reason, outcome.problems, camera)

    @property
    def pupil(self) -> Contour | None:
        return self.stages.pupil if self.stages else None

    @property
    def limbus(self) -> Contour | None:
        return self.stages.limbus if self.stages else None

    @property
    def quality(self) -> Quality | None:
        return self.stages.quality if self.stages else None

    @cached_property
    def mask(self) -> Mask:
        """True at each pixel of the image that shows iris."""
        return self.stages.mask if self.stages else np.zeros(self.image.shape, bool)

    def _repr_png_(self) -> bytes:
        from irisgrid.drawing.plots import png

        return png(inspection_figure(self))


def inspection_figure(inspected: Inspection) -> "Figure":
    # matplotlib is slow to import, and most runs draw nothing.
    from irisgrid.drawing.plots import extraction_figure

    return extraction_figure(inspected.image, inspected.stages, inspected.reason)


def inspect(
    image: ImageSource,
    eye: Eye | None = None,
    *,
    pupil: Boundary | None = None,
    limbus: Boundary | None = None,
    mask: MaskSource | None = None,
) -> Inspection:
    """Find the iris in an image and judge it. A poor image gives a `reason`, and raises nothing.

    `eye` chooses from a file that has both. Any of `pupil`, `limbus` and `mask` take the place
    of irisgrid's own. A boundary is (x, y, radius), (x, y, half axis, half axis, degrees), points
    round it, or an inspection's. A mask is true at each pixel that shows iris.
    """
    if isinstance(image, Template):
        raise InvalidRequest("a template holds no image to segment: give the image")
    if pupil is limbus is mask is None:
        found = read_captures(image)
    else:
        picture = _only([p for p in read_pictures(image) if not eye or p.eye in (eye, None)], eye)
        found = captures_in(picture, read_given(picture.pixels.shape, pupil, limbus, mask))
    own = [one for one in found if not eye or one.eye in (eye, None)]
    return Inspection.of(best_of_one_eye(own) or _only(own, eye))


def extract(
    image: Image,
    eye: Eye | None = None,
    *,
    pupil: Boundary | None = None,
    limbus: Boundary | None = None,
    mask: MaskSource | None = None,
) -> Template:
    """Make an image's template, or raise RejectedImage. The arguments are those of `inspect`."""
    if isinstance(image, Template) and pupil is limbus is mask is None:
        return image
    found = inspect(cast(ImageSource, image), eye, pupil=pupil, limbus=limbus, mask=mask)
    if not found.template:
        raise RejectedImage(str(found.reason), found.problems)
    return found.template


def _only(found: Sequence[Labelled], eye: Eye | None) -> Labelled:
    if len(found) != 1:
        remedy = "say which eye" if any(one.eye for one in found) else "save each as a file"
        wanted = f"of the {eye} eye" if eye else f"and a template is of one: {remedy}"
        raise UnreadableInput(f"the file holds {len(found)} images {wanted}")
    return found[0]


@dataclass(frozen=True)
class Circle:
    x: float
    y: float
    radius: float


@dataclass(frozen=True)
class EyeFacts:
    """What the command and the HTTP service say of an iris that was found."""

    width: int
    height: int
    pupil: Circle
    limbus: Circle
    quality: Quality
    out_of_range: tuple[Finding, ...]


def facts_of(eye: Extraction) -> EyeFacts:
    height, width = eye.image.shape
    pupil, limbus = (Circle(c.x, c.y, c.radius) for c in (eye.pupil, eye.limbus))
    return EyeFacts(width, height, pupil, limbus, eye.quality, eye.findings)
