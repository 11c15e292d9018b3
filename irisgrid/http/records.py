"""Subjects' records: reading, correcting, exporting and importing them."""

import itertools
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, File, Query, Response, UploadFile
from pydantic import ConfigDict, Field, FiniteFloat, Json, TypeAdapter

from cluster.model.answers import Copied, ListedSubject, Recapture, SubjectRecord
from cluster.model.names import canonical
from cluster.registry.moving import Export, ExportedSubjects
from irisgrid.gallery.transfers import add_parcel
from irisgrid.http.forms import Call, Form, Key, Limit, sample_of
from irisgrid.http.guard import GuardedRoute, needs
from workers.errors import InvalidRequest, UnknownSubject
from workers.label import Eye

router = APIRouter(prefix="/v1", route_class=GuardedRoute)

CaptureNumber = Annotated[int, Field(gt=0, lt=2**31)]
#: A list of one, since only a container takes these settings.
_PARCELS = TypeAdapter(
    list[ExportedSubjects], config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
)


class ReplaceForm(Form):
    subject: str
    capture: CaptureNumber
    image: UploadFile
    eye: Eye | None = None
    force: bool = False


class MoveForm(Form):
    subject: str
    capture: CaptureNumber
    other: str = Field(description="The subject whose eye it is.")
    force: bool = False


class RenameForm(Form):
    subject: str
    name: str = Field(description="The new one.")
    allow_erased: bool = False


class RelabelForm(Form):
    subject: str
    labels: Json[dict[CaptureNumber, Eye | None]] = Field(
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
    decrypt: bool = Field(
        False, description="Let an encrypted gallery's subjects into a plain one."
    )


@dataclass(frozen=True)
class SubjectPage:
    subjects: list[ListedSubject]
    #: The `start` of the next page, if there is one.
    next: str | None


@dataclass(frozen=True)
class RecapturePage:
    subjects: list[Recapture]
    next: str | None


@router.get("/subjects", **needs("list"))
def list_subjects(call: Call, start: str = "", limit: Limit = 100) -> SubjectPage:
    """Subjects in the order of their names, from `start` on."""
    found = list(call.gallery.list(start, limit + 1))
    return SubjectPage(found[:limit], found[limit].subject if found[limit:] else None)


@router.get("/recaptures", **needs("list"))
def recaptures(call: Call, start: str = "", limit: Limit = 100) -> RecapturePage:
    """Those of the subjects who might not be found again, and why."""
    found = list(call.gallery.to_recapture(start, limit + 1))
    return RecapturePage(found[:limit], found[limit].subject if found[limit:] else None)


@router.get("/subject", **needs("show"))
def show(call: Call, subject: str) -> SubjectRecord:
    """A subject's captures and measurements and, with the right `cases`, their cases."""
    return call.visible(call.gallery.show(subject))


@router.delete("/captures", **needs("correct"))
def delete_capture(
    call: Call, subject: str, capture: Annotated[int, Query(gt=0, lt=2**31)], key: Key = None
) -> SubjectRecord:
    gallery = call.once(key, "delete capture", subject, capture)
    return call.visible(gallery.delete_capture(subject, capture))


@router.post("/captures", **needs("correct"))
def replace_capture(
    call: Call, form: Annotated[ReplaceForm, File()], key: Key = None
) -> SubjectRecord:
    """Put an image in a capture's place."""
    gallery, image = call.once(key, "replace", form), sample_of(form.image)
    return call.visible(
        gallery.replace_capture(form.subject, form.capture, image, eye=form.eye, force=form.force)
    )


@router.post("/moves", **needs("correct"))
def move_capture(call: Call, form: Annotated[MoveForm, File()], key: Key = None) -> SubjectRecord:
    """Give a misfiled capture to its owner."""
    return call.visible(call.once(key, "move", form).move_capture(**dict(form)))


@router.post("/names", **needs("correct"))
def rename(call: Call, form: Annotated[RenameForm, File()], key: Key = None) -> SubjectRecord:
    return call.visible(call.once(key, "rename", form).rename(**dict(form)))


@router.post("/labels", **needs("correct"))
def relabel(call: Call, form: Annotated[RelabelForm, File()], key: Key = None) -> SubjectRecord:
    return call.visible(call.once(key, "relabel", form).relabel(**dict(form)))


@router.post("/measurements", **needs("correct"))
def remeasure(call: Call, form: Annotated[RemeasureForm, File()], key: Key = None) -> SubjectRecord:
    return call.visible(call.once(key, "remeasure", form).remeasure(**dict(form)))


@router.get("/export", response_model=None, **needs("export"))
def export(call: Call, subjects: Annotated[list[str], Query()]) -> Response:
    """Some subjects' strips and measurements, for `POST /v1/import`. It holds enrolled irises."""
    parcel = call.gallery.connection.run(Export(tuple(subjects)))
    held = parcel.by_subject()
    if unknown := [name for name in subjects if name not in held and canonical(name) not in held]:
        raise UnknownSubject.named(unknown[0])
    return Response(_PARCELS.dump_json([parcel]), media_type="application/json")


@router.post("/import", **needs("import"))
def import_subjects(
    call: Call, form: Annotated[ImportForm, File()], key: Key = None
) -> list[Copied]:
    """Add subjects that another gallery has exported. It leaves duplicates to `dedupe`."""
    try:
        (parcel,) = _PARCELS.validate_json(form.export.file.read())
    except ValueError:
        raise InvalidRequest("this file is not what `GET /v1/export` gives") from None
    target = call.once(key, "import", form).connection
    return list(
        add_parcel(target, parcel, form.allow_erased, form.decrypt, itertools.count()).values()
    )
