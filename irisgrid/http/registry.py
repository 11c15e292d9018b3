"""A registry's daily work: registering, authenticating, cases, records and corrections."""

import itertools
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, File, Query, Request, Response, UploadFile
from pydantic import ConfigDict, Field, FiniteFloat, Json, TypeAdapter

from cluster.model.names import canonical
from cluster.registry import browsing, moving
from cluster.registry.answers import (
    Authentication,
    Case,
    Copied,
    ListedSubject,
    Registration,
    SubjectRecord,
)
from cluster.store.audit import AuditEntry
from irisgrid.gallery.office import seconds_of
from irisgrid.http.forms import Call, Form, Key, LabelledForm, sample_of
from irisgrid.http.guard import GuardedRoute, needs
from workers.errors import InvalidRequest, UnknownSubject
from workers.eyes import Eye

router = APIRouter(prefix="/v1", route_class=GuardedRoute)

#: One less than a page, so that a look at the next line tells whether there is one.
Limit = Annotated[int, Query(gt=0, lt=browsing.MAX_PAGE)]
#: A list of one, since only a container takes these settings.
_PARCELS = TypeAdapter(
    list[moving.ExportedSubjects],
    config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"),
)


class RegisterForm(LabelledForm):
    allow_erased: bool = Field(False, description="Also consider someone who was erased.")
    fpir: float | None = Field(None, gt=0, lt=1, description="1e-4 by default.")
    any_rotation: bool = False


class AuthenticateForm(LabelledForm):
    fmr: float | None = Field(None, gt=0, lt=1, description="1e-6 by default.")
    any_rotation: bool = False


class ResolveForm(Form):
    """One of the first three."""

    merge_into: str | None = None
    distinct: bool = False
    refuse: bool = False
    note: str = ""


class ReplaceForm(Form):
    subject: str
    capture: int = Field(gt=0, lt=2**31)
    image: UploadFile
    eye: Eye | None = None
    force: bool = False


class RelabelForm(Form):
    subject: str
    labels: Json[dict[Annotated[int, Field(gt=0, lt=2**31)], Eye | None]] = Field(
        description='A JSON object, such as {"1": "right", "2": "left"}.'
    )
    force: bool = False


class RemeasureForm(Form):
    subject: str
    measurements: Json[dict[str, FiniteFloat | None]] = Field(
        description="A JSON object. A null erases the measurement."
    )


class ImportForm(Form):
    export: UploadFile = Field(description="What `GET /v1/export` gave.")
    allow_erased: bool = False


@dataclass(frozen=True)
class SubjectPage:
    subjects: list[ListedSubject]
    #: The `start` of the next page, if there is one.
    next: str | None


@dataclass(frozen=True)
class CasePage:
    cases: list[Case]
    #: The `after` of the next page, if there is one.
    next: int | None


@dataclass(frozen=True)
class AuditPage:
    entries: tuple[AuditEntry, ...]
    #: The `start` of the next page, if there is one.
    next: float | None


@dataclass(frozen=True)
class Token:
    name: str
    rights: list[str]


@router.get("/token", **needs(None))
def token(request: Request) -> Token:
    """The name and rights of the token that asks."""
    return Token(request.state.caller, request.state.rights)


@router.post("/register", **needs("register"))
def register(call: Call, form: Annotated[RegisterForm, File()], key: Key = None) -> Registration:
    """Enrol a person, unless they are there already, in which case a case is opened."""
    options = form.model_dump(include={"allow_erased", "fpir", "any_rotation"})
    return call.once(key, "register", form).register_samples(form.labelled(), **options)


@router.post("/authenticate", **needs("authenticate"))
def authenticate(call: Call, form: Annotated[AuthenticateForm, File()]) -> Authentication:
    """Say whether the images show the subject who is claimed."""
    return call.gallery.authenticate_samples(form.labelled(), form.fmr, form.any_rotation)


