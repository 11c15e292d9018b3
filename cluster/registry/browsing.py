"""Looking through a registry: its subjects, their irises and its cases, a page at a time."""

from dataclasses import dataclass, replace
from typing import Annotated, TypeVar

from cluster.control import RequestControl
from cluster.gate.bearers import aliases_of, case_numbered, ids_of, subject_named
from cluster.model.answers import (
    CaptureDetails,
    EnrolledImage,
    ListedSubject,
    Recapture,
    SubjectRecord,
)
from cluster.model.case import Case, CaseNumber
from cluster.model.event import Account, Words, as_iso, counted, listing, say
from cluster.model.names import Name, canonical, check_name
from cluster.model.person import Person
from cluster.request import Read
from cluster.search.resources import Resources
from cluster.store import Reader
from workers.errors import InvalidRequest

MAX_PAGE = 1000

Listed = TypeVar("Listed", bound=ListedSubject)


def _check_page(limit: int) -> None:
    if not 0 < limit <= MAX_PAGE:
        raise InvalidRequest(f"a page has 1 to {MAX_PAGE:,} lines")


def _check_start(name: str) -> None:
    if name:
        check_name(name)


PageSize = Annotated[int, _check_page]


@dataclass(frozen=True)
class _Listing(Read[tuple[Listed, ...]]):
    """Subjects in the order of their names."""

    action = "list subjects"

    #: Begin at this name, or just after it.
    start: Annotated[str, _check_start] = ""
    skip_start: bool = False
    limit: PageSize = MAX_PAGE

    def account(self, answer: tuple[Listed, ...]) -> Account:
        return _shown(len(answer), "name")


@dataclass(frozen=True)
class List(_Listing[ListedSubject]):
    def carry_out(self, resources: Resources, control: RequestControl) -> tuple[ListedSubject, ...]:
        rows = resources.store.names_from(self.start, self.limit + 1)
        wanted = [row for row in rows if not (self.skip_start and row[0] == self.start)]
        return tuple(ListedSubject(*row) for row in wanted[: self.limit])


@dataclass(frozen=True)
class ToRecapture(_Listing[Recapture]):
    """Only those who should be captured again."""

    def carry_out(self, resources: Resources, control: RequestControl) -> tuple[Recapture, ...]:
        store, found = resources.store, list[Recapture]()
        policy, page = store.state().policy, List(self.start, self.skip_start)
        while len(found) < self.limit and (listed := page.carry_out(resources, control)):
            control.proceed()
            for name, person in store.people_named([one.subject for one in listed]).items():
                if reason := policy.why_to_recapture(person.captures):
                    found.append(Recapture(name, len(person.captures), reason))
            page = List(listed[-1].subject, skip_start=True)
        return tuple(found[: self.limit])


@dataclass(frozen=True)
class Show(Read[SubjectRecord]):
    action = "show"

    subject: Name

    def carry_out(self, resources: Resources, control: RequestControl) -> SubjectRecord:
        with resources.store.snapshot() as moment:
            return record_of(moment, subject_named(moment, self.subject))

    def question(self) -> Words:
        return say("show the record of {}", canonical(self.subject))

    def account(self, answer: SubjectRecord) -> Account:
        return Account("shown", say("shown"))


@dataclass(frozen=True)
class Fetch(Read[tuple[EnrolledImage, ...]]):
    """A subject's templates: none if the subject is not enrolled."""

    action = "show irises"
    shows_irises = True

    subject: Name

    def carry_out(self, resources: Resources, control: RequestControl) -> tuple[EnrolledImage, ...]:
        with resources.store.snapshot() as moment:
            person = moment.people_named([self.subject]).get(self.subject)
            captures = person.by_number if person else []
            records = moment.records_of(self.subject, captures)
        return tuple(map(EnrolledImage.of, records, (capture.number for capture in captures)))

    def question(self) -> Words:
        return say("show the irises of {}", canonical(self.subject))

    def account(self, answer: tuple[EnrolledImage, ...]) -> Account:
        return replace(
            _shown(len(answer), "capture"), captures=tuple(one.capture for one in answer)
        )


@dataclass(frozen=True)
class Cases(Read[tuple[Case, ...]]):
    """The open cases, or the settled ones, oldest first."""

    action = "list cases"

    after: CaseNumber = 0
    limit: PageSize = MAX_PAGE
    settled: bool = False

    def carry_out(self, resources: Resources, control: RequestControl) -> tuple[Case, ...]:
        with resources.store.snapshot() as moment:
            return tuple(
                map(Case.of, moment.books.cases.page(self.settled, self.after, self.limit))
            )

    def account(self, answer: tuple[Case, ...]) -> Account:
        return _shown(len(answer), "settled case" if self.settled else "open case")


@dataclass(frozen=True)
class ShowCase(Read[Case]):
    action = "show case"

    case: CaseNumber

    def carry_out(self, resources: Resources, control: RequestControl) -> Case:
        with resources.store.snapshot() as moment:
            return Case.of(case_numbered(moment, self.case))

    def question(self) -> Words:
        return say(f"show case {self.case}")

    def account(self, answer: Case) -> Account:
        words = ("shown, with ", *listing(answer.subjects))
        return Account("shown", words, answer.subjects, (self.case,))


@dataclass(frozen=True)
class WaitingImages:
    applicant: str
    images: tuple[EnrolledImage, ...]


@dataclass(frozen=True)
class FetchApplicant(Read[WaitingImages]):
    """The captures that wait with a case: none once it is settled."""

    action = "show irises"
    shows_irises = True

    case: CaseNumber

    def carry_out(self, resources: Resources, control: RequestControl) -> WaitingImages:
        with resources.store.snapshot() as moment:
            waiting = moment.books.waiting.of(case := case_numbered(moment, self.case))
        images = (EnrolledImage.of(dated, number) for number, dated in enumerate(waiting, 1))
        return WaitingImages(case.first.name, tuple(images))

    def question(self) -> Words:
        return say(f"show the irises that wait in case {self.case}")

    def account(self, answer: WaitingImages) -> Account:
        return replace(
            _shown(len(answer.images), "capture"), subjects=(answer.applicant,), cases=(self.case,)
        )


def record_of(moment: Reader, person: Person) -> SubjectRecord:
    measures = moment.state().measures
    captures = tuple(
        CaptureDetails(
            *(c.number, c.eye, as_iso(c.time), c.source, c.quality, c.problems, measures.of(c)),
            *(c.standing, c.eye_number),
        )
        for c in person.by_number
    )
    first = {k: v for capture in reversed(captures) for k, v in capture.measurements.items()}
    cases = tuple(map(Case.of, moment.books.cases.of(ids_of(moment, person.id))))
    return SubjectRecord(
        person.name, first, captures, cases, (*aliases_of(moment, person.id),), person.exception
    )


def _shown(count: int, thing: str) -> Account:
    return Account("shown", say(f"showed {counted(count, thing)}"))
