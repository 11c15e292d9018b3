"""What a registry answers. As JSON, these are the lines that `--json` prints."""

from dataclasses import dataclass
from typing import Literal

from cluster.model.answers import as_iso
from cluster.model.case import Outcome, StoredCase
from cluster.model.names import ERASED
from scheduler.results import Match
from workers.eyes import Eye


@dataclass(frozen=True)
class Registration:
    subject: str | None
    status: Literal["enrolled", "already_enrolled", "duplicate", "rejected", "error"]
    #: Why the person was not enrolled, or why one of their several images could not be used.
    reason: str | None = None
    problems: tuple[str, ...] = ()
    #: Whom a duplicate matches, best first.
    candidates: tuple[Match, ...] = ()
    case: int | None = None


@dataclass(frozen=True)
class EyeScore:
    """The best comparison of one of the eyes that were presented."""

    #: The label of the enrolled capture that it matches. If it matches none, its own label.
    eye: Eye | None
    score: float
    #: The number of the enrolled capture that is most like it.
    capture: int


@dataclass(frozen=True)
class Authentication:
    subject: str
    status: Literal["match", "no_match", "unknown_subject", "rejected", "error"]
    reason: str | None = None
    #: Of all the eyes together. These two are None if nothing was compared.
    score: float | None = None
    threshold: float | None = None
    eyes: tuple[EyeScore, ...] = ()


@dataclass(frozen=True)
class Case:
    case: int
    #: The applicant, if there is one, comes first. An open case follows its people through merges.
    subjects: tuple[str, ...]
    score: float
    #: Times are in ISO 8601.
    opened: str | None
    opened_by: str
    #: Who asked to be registered. None in a case of two enrolled subjects.
    applicant: str | None
    #: How the first subject matches each of the others, best first.
    candidates: tuple[Match, ...]
    threshold: float | None
    #: None while the case is open.
    outcome: Outcome | None
    merged_into: str | None
    settled: str | None
    settled_by: str | None
    note: str
    #: The case in which the question went on, if this one did not end it.
    next_case: int | None

    @classmethod
    def of(cls, case: StoredCase) -> "Case":
        first, best = case.parties[0], dict[str, Match]()
        for party in sorted(case.suspects, key=lambda party: -party.score):
            name = (party.name if case.outcome else party.subject) or ERASED
            match = Match(name, party.eye, party.score, party.rotation_deg, party.orientation)
            best.setdefault(name, match)
        name = (first.name if case.outcome else first.subject) or ERASED
        return cls(
            case.number,
            (name, *best),
            max(match.score for match in best.values()),
            as_iso(case.opened),
            case.opened_by,
            name if case.has_applicant else None,
            tuple(best.values()),
            case.threshold,
            case.outcome,
            (first.subject or ERASED) if case.outcome == "merged" else None,
            as_iso(case.settled),
            case.settled_by,
            case.note,
            case.next_case,
        )


@dataclass(frozen=True)
class ListedSubject:
    subject: str
    templates: int


@dataclass(frozen=True)
class CaptureDetails:
    capture: int
    eye: Eye | None
    #: When it was enrolled, in ISO 8601, if that is known.
    time: str | None
    source: str
    #: The score that a good capture of the same eye can be expected to reach against it.
    quality: int
    problems: tuple[str, ...]
    measurements: dict[str, float]


@dataclass(frozen=True)
class SubjectRecord:
    """All that is kept of a subject, but for the irises themselves."""

    subject: str
    #: Each from the first capture that has it.
    measurements: dict[str, float]
    captures: tuple[CaptureDetails, ...]
    cases: tuple[Case, ...]


@dataclass(frozen=True)
class Forgotten:
    subject: str
    #: How many templates were erased, and how many audit entries had the name.
    deleted: int
    audit_entries: int


@dataclass(frozen=True)
class Copied:
    subject: str
    status: Literal["copied", "already_there", "error"]
    #: How many were added.
    templates: int = 0
    reason: str | None = None