@router.get("/subjects", **needs("list"))
def list_subjects(call: Call, start: str = "", limit: Limit = 100) -> SubjectPage:
    """Subjects in the order of their names, from `start` on."""
    found = list(call.gallery.list(start, limit + 1))
    return SubjectPage(found[:limit], found[limit].subject if found[limit:] else None)


@router.get("/subject", **needs("show"))
def show(call: Call, subject: str) -> SubjectRecord:
    """A subject's captures, measurements and cases. It shows no iris."""
    return call.gallery.show(subject)


@router.get("/cases", **needs("cases"))
def cases(call: Call, after: int = 0, limit: Limit = 100, settled: bool = False) -> CasePage:
    """The open cases, or the settled ones, oldest first."""
    found = list(call.gallery.cases(after, limit + 1, settled))
    return CasePage(found[:limit], found[limit - 1].case if found[limit:] else None)


@router.get("/cases/{case}", **needs("cases"))
def show_case(call: Call, case: int) -> Case:
    return call.gallery.case(case)


@router.post("/cases/{case}", **needs("resolve"))
def resolve(call: Call, case: int, form: Annotated[ResolveForm, File()], key: Key = None) -> Case:
    """Settle a case. If it has been settled in another way, the answer is 409."""
    return call.once(key, "resolve", case, form).resolve(case, **form.model_dump())


@router.delete("/captures", **needs("correct"))
def delete_capture(
    call: Call, subject: str, capture: Annotated[int, Query(gt=0, lt=2**31)], key: Key = None
) -> SubjectRecord:
    return call.once(key, "delete capture", subject, capture).delete_capture(subject, capture)


@router.post("/captures", **needs("correct"))
def replace_capture(
    call: Call, form: Annotated[ReplaceForm, File()], key: Key = None
) -> SubjectRecord:
    """Put an image in a capture's place."""
    return call.once(key, "replace", form).replace_capture(
        form.subject, form.capture, sample_of(form.image), eye=form.eye, force=form.force
    )


@router.post("/labels", **needs("correct"))
def relabel(call: Call, form: Annotated[RelabelForm, File()], key: Key = None) -> SubjectRecord:
    return call.once(key, "relabel", form).relabel(form.subject, form.labels, form.force)


@router.post("/measurements", **needs("correct"))
def remeasure(call: Call, form: Annotated[RemeasureForm, File()], key: Key = None) -> SubjectRecord:
    return call.once(key, "remeasure", form).remeasure(form.subject, form.measurements)


@router.get("/audit", **needs("audit"))
def audit(
    call: Call, subject: str | None = None, since: datetime | None = None, start: FiniteFloat = 0
) -> AuditPage:
    """The audit record in order of time: all of it, or the entries that name a subject."""
    page = call.gallery.run(browsing.Audit(max(start, seconds_of(since)), subject))
    return AuditPage(page.entries, page.next)


@router.get("/export", response_model=None, **needs("export"))
def export(call: Call, subjects: Annotated[list[str], Query()]) -> Response:
    """Some subjects' strips and measurements, for `POST /v1/import`. It holds enrolled irises."""
    parcel = call.gallery.run(moving.Export(tuple(subjects)))
    held = parcel.by_subject()
    if unknown := [name for name in subjects if name not in held and canonical(name) not in held]:
        raise UnknownSubject.named(unknown[0])
    return Response(_PARCELS.dump_json([parcel]), media_type="application/json")


@router.post("/import", **needs("import"))
def import_subjects(
    call: Call, form: Annotated[ImportForm, File()], key: Key = None
) -> list[Copied]:
    """Add subjects that another gallery has exported. It makes no check for duplicates."""
    try:
        (parcel,) = _PARCELS.validate_json(form.export.file.read())
    except ValueError:
        raise InvalidRequest("this file is not what `GET /v1/export` gives") from None
    gallery = call.once(key, "import", form)
    return list(gallery.add_parcel(parcel, form.allow_erased, itertools.count()).values())
