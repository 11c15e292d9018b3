"""A registry's front desk: registering and authenticating."""

from typing import Annotated

from fastapi import APIRouter, File, UploadFile
from pydantic import Field

from cluster.model.answers import Authentication, Registration
from irisgrid.gallery import desk
from irisgrid.http.forms import Call, Key, LabelledForm
from irisgrid.http.guard import GuardedRoute, needs
from workers.reading.limits import MAX_BURST

router = APIRouter(prefix="/v1", route_class=GuardedRoute)


class RegisterForm(LabelledForm):
    image: list[UploadFile] = Field(
        [], max_length=MAX_BURST, description="None with an `exception`."
    )
    exception: str | None = Field(None, description="Why they cannot give an iris, or both.")
    allow_erased: bool = Field(False, description="Also consider someone who was erased.")
    fpir: float | None = Field(None, gt=0, lt=1, description="At most the policy's.")
    any_rotation: bool = False


class AuthenticateForm(LabelledForm):
    fmr: float | None = Field(None, gt=0, lt=1, description="At most the policy's.")
    any_rotation: bool = False


@router.post("/register", **needs("register"))
def register(call: Call, form: Annotated[RegisterForm, File()], key: Key = None) -> Registration:
    """Enrol a person, unless they are there already, in which case a case is opened."""
    options = form.model_dump(include=set(desk.RegisterOptions.__annotations__))
    connection = call.once(key, "register", form).connection
    return desk.register(connection, form.subject, form.labelled(), **options)


@router.post("/authenticate", **needs("authenticate"))
def authenticate(call: Call, form: Annotated[AuthenticateForm, File()]) -> Authentication:
    """Say whether the images show the subject who is claimed."""
    return desk.authenticate(call.gallery.connection, form.labelled(), form.fmr, form.any_rotation)
