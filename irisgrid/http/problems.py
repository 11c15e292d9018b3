"""Errors as `application/problem+json` (RFC 9457)."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from irisgrid.gallery.results import problems_in
from workers import errors

MEDIA_TYPE = "application/problem+json"
#: The first that fits gives the status and the `code`.
_KINDS = (
    (errors.RejectedImage, 422, "rejected"),
    (errors.UnreadableInput, 422, "unreadable"),
    (errors.UnknownSubject, 404, "unknown_subject"),
    (errors.UnknownCase, 404, "unknown_case"),
    (errors.AlreadySettled, 409, "settled"),
    (errors.AgainstPolicy, 422, "against_policy"),
    (errors.InvalidRequest, 422, "invalid"),
    (errors.Busy, 503, "busy"),
    (errors.TimedOut, 504, "timed_out"),
    (errors.Cancelled, 409, "cancelled"),
    (errors.DamagedGallery, 503, "damaged"),
    (errors.IrisgridError, 503, "unavailable"),
)

log = logging.getLogger("irisgrid")


class Problem(BaseModel):
    title: str
    status: int
    detail: str
    #: For programs: one of the codes of irisgrid's own errors, or else the title in lower case.
    code: str
    #: What is wrong with a rejected image.
    problems: tuple[str, ...] = ()
    #: The right that the token lacks, if that is why it was refused.
    right: str | None = None


class LacksRight(HTTPException):
    def __init__(self, right: str) -> None:
        super().__init__(403, f"this token lacks the right '{right}'")
        self.right = right


#: For OpenAPI.
RESPONSES: dict[int | str, dict[str, Any]] = {
    statuses: {
        "description": what,
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    for statuses, what in (("4XX", "The request is at fault"), ("5XX", "Busy or unavailable"))
}


def answer_with_problems(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, errors.IrisgridError, Exception):
        app.add_exception_handler(kind, _explain)


async def _explain(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, LacksRight):
        return _problem(error.status_code, error.detail, right=error.right)
    if isinstance(error, HTTPException):
        code = "busy" if error.detail.startswith("busy") else None
        return _problem(error.status_code, error.detail, code, error.headers)
    if isinstance(error, RequestValidationError):
        # The error's own text would quote the input.
        faults = (f"{'.'.join(map(str, e['loc'][1:]))}: {e['msg']}" for e in error.errors()[:5])
        return _problem(422, "; ".join(faults), "invalid")
    for kind, status, code in _KINDS:
        if isinstance(error, kind):
            return _problem(status, public_reason(error), code, problems=problems_in([error]))
    return _problem(500, "the service failed; its log says why")


def public_reason(error: Exception) -> str:
    """What went wrong with the store or the cluster can name hosts and people, so it is logged."""
    told = (errors.Busy, errors.TimedOut, errors.Cancelled)
    if not isinstance(error, errors.GalleryError | errors.ClusterError) or isinstance(error, told):
        return str(error)
    log.warning("an HTTP request failed", extra={"reason": str(error)})
    if isinstance(error, errors.DamagedGallery):
        return "the gallery is damaged; `irisgrid check` says what is affected"
    return "the cluster cannot answer now; its log says why"


def _problem(
    status: int,
    detail: str,
    code: str | None = None,
    headers: Mapping[str, str] | None = None,
    problems: tuple[str, ...] = (),
    right: str | None = None,
) -> JSONResponse:
    title = HTTPStatus(status).phrase
    code = code or title.lower().replace(" ", "_")
    detail = detail.encode(errors="replace").decode()
    body = Problem(
        title=title, status=status, detail=detail, code=code, problems=problems, right=right
    )
    retry = {"Retry-After": "1"} if status == 503 else {}
    return JSONResponse(body.model_dump(), status, {**retry, **(headers or {})}, MEDIA_TYPE)
