"""Enrolling, searching, verifying and deleting."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from fastapi import APIRouter, File, HTTPException, Query, Response, UploadFile
from pydantic import Field

from cluster.gate.bearers import present_person
from cluster.model.answers import Erasure, Forgotten
from cluster.model.names import ERASED
from cluster.model.status import Checkup, Status
from cluster.registry.administering import Describe
from cluster.registry.enrolling import EnrolPolicy
from cluster.registry.identifying import Identify
from cluster.remote.queue.messages import decode_answer
from irisgrid.gallery.enrolment import EnrolTerms, enrol_together
from irisgrid.gallery.results import Enrolment, Identification
from irisgrid.gallery.searches import ProbeNotes, conclude, prepare, search
from irisgrid.http.forms import Call, Context, EnrolForm, Form, Key, SearchForm, sample_of
from irisgrid.http.guard import GuardedRoute, needs
from irisgrid.http.problems import public_reason
from irisgrid.inputs.extractor import usable
from irisgrid.research.matching import Verification, compare_sets, verdict
from scheduler.found import Found
from scheduler.options import SearchOptions
from workers.errors import IrisgridError, UnknownSubject

router = APIRouter(prefix="/v1", route_class=GuardedRoute)


class VerifyForm(Form):
    first: UploadFile
    second: UploadFile
    fmr: float | None = Field(None, gt=0, lt=1, description="At most the policy's.")
    any_rotation: bool = False


@dataclass(frozen=True)
class Job:
    id: str
    state: Literal["waiting", "done"]
    result: Identification | None = None


@router.post("/subjects", **needs("enroll"))
def enroll(call: Call, form: Annotated[EnrolForm, File()], key: Key = None) -> list[Enrolment]:
    """Add a subject's usable images. If a file is damaged, or none is usable, nothing is added."""
    policy = EnrolPolicy(form.force, all_or_none=True, allow_erased=form.allow_erased)
    connection = call.once(key, "enroll", form).connection
    return enrol_together(connection, form.labelled(), EnrolTerms(policy))


@router.delete("/subjects", **needs("admin"))
def delete(
    call: Call, subject: Annotated[str, Query()], forget: bool = False, key: Key = None
) -> Forgotten | Erasure:
    """Remove a subject. `forget` also takes their names out of the cases and the events."""
    gallery = call.once(key, "forget" if forget else "delete", subject)
    (erasure,) = gallery.forget(subject) if forget else gallery.delete(subject).erasures
    if not erasure.found:
        raise UnknownSubject(erasure.reason)
    return erasure


@router.post("/identify", **needs("search"))
def identify(call: Call, form: Annotated[SearchForm, File()]) -> Identification:
    """Search for the person whose eye or eyes these are, and wait for the answer."""
    return search(call.gallery.connection, form.probe(), form.options())


@router.post("/jobs", status_code=202, **needs("search"))
def submit_job(
    call: Call, form: Annotated[SearchForm, File()], response: Response, key: Key = None
) -> Job:
    """Begin a search, to be collected from `Location` within an hour of its end."""
    request, notes = prepare(call.gallery.connection, form.probe(), form.options())
    job = call.request_id(key, "job", form) or request.id
    request = replace(request, id=job, caller=call.caller, token=call.token)
    call.jobs.submit(request, {"caller": call.caller, "probe": notes})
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
    probe = ProbeNotes(*notes["probe"])
    try:
        found = _without_the_erased(call, decode_answer(Identify, answer))
        result = conclude(probe, found)
    except IrisgridError as error:
        result = Identification(probe.name, "error", public_reason(error))
    return Job(job, "done", result)


def _without_the_erased(call: Context, found: Found) -> Found:
    """An answer may be collected long after it was given."""
    with call.engine.store.snapshot() as moment:
        people = [present_person(moment, person) for person in found.people]
    names = (person.name if person else ERASED for person in people)
    matches = (replace(m, subject=name) for m, name in zip(found.matches, names, strict=True))
    return replace(found, matches=tuple(matches))


@router.delete("/jobs/{job}", **needs("search"))
def cancel_job(call: Call, job: str) -> Job:
    """End a job, unless it is done already."""
    if poll_job(call, job).state == "waiting":
        call.jobs.cancel(job)
    return poll_job(call, job)


@router.post("/verify", **needs("search"))
def verify(call: Call, form: Annotated[VerifyForm, File()]) -> Verification:
    """Say whether two files show the same person. It looks at no one who is enrolled."""
    fmr = call.engine.store.state().policy.fmr_for(form.fmr, by_token=True)
    first, second = (
        usable(call.gallery.connection.extractor(sample_of(f))) for f in (form.first, form.second)
    )
    found = call.in_turn(lambda: compare_sets(first, second, form.any_rotation)[0])
    return verdict(found, SearchOptions(fpir=fmr))


@router.get("/status", **needs(None))
def status(call: Call) -> Status:
    """The gallery's size and the cluster's health."""
    return call.engine.run(Describe())


@router.post("/check", **needs("admin"))
def check(call: Call, repair: bool = False) -> Checkup:
    """Verify every record. With `repair`, remove the damaged ones."""
    return call.gallery.check(repair)
