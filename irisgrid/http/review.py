"""The pictures behind the review page."""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, File, HTTPException, UploadFile

from irisgrid import plots
from irisgrid.http.forms import Call, Context, Form, sample_of
from irisgrid.http.guard import GuardedRoute, needs
from irisgrid.inputs.extraction import decoding, suffixes, usable
from irisgrid.inspection import Inspection, align, examine, inspect_eye
from irisgrid.matching import compare_sets
from workers.errors import InvalidRequest
from workers.eyes import Eye
from workers.problems import ADVICE
from workers.reading.pictures import read_pictures
from workers.template import Template

router = APIRouter(prefix="/v1", route_class=GuardedRoute)


class InspectForm(Form):
    image: UploadFile


class CompareForm(Form):
    subject: str
    #: One of these two.
    image: UploadFile | None = None
    other: str | None = None
    any_rotation: bool = False


@dataclass(frozen=True)
class Inspected:
    image: str
    #: Why the image is rejected, if it is.
    reason: str | None
    problems: tuple[str, ...]
    #: A line for each problem.
    advice: dict[str, str]
    #: These are missing if no iris was found.
    facts: Inspection | None = None
    #: A `data:` URL.
    picture: str | None = None


@dataclass(frozen=True)
class SideBySide:
    score: float
    rotation_deg: float
    #: The label of the subject's template in the best pair.
    eye: Eye | None
    picture: str


@router.post("/inspect", **needs("search"))
def inspect(form: Annotated[InspectForm, File()]) -> list[Inspected]:
    """The segmentation and quality of each eye image in a file."""
    results = []
    with decoding:
        pictures = read_pictures(form.image.file.read())
        for picture, suffix in zip(pictures, suffixes(pictures), strict=True):
            name = (form.image.filename or "") + suffix
            examined = examine(picture.pixels)
            advice = {problem: ADVICE[problem] for problem in examined.problems}
            result = Inspected(name, examined.reason, examined.problems, advice)
            if eye := examined.eye:
                drawn = plots.data_url(plots.segmentation_figure(eye))
                result = replace(result, facts=inspect_eye(eye), picture=drawn)
            results.append(result)
    return results


@router.post("/compare", **needs("review"))
def compare(call: Call, form: Annotated[CompareForm, File()]) -> SideBySide:
    """An enrolled subject beside an image or another subject. It shows enrolled irises."""
    if bool(form.image) == bool(form.other):
        raise InvalidRequest("give either an image or another subject")
    eyes, first = _enrolled(call, form.subject)
    if form.image:
        second = usable(call.gallery.extractor(sample_of(form.image)))
    else:
        second = _enrolled(call, form.other or "")[1]
    found, a, b = compare_sets(first, second, form.any_rotation)
    field = align(first[a].strip, second[b].strip, form.any_rotation)
    drawn = plots.data_url(plots.alignment_figure(first[a].strip, field))
    return SideBySide(found.score, found.rotation_deg, eyes[a], drawn)


def _enrolled(call: Context, subject: str) -> tuple[list[Eye | None], list[Template]]:
    if not (held := call.gallery.templates(subject)):
        raise HTTPException(404, f"{subject} is not enrolled")
    return [one.eye for one in held], [one.template for one in held]
