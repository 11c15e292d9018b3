"""What becomes of each input. As JSON, these are the lines that `--json` prints."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from irisgrid.drawing.markup import html_table
from scheduler.found import Match
from workers.errors import IrisgridError, RejectedImage
from workers.template.orientation import in_words
from workers.template.problems import most_telling

if TYPE_CHECKING:
    from cluster.model.answers import Erasure

Failure = Literal["rejected", "error"]


def failure_of(error: IrisgridError) -> Failure:
    return "rejected" if isinstance(error, RejectedImage) else "error"


def problems_in(outcomes: Iterable[object]) -> tuple[str, ...]:
    """What an operator is told of these templates and rejections. The rejections come first."""
    ordered = sorted(outcomes, key=lambda one: not isinstance(one, RejectedImage))
    return most_telling(name for one in ordered for name in getattr(one, "problems", ()))


def camera_in(outcomes: Iterable[object]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for one in outcomes for name in getattr(one, "camera", ())))


@dataclass(frozen=True)
class Enrolment:
    source: str
    subject: str | None
    status: Literal["enrolled", "already_enrolled"] | Failure
    reason: str | None = None
    problems: tuple[str, ...] = ()
    #: Like `problems`, but true of the whole camera.
    camera: tuple[str, ...] = ()


class Deleted(dict[str, int]):
    """How many templates each subject had."""

    def __init__(self, erasures: "Sequence[Erasure]") -> None:
        super().__init__((one.subject, one.deleted) for one in erasures)
        #: For each, what else went, and who may still be that person.
        self.erasures = tuple(erasures)


@dataclass(frozen=True)
class Identification:
    probe: str
    status: Literal["match", "no_match"] | Failure
    #: Why the probe, or one of its several images, could not be used.
    reason: str | None = None
    candidates: tuple[Match, ...] = ()
    oracle_calls: int = 0
    scanned: int = 0
    #: What is wrong with any of the probe's images, whether or not they could be used.
    problems: tuple[str, ...] = ()
    #: The score that a match needed. None if no search was made.
    threshold: float | None = None
    #: Like `problems`, but true of the whole camera.
    camera: tuple[str, ...] = ()

    def _repr_html_(self) -> str:
        facts = (self.probe, self.status.replace("_", " "), self.reason)
        needed = "" if self.threshold is None else f" (threshold {self.threshold:.1f})"
        heading = f"<p>{html.escape(': '.join(filter(None, facts)))}{needed}</p>"
        rows = [
            (
                *(match.subject, match.eye or "", f"{match.score:.1f}"),
                *(f"{match.rotation_deg:+.1f}", in_words(match.orientation)),
            )
            for match in self.candidates
        ]
        header = ("Subject", "Eye", "Score", "Rotation", "Way round")
        return heading + (html_table(header, rows) if rows else "")
