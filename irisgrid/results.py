"""What becomes of each input. As JSON, these are the lines that `--json` prints."""

from dataclasses import dataclass
from typing import Literal

from scheduler.results import Match
from workers.errors import IrisgridError, RejectedImage

Failure = Literal["rejected", "error"]


def failure_of(error: IrisgridError) -> Failure:
    return "rejected" if isinstance(error, RejectedImage) else "error"


@dataclass(frozen=True)
class Enrolment:
    source: str
    subject: str | None
    status: Literal["enrolled", "already_enrolled"] | Failure
    reason: str | None = None


@dataclass(frozen=True)
class Identification:
    probe: str
    status: Literal["match", "no_match"] | Failure
    #: Why the probe, or one of its several images, could not be used.
    reason: str | None = None
    candidates: tuple[Match, ...] = ()
    oracle_calls: int = 0
    scanned: int = 0
