"""Enrolling, searching, verifying and deleting."""

import uuid
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from fastapi import APIRouter, File, HTTPException, Query, Response, UploadFile
from pydantic import Field

from cluster.requests import Identify, Status
from irisgrid.http.forms import Call, EnrolForm, Form, Key, SearchForm, sample_of
from irisgrid.http.guard import GuardedRoute, needs
from irisgrid.inputs.extraction import usable
from irisgrid.matching import Verification, compare_sets, verdict
from irisgrid.results import Enrolment, Identification
from irisgrid.searching import conclude, prepare
from scheduler.options import DEFAULT_FMR, SearchOptions
from workers.errors import IrisgridError, UnreadableInput

router = APIRouter(prefix="/v1", route_class=GuardedRoute)


class VerifyForm(Form):
    first: UploadFile
    second: UploadFile
    fmr: float = Field(DEFAULT_FMR, gt=0, lt=1)
    any_rotation: bool = False


@dataclass(frozen=True)
class Deletion:
    subject: str
    deleted: int


@dataclass(frozen=True)
class Job:
    id: str
    state: Literal["waiting", "done"]
    result: Identification | None = None


@router.post("/subjects", **needs("enroll"))
def enroll(call: Call, form: Annotated[EnrolForm, File()], key: Key = None) -> list[Enrolment]:
    """Add a subject's usable images. If a file is damaged, or none is usable, nothing is added."""
    samples = [replace(sample, subject=form.subject) for sample in form.samples(form.eye)]
    found = call.gallery.extractor.of_all(samples)
    for one in found:
        if isinstance(one.outcome, UnreadableInput):
            raise UnreadableInput(f"{one.name}: {one.outcome}")
    usable(found)
    gallery = call.gallery.on_behalf_of(call.caller, call.request_id(key, "enroll", form))
    return gallery.enroll_extracted([(samples[0], one) for one in found], strict=True)


@router.delete("/subjects", **needs("admin"))
def delete(call: Call, subject: Annotated[str, Query()], key: Key = None) -> Deletion:
    """Remove a subject, and say how many templates there were."""
    gallery = call.gallery.on_behalf_of(call.caller, call.request_id(key, "delete", subject))
    return Deletion(subject, gallery.delete(subject)[subject])


@router.post("/identify", **needs("search"))
def identify(call: Call, form: Annotated[SearchForm, File()]) -> Identification:
    """Search for the person whose eye or eyes these are, and wait for the answer."""
    return call.gallery.search(form.probe(), form.options())


@router.post("/jobs", status_code=202, **needs("search"))
def submit_job(
    call: Call, form: Annotated[SearchForm, File()], response: Response, key: Key = None
) -> Job:
    """Begin a search, to be collected from `Location` within an hour of its end."""
    probe = form.probe()
    ready, job = prepare(probe, call.gallery.extractor), call.request_id(key, "job", form)
    request = Identify(
        ready.templates,
        ready.measurements,
        form.options(),
        id=job or uuid.uuid4().hex,
        caller=call.caller,
    )
    call.jobs.submit(request, {"caller": call.caller, "probe": probe.name, "reason": ready.reason})
    response.headers["Location"] = f"/v1/jobs/{request.id}"
    return Job(request.id, "waiting")


@router.get("/jobs/{job}", **needs("search"))
def poll_job(call: Call, job: str) -> Job:
    """Only the token that submitted a job can see it."""
    notes, answer = call.jobs.look_up(job) or ({}, None)
    if notes.get("caller") != call.caller:
        raise HTTPException(404, "there is no such job, or its answer has expired")
    if answer is None:
        return Job(job, "waiting")
    try:
        return Job(job, "done", conclude(notes["probe"], notes["reason"], call.jobs.read(answer)))
    except IrisgridError as error:
        return Job(job, "done", Identification(notes["probe"], "error", str(error)))


@router.post("/verify", **needs("search"))
def verify(call: Call, form: Annotated[VerifyForm, File()]) -> Verification:
    """Say whether two files show the same person. It touches no gallery."""
    first, second = (
        usable(call.gallery.extractor(sample_of(f))) for f in (form.first, form.second)
    )
    return verdict(compare_sets(first, second, form.any_rotation)[0], SearchOptions(fpir=form.fmr))


@router.get("/status", **needs(None))
def status(call: Call) -> Status:
    """The gallery's size and the cluster's health."""
    return call.status()
