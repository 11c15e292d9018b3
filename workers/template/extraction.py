"""From a picture to the template of each eye in it."""

import cmath
import math
from dataclasses import dataclass, replace

import numpy as np

from workers.arrays import Bytes, GrayImage, Mask, quantile
from workers.errors import RejectedImage
from workers.label import Eye
from workers.pose import UNUSUAL, Pose
from workers.segmentation.compass import measure_tilt
from workers.segmentation.contour import Contour
from workers.segmentation.given import NOTHING_GIVEN, Given
from workers.segmentation.iris import SECOND_OPINION, Iris, complete_iris, seen_upright
from workers.segmentation.scene import find_irises
from workers.segmentation.video_fields import from_field, may_be_field, without_combing
from workers.template.flattening import make_strip
from workers.template.problems import Finding, camera_of, out_of_range, problems_of
from workers.template.quality import Quality, measure_quality
from workers.template.rubber_sheet import iris_mask, sample_iris
from workers.template.template import Template, digest_of

#: A capture whose own eye would score less than this at best is rejected. It is the default
#: threshold for a hundred templates.
LEAST_REACH = 60
#: No usable iris fits in a picture with fewer pixels than this on a side.
SMALLEST_PICTURE = 60
#: Grey levels: nearly all of a picture is below the first if it is too dark to search, and above
#: the second if it is too bright.
DARKNESS, BRIGHTNESS = 25, 230
#: A tilt with this chance of being right is worth a second look.
LIKELY = 0.5


@dataclass(frozen=True)
class Extraction:
    """The result of each stage."""

    #: With one field in place of both, if it was interlaced.
    image: GrayImage
    iris: Iris
    #: As the picture lay. The template's is turned upright.
    strip: Bytes
    quality: Quality
    findings: tuple[Finding, ...]
    pose: Pose
    #: Of the picture as it came, and of which of its eyes this is.
    digest: bytes
    #: Its label, if the picture shows both eyes.
    eye: Eye | None = None

    @property
    def pupil(self) -> Contour:
        return self.iris.pupil

    @property
    def limbus(self) -> Contour:
        return self.iris.limbus

    @property
    def mask(self) -> Mask:
        return iris_mask(self.iris, self.image.shape)

    @property
    def is_hopeless(self) -> bool:
        return self.quality.ideal_reach < LEAST_REACH or any(one.hopeless for one in self.findings)

    @property
    def template(self) -> Template:
        """Raises RejectedImage if the capture is too poor to match its own eye, or any other."""
        problems, quality = problems_of(self.findings), self.quality
        if self.is_hopeless:
            named = [str(one) for one in self.findings if one.problem in problems]
            causes = "; ".join(named) or "too little iris texture is visible"
            raise RejectedImage(f"the capture is too poor to match: {causes}", problems)
        try:
            return Template(
                self.pose.set_upright(self.strip).tobytes(),
                self.digest,
                problems,
                pose=self.pose,
                clarity=quality.reach / quality.ideal_reach,
                camera=camera_of(self.findings),
            )
        except RejectedImage as error:
            raise RejectedImage(error.reason, problems) from None


def analyse(image: GrayImage, given: Given = NOTHING_GIVEN) -> list[Extraction]:
    """Find, unwrap and judge the one or two irises in a picture, or raise RejectedImage."""
    height, width = image.shape
    if min(height, width) < SMALLEST_PICTURE:
        reason = f"the image is too small ({width}x{height}) to hold a usable iris"
        raise RejectedImage(reason, ("too_small",))
    digest, image = digest_of(image), without_combing(image)
    if is_ours := not (given.pupil or given.limbus) and given.mask is None:
        image, irises = _found_in(image)
    else:
        own = [] if given.pupil and given.limbus else find_irises(image)
        irises = list(filter(None, [complete_iris(image, given, own)]))
    if not (eyes := [_extract(image, iris, digest, is_ours) for iris in irises]):
        raise _no_iris(image, given)
    if (count := sum(not eye.is_hopeless for eye in eyes)) > 2:
        raise RejectedImage(f"the picture shows {count} eyes", ("too_many_eyes",))
    first, *others = sorted(eyes, key=lambda eye: eye.is_hopeless)
    return _labelled(first, others[0]) if others else [first]


def _found_in(image: GrayImage) -> tuple[GrayImage, list[Iris]]:
    """A picture of half the usual height is also tried as one field of a video frame."""

    def unlikeliness(irises: list[Iris]) -> float:
        return irises[0].doubt + abs(irises[0].pupil.elongation) / 10 if irises else math.inf

    irises = find_irises(image)
    if may_be_field(image) and unlikeliness(irises) > SECOND_OPINION:
        stretched = find_irises(frame := from_field(image))
        if unlikeliness(stretched) < unlikeliness(irises):
            return frame, stretched
    return image, irises


def _extract(image: GrayImage, iris: Iris, digest: bytes, is_ours: bool) -> Extraction:
    """`is_ours` unless the user gave some of the segmentation."""
    tilt = measure_tilt(image, iris.limbus)
    if is_ours and abs(tilt.guess) > UNUSUAL and tilt.sureness > LIKELY:
        iris = seen_upright(image, iris, tilt.guess)
    sheet = sample_iris(image, iris)
    strip, pose = make_strip(sheet), Pose.tilted(tilt.footing, tilt.degrees)
    quality = measure_quality(image, iris, sheet, strip, tilt)
    return Extraction(image, iris, strip, quality, out_of_range(vars(quality)), pose, digest)


def _labelled(a: Extraction, b: Extraction) -> list[Extraction]:
    """Someone who faces the camera has their right eye on its left, once the face is upright."""
    up = max(a, b, key=lambda eye: eye.quality.tilt_sureness).pose.degrees
    step = complex(b.limbus.x - a.limbus.x, b.limbus.y - a.limbus.y)
    rightwards = (step * cmath.rect(1, math.radians(up))).real
    is_across = abs(rightwards) > abs(step) / 2
    labels: tuple[Eye, Eye] = ("left", "right")
    return [
        replace(
            eye,
            eye=label if is_across else None,
            digest=digest_of(np.frombuffer(eye.digest + label.encode(), np.uint8)),
        )
        for eye, label in zip((b, a) if rightwards > 0 else (a, b), labels, strict=True)
    ]


def _no_iris(image: GrayImage, given: Given) -> RejectedImage:
    if given.pupil or given.limbus:
        missing = "limbus round this pupil" if given.pupil else "pupil within this limbus"
        return RejectedImage(f"no {missing} was found: give both boundaries", ("no_iris",))
    if quantile(image, 0.98) < DARKNESS:
        return RejectedImage("no iris found: the image is too dark", ("too_dark",))
    if quantile(image, 0.02) > BRIGHTNESS:
        return RejectedImage("no iris found: the image is too bright", ("too_bright",))
    return RejectedImage(
        "no iris found: the eye may be closed, or this is not an eye", ("no_iris",)
    )
