"""What the store keeps of a case: a suspicion that two names are one person, and its outcome."""

from dataclasses import dataclass
from typing import Literal

from workers.eyes import Eye
from workers.template.orientation import Orientation

#: The first three are a reviewer's decisions. A case is `erased` along with one of its people, and
#: `superseded` when a merge has left its question to another case.
Outcome = Literal["merged", "distinct", "refused", "erased", "superseded"]
#: Stands for a name that has been taken out of the record. No subject can have it.
FORGOTTEN = ""


@dataclass(frozen=True)
class CaseParty:
    """One of the people in a case."""

    #: Their name when the case was opened, and their name after any merges since.
    name: str
    subject: str
    #: False for an applicant who waits or was refused, and for someone who has been erased.
    enrolled: bool = True
    #: How the case's first party matches this one.
    score: float = 0.0
    eye: Eye | None = None
    rotation_deg: float = 0.0
    orientation: Orientation = "upright"
    #: An earlier case has found this one distinct from the first party.
    cleared: bool = False


@dataclass(frozen=True)
class StoredCase:
    number: int
    #: The applicant, or the first of a pair of subjects, and then whoever they may be.
    parties: tuple[CaseParty, ...]
    has_applicant: bool
    #: Times are in seconds since 1970.
    opened: int
    opened_by: str
    #: The score that a match needed, if that is known.
    threshold: float | None = None
    #: How many of the applicant's captures wait with the case.
    waiting: int = 0
    outcome: Outcome | None = None
    settled: int | None = None
    settled_by: str | None = None
    note: str = ""
    #: The case in which the question went on, if this one did not end it.
    next_case: int | None = None

    @property
    def suspects(self) -> list[CaseParty]:
        """Those whom the first party may be."""
        return [party for party in self.parties[1:] if not party.cleared]

    @property
    def names(self) -> set[str]:
        """Every name under which the case can be found."""
        return {name for p in self.parties for name in (p.name, p.subject)} - {FORGOTTEN}

    def keeps_waiting(self, name: str) -> bool:
        return bool(self.waiting) and self.parties[0].name == name

    def tells_apart(self, a: str, b: str) -> bool:
        """Whether it has settled that two enrolled subjects are different people."""
        first = self.parties[0]
        return first.enrolled and any(
            {first.subject, other.subject} == {a, b}
            for other in self.parties[1:]
            if other.enrolled and (other.cleared or self.outcome == "distinct")
        )

    def asks_about(self, a: str, b: str) -> bool:
        """Whether it is an open case of these two enrolled subjects."""
        is_open_pair = not self.outcome and not self.has_applicant
        return is_open_pair and {party.subject for party in self.parties} == {a, b}
