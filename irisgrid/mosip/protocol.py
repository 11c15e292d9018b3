"""MOSIP's ABIS messages, version 1.1: checking requests, and shaping replies."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from cluster.model.names import MAX_NAMED

VERSION = "1.1"
PREFIX = "mosip.abis."
ACTIONS = ("insert", "identify", "delete", "ping", "pendingJobs", "referenceCount")
MAX_BYTES = 2 * 2**20


class Reason(IntEnum):
    INTERNAL = 1
    UNEXPECTED = 3
    BAD_STRUCTURE = 4
    NO_REFERENCE_ID = 5
    NO_REQUEST_ID = 6
    FETCH_FAILED = 7
    NO_URL = 8
    NO_TIME = 9
    REFERENCE_EXISTS = 10
    NO_DATA = 11
    REFERENCE_UNKNOWN = 12
    BAD_VERSION = 13
    BAD_ID = 14
    BAD_TIME = 15
    BAD_CBEFF = 16
    URL_EXPIRED = 17
    QUALITY = 18


class Failure(Exception):
    """The detail is for the log: MOSIP gets only the number."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        super().__init__(detail or reason.name.lower())
        self.reason = reason


class Flags(BaseModel):
    """Others, such as `flag1`, are for other makers' engines."""

    maxResults: int | None = Field(default=None, gt=0)
    #: -10 log10 of the rate.
    targetFPIR: float | None = Field(default=None, gt=0.01, le=300)


class Reference(BaseModel):
    #: MOSIP sends null for a namesake whose biometrics it has never sent to an ABIS.
    referenceId: str | None = Field(default=None, min_length=1)


class ReferenceGallery(BaseModel):
    model_config = ConfigDict(extra="forbid")
    referenceIds: list[Reference | None] | None = Field(default=None, max_length=MAX_NAMED)


class AbisRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")
    id: str | None = None
    version: str | None = None
    requestId: str | None = None
    requesttime: str | None = None
    referenceId: str | None = None
    url: str | None = Field(None, validation_alias=AliasChoices("referenceURL", "referenceUrl"))
    flags: Flags | None = None
    gallery: ReferenceGallery | None = None

    @property
    def action(self) -> str:
        return (self.id or "").removeprefix(PREFIX)

    @property
    def among(self) -> tuple[str, ...] | None:
        """The references that an identify is limited to. None means the whole gallery."""
        if not (self.gallery and self.gallery.referenceIds):
            return None
        names = (reference and reference.referenceId for reference in self.gallery.referenceIds)
        return tuple(dict.fromkeys(name for name in names if isinstance(name, str)))


def read_fields(body: bytes) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if len(body) <= MAX_BYTES and isinstance(fields := json.loads(body), dict):
            return {name: value for name, value in fields.items() if value is not None}
    return None


def parse(fields: dict[str, Any] | None) -> AbisRequest:
    try:
        request = AbisRequest.model_validate(fields)
    except ValidationError as error:
        raise Failure(Reason.BAD_STRUCTURE, str(error.errors()[0]["loc"])) from None
    action, named = request.action, bool(request.referenceId)
    for reason, fails in (
        (Reason.BAD_ID, action not in ACTIONS or request.id == action),
        (Reason.BAD_VERSION, request.version != VERSION),
        (Reason.NO_REQUEST_ID, not request.requestId),
        (Reason.NO_TIME, not request.requesttime),
        (Reason.BAD_TIME, not _is_time(request.requesttime or "")),
        (Reason.NO_REFERENCE_ID, action in ("insert", "delete") and not named),
        (Reason.NO_REFERENCE_ID, action == "identify" and not (named or request.url)),
        (Reason.NO_URL, action == "insert" and not request.url),
    ):
        if fails:
            raise Failure(reason)
    return request


def reply(fields: dict[str, Any] | None, outcome: dict[str, Any] | Failure) -> bytes:
    """Every value is a string."""
    echoed = {name: str((fields or {}).get(name, "")) for name in ("id", "requestId")}
    if isinstance(outcome, Failure):
        outcome = {"returnValue": "2", "failureReason": str(outcome.reason.value)}
    return json.dumps(
        {**echoed, "responsetime": timestamp(), "returnValue": "1", **outcome}
    ).encode()


def _is_time(text: str) -> bool:
    with suppress(ValueError):
        shaped = re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", text)
        return bool(shaped and datetime.fromisoformat(text))
    return False


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
