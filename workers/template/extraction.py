"""From an eye image to its template."""

from dataclasses import dataclass

from workers.arrays import Bytes, GrayImage, Mask, quantile
from workers.errors import RejectedImage
from workers.segmentation.contour import Contour
from workers.segmentation.given import NOTHING_GIVEN, Given
from workers.segmentation.iris import Iris, complete_iris
from workers.template.flattening import make_strip
from workers.template.problems import Finding, out_of_range, problems_of
from workers.template.quality import Quality, measure_quality
from workers.template.rubber_sheet import iris_mask, sample_iris
from workers.template.template import Template, digest_of

#: A capture whose own eye would score less than this is rejected. It is the default threshold for
#: a hundred templates.
LEAST_REACH = 60
#: No usable iris fits in a picture with fewer pixels than this on a side.
SMALLEST_PICTURE = 60
#: Grey levels: nearly all of a picture is below the first if it is too dark to search, and above
#: the second if it is too bright.
DARKNESS, BRIGHTNESS = 25, 230


@dataclass(frozen=True)
class Extraction:
    """The result of each stage."""

    image: GrayImage
    iris: Iris
    strip: Bytes
    quality: Quality
    findings: tuple[Finding, ...]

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
    def template(self) -> Template:
        """Raises RejectedImage if the capture is too poor to match its own eye."""
        problems = problems_of(self.findings)
        if self.quality.reach < LEAST_REACH or any(one.hopeless for one in self.findings):
            causes = "; ".join(map(str, self.findings)) or "too little iris texture is visible"
            raise RejectedImage(f"the capture is too poor to match: {causes}", problems)
        digest = digest_of(self.image)
        try:
            return Template(self.strip.tobytes(), digest, problems, self.quality.surely_upright)
        except RejectedImage as error:
            raise RejectedImage(error.reason, problems) from None


def analyse(image: GrayImage, given: Given = NOTHING_GIVEN) -> Extraction:
    """Find, unwrap and judge the iris in an image. Raises RejectedImage if there is none."""
    height, width = image.shape
    if min(height, width) < SMALLEST_PICTURE:
        reason = f"the image is too small ({width}x{height}) to hold a usable iris"
        raise RejectedImage(reason, ("too_small",))
    if not (iris := complete_iris(image, given)):
        raise _no_iris(image, given)
    sheet = sample_iris(image, iris)
    strip = make_strip(sheet)
    quality = measure_quality(image, iris, sheet, strip)
    return Extraction(image, iris, strip, quality, out_of_range(vars(quality)))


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
