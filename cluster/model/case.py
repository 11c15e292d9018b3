"""A case: a suspicion that two names are one person, and its outcome.

The question of a case never changes. When its people do, it is superseded by a new one, so that a
decision is about what its reviewer saw. Nor does a decision change: reopening makes a new case too.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cluster.model.checked import Checked, numbering, rate
from cluster.model.event import as_iso
from scheduler.found import Match
from scheduler.options import SearchOptions
from workers.label import Eye
from workers.template.orientation import Orientation

CaseNumber = Annotated[int, numbering("a case")]
Decision = Literal["merged", "distinct", "refused"]
#: A case is `erased` along with one of its people, and `superseded` when one of them has changed.
CaseOutcome = Literal[Decision, "erased", "superseded"]


@dataclass(frozen=True)
class DuplicateCheck(Checked):
    """How someone is checked against everyone else. A case keeps the one that opened it."""

    #: The share of newcomers who may get a false case. None leaves it to the policy.
    fpir: Annotated[float, rate("FPIR", "1e-4")] | None = None
    any_rotation: bool = False

    @property
    def options(self) -> SearchOptions:
        return SearchOptions(all=True, fpir=self.fpir, any_rotation=self.any_rotation)


USUAL_CHECK = DuplicateCheck()


@dataclass(frozen=True)
class Party:
    """One of the people in a case, as they were when it was opened."""

    person: int
    name: str
    #: How the case's first party matches this one.
    eye: Eye | None = None
    score: float = 0.0
    rotation_deg: float = 0.0
    orientation: Orientation = "upright"

    @classmethod
    def of(cls, person: int, match: Match) -> "Party":
        return cls(person, *vars(match).values())

    @property
    def match(self) -> Match:
        return Match(self.name, self.eye, self.score, self.rotation_deg, self.orientation)


@dataclass(frozen=True)
class StoredCase:
    number: int
    #: An applicant and whoever they may be, best first; or else two subjects. An applicant is a
    #: newcomer, or a subject who has come with their second eye.
    parties: tuple[Party, ...]
    has_applicant: bool
    #: Times are in seconds since 1970.
    opened: int
    opened_by: str
    #: The score that a match needed, if that is known.
    threshold: float | None = None
    check: DuplicateCheck = USUAL_CHECK
    #: How many of the applicant's captures wait with the case, and why one eye was enough.
    waiting: int = 0
    exception: str | None = None
    outcome: CaseOutcome | None = None
    #: The id of the party who stayed in a merge.
    merged_into: int | None = None
    settled: int | None = None
    settled_by: str | None = None
    note: str = ""
    #: The case in which the question went on, if this one did not end it.
    next_case: int | None = None
    #: The case that asks again, if the decision has been undone. That one keeps the reason.
    reopened_as: int | None = None
    reopened_because: str = ""
    #: Who gave the waiting captures, if they have since been merged into the applicant.
    given_by: int | None = None

    @property
    def first(self) -> Party:
        return self.parties[0]

    @property
    def suspects(self) -> tuple[Party, ...]:
        return self.parties[1:]

    @property
    def terms(self) -> dict[str, Any]:
        """What a case keeps that goes on from this one."""
        return {"threshold": self.threshold, "check": self.check, "exception": self.exception}

    def across_from(self, people: set[int]) -> set[int]:
        """The ids that the case sets against any of these."""
        suspects = {party.person for party in self.suspects}
        if self.first.person in people:
            return suspects
        return {self.first.person} if suspects & people else set()


@dataclass(frozen=True)
class Case:
    """A case as users see it."""

    case: int
    #: The applicant, if there is one, comes first. The names are those that the reviewer saw.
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
    outcome: CaseOutcome | None
    merged_into: str | None
    settled: str | None
    settled_by: str | None
    note: str
    #: The case in which the question went on, if this one did not end it.
    next_case: int | None
    #: The case that asks again, if the decision has been undone.
    reopened_as: int | None
    #: Why, if this case asks again about a decision that was undone.
    reopened_because: str

    @classmethod
    def of(cls, case: StoredCase) -> "Case":
        return cls(
            case.number,
            tuple(party.name for party in case.parties),
            max(party.score for party in case.suspects),
            as_iso(case.opened),
            case.opened_by,
            case.first.name if case.has_applicant else None,
            tuple(party.match for party in case.suspects),
            case.threshold,
            case.outcome,
            next((p.name for p in case.parties if p.person == case.merged_into), None),
            as_iso(case.settled),
            case.settled_by,
            case.note,
            case.next_case,
            case.reopened_as,
            case.reopened_because,
        )
