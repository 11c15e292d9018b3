"""The pictures behind the reviewer's console."""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, File, HTTPException, UploadFile
from pydantic import Field

from cluster.gate.bearers import bearer_of
from cluster.model.answers import EnrolledImage
from cluster.registry.browsing import FetchApplicant
from irisgrid.drawing import plots
from irisgrid.drawing.side_by_side import (
    DrawnCapture,
    PairedEyes,
    draw,
    one_above_the_other,
    pair_eyes,
)
from irisgrid.http.forms import Call, Context, Form, sample_of
from irisgrid.http.guard import GuardedRoute, needs
from irisgrid.inputs.captures import read_captures
from irisgrid.inputs.extractor import decoding, usable
from irisgrid.research.inspection import EyeFacts, Inspection, facts_of
from irisgrid.research.matching import compare_sets
from workers.errors import InvalidRequest
from workers.label import Eye
from workers.reading.limits import MAX_IMAGES
from workers.template.problems import ADVICE
from workers.template.template import Template

router = APIRouter(prefix="/v1", route_class=GuardedRoute)


class InspectForm(Form):
    image: UploadFile


class CompareForm(Form):
    subject: str
    #: One of these two.
    image: UploadFile | None = None
    other: str | None = None
    any_rotation: bool = False


class SideBySideForm(Form):
    subject: str
    #: One of these three: images, another subject, or a case for its waiting applicant.
    image: list[UploadFile] = Field([], max_length=MAX_IMAGES)
    other: str | None = None
    case: int | None = None


@dataclass(frozen=True)
class Inspected:
    image: str
    #: Why the image is rejected, if it is.
    reason: str | None
    problems: tuple[str, ...]
    #: A line for each problem.
    advice: dict[str, str]
    #: Like `problems`, but true of the whole camera.
    camera: tuple[str, ...]
    #: These are missing if no iris was found.
    facts: EyeFacts | None = None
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
def inspect(call: Call, form: Annotated[InspectForm, File()]) -> list[Inspected]:
    """The segmentation and quality of each eye image in a file."""
    return call.in_turn(lambda: _inspect(form))


def _inspect(form: InspectForm) -> list[Inspected]:
    results = []
    with decoding:
        for capture in read_captures(form.image.file.read()):
            name, inspected = (form.image.filename or "") + capture.suffix, Inspection.of(capture)
            advice = {problem: ADVICE[problem] for problem in inspected.problems}
            result = Inspected(name, inspected.reason, inspected.problems, advice, inspected.camera)
            if eye := inspected.stages:
                drawn = plots.data_url(plots.segmentation_figure(eye))
                result = replace(result, facts=facts_of(eye), picture=drawn)
            results.append(result)
    return results


@router.post("/compare", **needs("review"))
def compare(call: Call, form: Annotated[CompareForm, File()]) -> SideBySide:
    """An enrolled subject beside an image or another subject. It shows enrolled irises."""
    if bool(form.image) == bool(form.other):
        raise InvalidRequest("give either an image or another subject")
    held = _enrolled(call, form.subject)
    first = [one.template for one in held]
    if form.image:
        second = usable(call.gallery.connection.extractor(sample_of(form.image)))
    else:
        second = [one.template for one in _enrolled(call, form.other or "")]

    def draw_best_pair() -> SideBySide:
        found, best, a = compare_sets(first, second, form.any_rotation)
        drawn = one_above_the_other(best.first, best.second, best.any_rotation)
        return SideBySide(found.score, found.rotation_deg, held[a].eye, drawn)

    return call.in_turn(draw_best_pair)


@router.post("/side-by-side", **needs("review"))
def side_by_side(call: Call, form: Annotated[SideBySideForm, File()]) -> PairedEyes:
    """Someone's eyes, each lined up with one of a subject's. It shows enrolled irises."""
    if sum((bool(form.image), form.other is not None, form.case is not None)) != 1:
        raise InvalidRequest("give images, another subject, or a case")
    subject = _enrolled(call, form.subject)
    if form.case is not None:
        if not (first := call.gallery.connection.run(FetchApplicant(form.case)).images):
            raise InvalidRequest(f"no applicant waits in case {form.case}")
    elif form.other is not None:
        first = _enrolled(call, form.other)
    else:
        usable(found := call.gallery.connection.extractor.of_all(map(sample_of, form.image)))
        first = tuple(
            EnrolledImage(one.eye, one.outcome, number, None, one.name)
            for number, one in enumerate(found, 1)
            if isinstance(one.outcome, Template)
        )
    return call.in_turn(lambda: pair_eyes(first, subject))


@router.get("/irises", **needs("review"))
def irises(call: Call, subject: str) -> list[DrawnCapture]:
    """Pictures of a subject's latest captures. It shows enrolled irises."""
    latest = _enrolled(call, subject)[-MAX_IMAGES:]
    return call.in_turn(lambda: list(map(draw, latest)))


def _enrolled(call: Context, subject: str) -> tuple[EnrolledImage, ...]:
    if held := call.gallery.templates(subject):
        return held
    with call.engine.store.snapshot() as moment:
        bearer = bearer_of(moment, subject)
    if bearer.subject and not bearer.other:
        raise HTTPException(404, f"no iris is enrolled under the name {subject!r}")
    where = f": {bearer.whereabouts}" if bearer.whereabouts else ""
    raise HTTPException(404, f"{subject!r} is not enrolled{where}")
