"""Whom a name stands for, and who someone is today, after merges, renamings and erasures."""

from collections.abc import Collection
from dataclasses import dataclass

from cluster.model.case import StoredCase
from cluster.model.names import ERASED, canonical
from cluster.model.person import OtherName, Person
from cluster.store import Reader
from workers.errors import UnknownCase, UnknownSubject

WAS_ERASED = (
    "this person was erased, or was taken for someone who was. To enrol them all the same, give "
    "--allow-erased"
)


@dataclass(frozen=True)
class Bearer:
    """What the registry knows under one name."""

    #: The subject of that name, or else the one who was merged or renamed from it.
    subject: Person | None = None
    #: If it is no subject's own name, what last became of it.
    other: OtherName | None = None
    is_erased: bool = False

    @property
    def waits_in(self) -> int | None:
        return self.other.case if self.other and self.other.fate == "waiting" else None

    @property
    def was_renamed(self) -> bool:
        """Such a name is free again, as it may have been a mistake."""
        return bool(self.other and self.other.fate == "renamed")

    @property
    def whereabouts(self) -> str | None:
        if self.waits_in:
            return f"an applicant of that name waits in case {self.waits_in}"
        if not (self.subject and self.other):
            return None
        if self.other.fate == "renamed":
            return f"that subject is now called {self.subject.name!r}"
        return f"that name was merged into {self.subject.name!r} in case {self.other.case}"


def objection_to(name: str, bearer: Bearer, allow_erased: bool) -> str | None:
    """Why someone new cannot have this name, if that is so. It names no one."""
    if canonical(name) == ERASED:
        return f"{ERASED} stands for those who were erased, and is no one's name"
    if bearer.is_erased and not allow_erased:
        return WAS_ERASED
    if bearer.waits_in:
        return f"someone else waits under this name, in case {bearer.waits_in}"
    if not bearer.subject or bearer.was_renamed:
        return None
    if bearer.other:
        return f"this name was merged into someone else's in case {bearer.other.case}"
    return "someone else is enrolled under this name"


def bearers_of(moment: Reader, names: Collection[str]) -> dict[str, Bearer]:
    bearers = {name: Bearer(person) for name, person in moment.people_named(names).items()}
    if not (unknown := [name for name in names if name not in bearers]):
        return bearers
    latest = {canonical(n.name): n for n in moment.books.names.named(unknown) if not n.is_passed_on}
    erased = moment.books.erased.of(unknown)
    for name in unknown:
        other = latest.get(canonical(name))
        leads_on = other and other.fate in ("merged", "renamed")
        subject = present_person(moment, other.holder) if other and leads_on else None
        bearers[name] = Bearer(subject, other, name in erased and not subject)
    return bearers


def bearer_of(moment: Reader, name: str) -> Bearer:
    return bearers_of(moment, [name])[name]


def subject_named(moment: Reader, name: str) -> Person:
    """The subject whose own name this is."""
    bearer = bearer_of(moment, name)
    if bearer.other or not bearer.subject:
        raise no_such_subject(name, bearer)
    return bearer.subject


def no_such_subject(name: str, bearer: Bearer) -> UnknownSubject:
    unknown, where = UnknownSubject.named(name), bearer.whereabouts
    return UnknownSubject(f"{unknown}. {where[0].upper()}{where[1:]}" if where else str(unknown))


def line_of_merges(moment: Reader, person: int) -> list[int]:
    """Their id, that of whoever they were merged into, and so on."""
    line = [person]
    while merged := [n for n in moment.books.names.borne_by(line[-1:]) if n.fate == "merged"]:
        line.append(merged[0].holder)
    return line


def present_id(moment: Reader, person: int) -> int:
    """The id of whoever this person has been merged into, or else their own."""
    return line_of_merges(moment, person)[-1]


def person_of(moment: Reader, bearer: Bearer) -> int | None:
    """The id of whoever a name stands for, even if they only wait, or are erased."""
    if bearer.subject:
        return bearer.subject.id
    return present_id(moment, bearer.other.holder) if bearer.other else None


def present_person(moment: Reader, person: int) -> Person | None:
    return next(iter(moment.people_with_ids([present_id(moment, person)]).values()), None)


def other_names_of(moment: Reader, person: int) -> list[OtherName]:
    """With those of everyone who has been merged into them."""
    names, holders = [], {person}
    while holders and (found := moment.books.names.held_by(holders)):
        names += found
        holders = {name.person for name in found} - holders
    return names


def ids_of(moment: Reader, person: int) -> set[int]:
    """Their own, and those of everyone who has been merged into them."""
    return {person, *(name.person for name in other_names_of(moment, person))}


def aliases_of(moment: Reader, person: int) -> list[str]:
    """Their other names, but for any that someone else has taken since."""
    return [name.name for name in other_names_of(moment, person) if not name.is_passed_on]


def names_of(moment: Reader, person: Person) -> set[str]:
    """Every name that they have had, whoever has it now."""
    return {person.name, *(name.name for name in other_names_of(moment, person.id))}


def case_numbered(moment: Reader, number: int) -> StoredCase:
    if not (case := moment.books.cases.find(number)):
        raise UnknownCase(f"there is no case {number}")
    return case
