"""What a registry answers. As JSON, these are the lines that `--json` prints."""

from dataclasses import dataclass, field
from typing import Literal

from cluster.model.capture import DatedRecord, Standing
from cluster.model.case import Case
from cluster.model.event import as_iso
from scheduler.found import Match
from scheduler.rule import Verdict
from workers.label import Eye
from workers.template.orientation import Orientation
from workers.template.template import Template

RegistrationStatus = Literal["enrolled", "already_enrolled", "duplicate", "rejected", "error"]
AuthenticationStatus = Literal[
    "match", "no_match", "unknown_subject", "locked", "rejected", "error"
]


@dataclass(frozen=True)
class Registration:
    subject: str | None
    status: RegistrationStatus
    #: Why the person was not enrolled, or why one of their several images was left out.
    reason: str | None = None
    problems: tuple[str, ...] = ()
    #: Whom a duplicate matches, best first.
    candidates: tuple[Match, ...] = ()
    case: int | None = None
    #: Like `problems`, but true of the whole camera.
    camera: tuple[str, ...] = ()
    #: How many frames of a burst were passed over for better ones.
    spare: int = 0


@dataclass(frozen=True)
class Intake:
    """What became of one record of a bulk enrolment."""

    status: Literal["enrolled", "already_enrolled", "rejected", "error"]
    #: Why it was refused, or is unconfirmed.
    objection: str | None = None


@dataclass(frozen=True)
class EyeScore:
    """The best comparison of one of the eyes that were presented."""

    #: The label of the enrolled capture that it matches. If it matches none, its own label.
    eye: Eye | None
    score: float
    #: The number of the enrolled capture that is most like it.
    capture: int
    verdict: Verdict


@dataclass(frozen=True)
class Authentication:
    #: Under their present name, if the one that was claimed has been merged or changed.
    subject: str
    status: AuthenticationStatus
    reason: str | None = None
    #: Of all the eyes together. These two are None if nothing was compared.
    score: float | None = None
    threshold: float | None = None
    eyes: tuple[EyeScore, ...] = ()
    verdict: Verdict = "cannot_tell"


@dataclass(frozen=True)
class Duplicate:
    """Two subjects who are one person, and the score of their best pair of templates."""

    subjects: tuple[str, str]
    score: float
    #: Which way round the one's best image is against the other's.
    orientation: Orientation = "upright"


@dataclass(frozen=True)
class ListedSubject:
    subject: str
    templates: int


@dataclass(frozen=True)
class Recapture(ListedSubject):
    """A subject who should be captured again."""

    reason: str


@dataclass(frozen=True)
class EnrolledImage:
    eye: Eye | None
    template: Template
    #: Its number among its subject's captures, from 1.
    capture: int
    #: When it was enrolled, in ISO 8601. None if that was before the gallery kept times.
    time: str | None
    #: The name of the file that it came from, if there was one.
    source: str

    @classmethod
    def of(cls, dated: DatedRecord, capture: int) -> "EnrolledImage":
        record = dated.record
        return cls(record.eye, record.template, capture, as_iso(dated.time), record.source)


@dataclass(frozen=True)
class CaptureDetails:
    capture: int
    eye: Eye | None
    #: When it was enrolled, in ISO 8601, if that is known.
    time: str | None
    source: str
    #: Its reach: the score that other captures of its eye can be relied on to reach.
    quality: int
    problems: tuple[str, ...]
    measurements: dict[str, float]
    standing: Standing
    #: Captures with the same number, 1 or 2, are of one eye. None unless it is confirmed or forced.
    eye_number: int | None


@dataclass(frozen=True)
class SubjectRecord:
    """All that is kept of a subject, but for the irises themselves."""

    subject: str
    #: Each from the first capture that has it.
    measurements: dict[str, float]
    captures: tuple[CaptureDetails, ...]
    cases: tuple[Case, ...]
    #: Those that were merged into this subject, or that it had before.
    other_names: tuple[str, ...] = ()
    #: Why they could not give an iris, or both.
    exception: str | None = None


@dataclass(frozen=True)
class Erasure:
    subject: str
    #: How many templates were erased under this name.
    deleted: int
    #: Whether there was anything to erase. If not, `reason` says why.
    found: bool = field(default=False, kw_only=True)
    reason: str | None = field(default=None, kw_only=True)
    #: The person's other names, which are erased with this one.
    other_names: tuple[str, ...] = field(default=(), kw_only=True)
    #: Applicants who were taken for this person, and whose waiting captures have gone too.
    applicants: tuple[str, ...] = field(default=(), kw_only=True)
    #: Subjects who were in an open case with this person. They stay, and may be the same person.
    may_remain: tuple[str, ...] = field(default=(), kw_only=True)


@dataclass(frozen=True)
class Forgotten(Erasure):
    #: How many events had one of the names.
    audit_entries: int


@dataclass(frozen=True)
class Copied:
    subject: str
    status: Literal["copied", "already_there", "error"]
    #: How many were added.
    templates: int = 0
    reason: str | None = None


@dataclass(frozen=True)
class Restored:
    templates: int
    #: Of what the backup held: people who have been erased since, and tokens that were revoked.
    erased_again: int
    revoked_again: int
