"""At the desk: registering a person once only."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

from cluster.gate.admission import Admission, compare_waiting, compare_with
from cluster.gate.bearers import WAS_ERASED, Bearer, bearer_of, objection_to, present_id
from cluster.gate.gate import Gate, Suspects
from cluster.model.answers import Registration, RegistrationStatus
from cluster.model.capture import Measures, NewCapture, Noise, Records
from cluster.model.case import DuplicateCheck, Party, StoredCase
from cluster.model.checked import rate
from cluster.model.event import Account, Words, listing, say
from cluster.model.names import Name, Reason, canonical
from cluster.model.person import Person
from cluster.request import Write
from cluster.store import Reader
from scheduler.rule import Judgement
from workers.errors import InvalidRequest
from workers.template.problems import most_telling

_OTHER_EYE = (
    "this matches no eye that {} under this name, but may be that person's other eye, or too poor "
    "to tell: capture both eyes, and give them together"
)


@dataclass(frozen=True)
class _Memo:
    status: RegistrationStatus
    reason: str | None = None
    case: int | None = None
    #: The places of the records that are not kept, each with why.
    left_out: tuple[tuple[int, str], ...] = ()
    #: The places of those that better frames of their burst have made needless.
    spare: tuple[int, ...] = ()


@dataclass(frozen=True)
class Register(Write[Registration, _Memo]):
    """Enrol one person, unless they are there already. A known person may add their second eye."""

    action = "register"
    may_scan = True

    subject: Name
    records: Records
    measures: Measures = ()
    noise: Noise = ()
    #: Also consider someone who was erased, or whose captures were when they were refused.
    allow_erased: bool = False
    fpir: Annotated[float, rate("FPIR", "1e-4")] | None = None
    any_rotation: bool = False
    #: Why the person cannot give an iris, or both.
    exception: Reason | None = None
    #: What to call each record's image in the answer.
    called: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.records or self.exception):
            raise InvalidRequest("give at least one image, or the reason for an exception")

    @property
    def creates(self) -> bool:
        return True

    @cached_property
    def captures(self) -> list[NewCapture]:
        return list(map(NewCapture.of, self.records))

    def prepare(self) -> None:
        _ = self.captures

    def change(self, gate: Gate) -> _Memo:
        given = gate.consider(Person(0, self.subject), self.captures).of_best_takes()
        spare = tuple(place for place, offer in enumerate(given.offers) if offer.is_spare)
        return replace(self._decide(gate, given), spare=spare)

    def _decide(self, gate: Gate, given: Admission) -> _Memo:
        check = gate.check_as_allowed(DuplicateCheck(self.fpir, self.any_rotation))
        bearer = bearer_of(gate.moment, self.subject)
        if tied := [offer.fit for offer in given.offers if offer.fit and offer.fit.is_tied]:
            why = "the images are not all of one person's two eyes, as they are labelled"
            if tied[0].kind == "mislabelled":
                why = "one eye is given as both the left and the right: capture each eye"
            return _Memo("rejected", why, left_out=_left_out(given))
        if bearer.waits_in:
            return self._while_waiting(gate.moment, given, bearer.waits_in)
        if bearer.subject and (memo := self._if_known(gate, bearer, bearer.subject, given, check)):
            return memo
        if objection := objection_to(self.subject, bearer, self.allow_erased):
            return _Memo("rejected" if objection is WAS_ERASED else "error", objection)
        return replace(self._newcomer(gate, bearer, given, check), left_out=_left_out(given))

    def answer(self, moment: Reader, memo: _Memo) -> Registration:
        names = [
            *self.called,
            *(f"image {n + 1}" for n in range(len(self.called), len(self.records))),
        ]
        reasons = [memo.reason, *(f"{names[place]} {why}" for place, why in memo.left_out)]
        case = moment.books.cases.find(memo.case) if memo.case else None
        if memo.status in ("already_enrolled", "enrolled"):
            reasons.insert(0, bearer_of(moment, self.subject).whereabouts)
        if case and case.outcome == "refused":
            reasons.insert(0, f"refused in case {case.number}")
        suspects = case.suspects if case and memo.status == "duplicate" else ()
        reason, matches = "; ".join(filter(None, reasons)), (party.match for party in suspects)
        used = [r.template for place, r in enumerate(self.records) if place not in memo.spare]
        problems = most_telling(name for template in used for name in template.problems)
        camera = tuple(dict.fromkeys(name for template in used for name in template.camera))
        said = (reason or None, problems, (*matches,), memo.case, camera, len(memo.spare))
        return Registration(self.subject, memo.status, *said)

    def question(self) -> Words:
        irises = "one eye" if self.records else "no iris"
        how = f", with {irises} by exception" if self.exception else ""
        how += ", even if erased" if self.allow_erased else ""
        return say("register {}" + how, canonical(self.subject))

    def account(self, answer: Registration) -> Account:
        words = say(answer.status.replace("_", " ").replace("error", "the name cannot be taken"))
        if answer.candidates:
            words += (" of ", *listing(match.subject for match in answer.candidates))
        names, scores = [m.subject for m in answer.candidates], [m.score for m in answer.candidates]
        cases = (answer.case,) if answer.case else ()
        return Account(answer.status, words, (*names,), cases, score=max(scores, default=None))

    def _while_waiting(self, moment: Reader, given: Admission, case: int) -> _Memo:
        (waits,) = moment.books.cases.numbered([case])
        waiting = list(map(NewCapture.moved, moment.books.waiting.of(waits)))
        found = compare_waiting(given.taken, waiting) if given.taken else None
        if found and found.is_match:
            return _Memo("duplicate", case=case)
        return _unlike(found, f"waits, in case {case},")

    def _if_known(
        self, gate: Gate, bearer: Bearer, subject: Person, given: Admission, check: DuplicateCheck
    ) -> _Memo | None:
        """None if the name is free for someone else."""
        found = compare_with(gate.moment, given.taken, subject.trusted)
        # Someone who was registered with no iris has nothing to match but their present name.
        has_no_iris = not (subject.captures or bearer.other)
        if not (has_no_iris or (found and found.is_match)):
            return None if bearer.was_renamed else _unlike(found, "is enrolled")
        offered = gate.consider(subject, self.captures).of_best_takes()
        left_out, new = _left_out(offered, but_for="mislabelled"), offered.of_new_eyes()
        if not new.taken:
            merged_in = bearer.other.case if bearer.other else None
            return _Memo("already_enrolled", None, merged_in, left_out)
        if has_no_iris and (refusal := self._against_policy(gate, new)):
            return refusal
        for case in gate.moment.books.cases.of([subject.id]):
            if case.waiting and case.first.person == subject.id:
                return _Memo("duplicate", case=case.number)
        suspects = gate.suspects(new.taken, check)
        answers = gate.docket.answers_for(subject.id)
        known = {subject.id, *(other for other, case in answers.items() if case.outcome)}
        if others := {n: match for n, match in suspects.matches.items() if n not in known}:
            case = self._hold(gate, subject, new, suspects._replace(matches=others), check)
            return _Memo("duplicate", case=case.number, left_out=left_out)
        gate.settings.declare(self.measures, self.noise)
        gate.admit(replace(new, exception=self.exception), check)
        return _Memo("enrolled", "a new eye is added to this subject", left_out=left_out)

    def _newcomer(
        self, gate: Gate, bearer: Bearer, given: Admission, check: DuplicateCheck
    ) -> _Memo:
        suspects = gate.suspects(given.taken, check) if given.taken else Suspects({}, 0, None)
        if suspects.matches and (refused := self._refused_before(gate.moment, bearer, suspects)):
            return _Memo("duplicate", case=refused)
        if suspects.too_poor and not suspects.matches:
            return _Memo("rejected", suspects.too_poor)
        if not suspects.matches and (refusal := self._against_policy(gate, given)):
            return refusal
        person = gate.newcomer(self.subject, bearer, self.allow_erased)
        if suspects.matches:
            case = self._hold(gate, person._replace(id=gate.new_id()), given, suspects, check)
            return _Memo("duplicate", case=case.number)
        gate.settings.declare(self.measures, self.noise)
        gate.admit(replace(given, person=person, exception=self.exception), check)
        return _Memo("enrolled")

    def _against_policy(self, gate: Gate, given: Admission) -> _Memo | None:
        if objection := gate.objection_to(replace(given, exception=self.exception)):
            return _Memo("rejected", objection)
        return None

    def _hold(
        self, gate: Gate, person: Person, given: Admission, found: Suspects, check: DuplicateCheck
    ) -> StoredCase:
        gate.settings.declare(self.measures, self.noise)
        gate.settings.declare([name for r in self.records for name in r.measurements], ())
        parties = [
            Party(person.id, person.name),
            *(Party.of(*pair) for pair in found.matches.items()),
        ]
        waiting = [capture.dated for capture in given.taken]
        terms = {"threshold": found.threshold, "check": check, "exception": self.exception}
        return gate.docket.open(parties, waiting, **terms)

    def _refused_before(self, moment: Reader, bearer: Bearer, suspects: Suspects) -> int | None:
        """The case in which a reviewer has refused this name, for these very subjects."""
        other = bearer.other
        if self.allow_erased or not (other and other.fate == "refused" and other.case):
            return None
        (case,) = moment.books.cases.numbered([other.case])
        known = {present_id(moment, party.person) for party in case.suspects}
        return case.number if suspects.matches.keys() <= known else None


def _left_out(admission: Admission, but_for: str | None = None) -> tuple[tuple[int, str], ...]:
    offers = enumerate(admission.offers)
    return tuple(
        (n, o.refusal) for n, o in offers if o.refusal and not (o.fit and o.fit.kind == but_for)
    )


def _unlike(found: Judgement | None, where: str) -> _Memo:
    if not found:
        return _Memo("error", f"someone {where} under this name already")
    if found.verdict == "different":
        return _Memo("error", f"someone with other eyes {where} under this name")
    return _Memo("rejected", f"cannot tell: {_OTHER_EYE.format(where)}")
