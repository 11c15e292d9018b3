"""Enrolling, searching, verifying and deleting."""

import uuid
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, File, HTTPException, Query, Response, UploadFile
from pydantic import Field

from cluster.model.answers import Checkup, Status
from cluster.registry.answers import Forgotten
from cluster.registry.enrolling import EnrolPolicy
from cluster.remote.queue.messages import decode_answer
from cluster.requests import Describe, Identify
from irisgrid.gallery.results import Enrolment, Identification
from irisgrid.gallery.searching import conclude, prepare
from irisgrid.http.forms import Call, EnrolForm, Form, Key, SearchForm, sample_of
from irisgrid.http.guard import GuardedRoute, needs
from irisgrid.http.problems import public_reason
from irisgrid.inputs.extraction import usable
from irisgrid.research.matching import Verification, compare_sets, verdict
from scheduler.options import DEFAULT_FMR, SearchOptions
from workers.errors import IrisgridError, UnknownSubject, UnreadableInput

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
    samples = form.labelled()
    found = call.gallery.extractor.of_all(samples)
    for one in found:
        if isinstance(one.outcome, UnreadableInput):
            raise UnreadableInput(f"{one.name}: {one.outcome}")
    usable(found)
    gallery = call.once(key, "enroll", form)
    policy = EnrolPolicy(form.force, all_or_none=True)
    return gallery.enroll_extracted([(samples[0], one) for one in found], policy)


@router.delete("/subjects", **needs("admin"))
def delete(
    call: Call, subject: Annotated[str, Query()], forget: bool = False, key: Key = None
) -> Forgotten | Deletion:
    """Remove a subject. `forget` also takes the name out of the cases and the audit record."""
    if forget:
        (forgotten,) = call.once(key, "forget", subject).forget(subject)
        if forgotten.deleted or forgotten.audit_entries:
            return forgotten
    elif deleted := call.once(key, "delete", subject).delete(subject)[subject]:
        return Deletion(subject, deleted)
    raise UnknownSubject.named(subject)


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
        token=call.token,
    )
    notes = {"probe": probe.name, "reason": ready.reason, "problems": ready.problems}
    call.jobs.submit(request, {"caller": call.caller, **notes})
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
        found = decode_answer(Identify, answer)
        result = conclude(notes["probe"], notes["reason"], notes["problems"], found)
    except IrisgridError as error:
        result = Identification(notes["probe"], "error", public_reason(error))
    return Job(job, "done", result)


@router.delete("/jobs/{job}", **needs("search"))
def cancel_job(call: Call, job: str) -> Job:
    """End a job, unless it is done already."""
    if poll_job(call, job).state == "waiting":
        call.jobs.cancel(job)
    return poll_job(call, job)


@router.post("/verify", **needs("search"))
def verify(call: Call, form: Annotated[VerifyForm, File()]) -> Verification:
    """Say whether two files show the same person. It touches no gallery."""
    first, second = (
        usable(call.gallery.extractor(sample_of(f))) for f in (form.first, form.second)
    )
    found = call.in_turn(lambda: compare_sets(first, second, form.any_rotation)[0])
    return verdict(found, SearchOptions(fpir=form.fmr))


@router.get("/status", **needs(None))
def status(call: Call) -> Status:
    """The gallery's size and the cluster's health."""
    return call.engine.run(Describe())


@router.post("/check", **needs("admin"))
def check(call: Call, repair: bool = False) -> Checkup:
    """Verify every record. With `repair`, remove the damaged ones."""
    return call.gallery.check(repair)
