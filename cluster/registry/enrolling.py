"""Bulk enrolment, which leaves the check for duplicates to `dedupe`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from cluster.gate.admission import Offer, Terms, compare_with
from cluster.gate.bearers import WAS_ERASED, Bearer, bearers_of, objection_to
from cluster.gate.gate import Gate
from cluster.model.answers import Intake
from cluster.model.capture import Measures, NewCapture, Noise, Records
from cluster.model.event import Account, Words, counted, listing, say
from cluster.model.names import canonical
from cluster.model.person import Person
from cluster.request import Write
from cluster.store import Reader
from workers.errors import InvalidRequest, WrongEye

_ENROLLED, _THERE = Intake("enrolled"), Intake("already_enrolled")


@dataclass(frozen=True)
class EnrolPolicy:
    #: Add an image even if it does not show that it is its subject's eye.
    force: bool = False
    #: If one record is refused, raise, and add none.
    all_or_none: bool = False
    #: Add nothing to a subject who was enrolled by an earlier request.
    only_new_subjects: bool = False
    allow_erased: bool = False


@dataclass(frozen=True)
class Enrol(Write[tuple[Intake, ...], tuple[Intake, ...]]):
    """Add records. Those of one subject are judged together, so the majority is kept."""

    action = "enrol"

    records: Records
    measures: Measures = ()
    noise: Noise = ()
    policy: EnrolPolicy = field(default_factory=EnrolPolicy)
    #: How many other images came with them and could not be used.
    unusable: int = 0

    @property
    def creates(self) -> bool:
        return bool(self.records) or not self.unusable

    @cached_property
    def captures(self) -> list[NewCapture]:
        return list(map(NewCapture.of, self.records))

    def prepare(self) -> None:
        _ = self.captures

    def change(self, gate: Gate) -> tuple[Intake, ...]:
        intakes: dict[int, Intake] = {}
        people = self._people(gate, intakes)
        terms, admissions = Terms(self.policy.force, bulk=True), []
        for person, places in people:
            admission = gate.consider(person, [self.captures[n] for n in places], terms)
            intakes.update(zip(places, map(_intake, admission.offers), strict=True))
            admissions += [admission] if admission.taken else []
        memo = tuple(intakes[place] for place in range(len(self.records)))
        refused = [
            one for one in self.answer(gate.moment, memo) if one.status in ("rejected", "error")
        ]
        if refused and self.policy.all_or_none:
            kind = WrongEye if "force" in str(refused[0].objection) else InvalidRequest
            raise kind(refused[0].objection)
        # Nothing is remembered of a request whose every image was refused.
        if len(refused) < len(memo) or not (memo or self.unusable):
            gate.settings.declare(self.measures, self.noise)
        gate.admit_all(admissions)
        return memo

    def answer(self, moment: Reader, memo: tuple[Intake, ...]) -> tuple[Intake, ...]:
        return tuple(
            replace(one, objection=f"for {record.subject!r}, {one.objection}")
            if one.objection
            else one
            for record, one in zip(self.records, memo, strict=True)
        )

    def question(self) -> Words:
        if not (self.records or self.unusable):
            return say(f"keep {counted(len(self.measures), 'measurement')}")
        images = counted(len(self.records) + self.unusable, "image")
        if not self.records:
            return say(f"enrol {images}")
        return (f"enrol {images} of ", *listing(self._names))

    def account(self, answer: tuple[Intake, ...]) -> Account:
        kinds = (
            "unconfirmed" if one.objection and one.status == "enrolled" else one.status
            for one in answer
        )
        counts = Counter(kinds) + Counter(unusable=self.unusable)
        words = ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in counts.items())
        outcome = "mixed" if len(counts) > 1 else next(iter(counts), "done")
        return Account(outcome, say(words or "done"), self._names)

    @cached_property
    def _names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(canonical(record.subject) for record in self.records))

    def _people(self, gate: Gate, intakes: dict[int, Intake]) -> list[tuple[Person, list[int]]]:
        """Each person with the places of their records. Any others are put in `intakes`."""
        given: dict[str, list[int]] = {}
        for place, record in enumerate(self.records):
            given.setdefault(record.subject, []).append(place)
        people: dict[int | str, tuple[Person, list[int]]] = {}
        for name, bearer in bearers_of(gate.moment, given).items():
            found = self._person(gate, name, bearer, given[name])
            if isinstance(found, Intake):
                intakes.update(dict.fromkeys(given[name], found))
            else:
                people.setdefault(found.id or found.name, (found, []))[1].extend(given[name])
        found_people = [(person, sorted(places)) for person, places in people.values()]
        return sorted(found_people, key=lambda pair: pair[1])

    def _person(
        self, gate: Gate, name: str, bearer: Bearer, places: Sequence[int]
    ) -> Person | Intake:
        subject = bearer.subject
        if subject and bearer.other:
            # An old folder still has a name that has since been merged or changed.
            found = compare_with(gate.moment, [self.captures[n] for n in places], subject.captures)
            subject = subject if found and found.is_match else None
        if subject:
            return _THERE if self.policy.only_new_subjects else subject
        if objection := objection_to(name, bearer, self.policy.allow_erased):
            return Intake("rejected" if objection is WAS_ERASED else "error", objection)
        return gate.newcomer(name, bearer, self.policy.allow_erased)


def _intake(offer: Offer) -> Intake:
    if offer.refusal:
        advice = ". Check the name and the label, or force the enrolment" if offer.fit else ""
        return Intake("error", f"this image {offer.refusal}{advice}")
    if offer.fit and not offer.capture.eye_number:
        why = (
            f"this image {offer.fit.objection}. It is kept as unconfirmed, and authenticates no one"
        )
        return Intake("enrolled", why)
    return _ENROLLED if offer.fit else _THERE
