"""The gate. A write reads as it likes, but changes people only through here."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from cluster.gate.admission import STRICTLY, Admission, Terms, consider, probes_of
from cluster.gate.bearers import Bearer, bearer_of, objection_to
from cluster.gate.docket import Docket
from cluster.gate.erasure import Eraser
from cluster.gate.parting import part
from cluster.gate.remarks import Remarks
from cluster.gate.replay import replay
from cluster.model.capture import NewCapture, StoredCapture
from cluster.model.case import USUAL_CHECK, DuplicateCheck
from cluster.model.event import counted
from cluster.model.names import canonical
from cluster.model.person import OtherName, Person, Withdrawal
from cluster.model.policy import Policy
from cluster.search.screening import Screening
from cluster.store import Reader, Revision, Writer
from scheduler.found import Match
from scheduler.options import SearchOptions
from workers.errors import AgainstPolicy, InvalidRequest
from workers.template.template import Template

ScanKey = tuple[frozenset[bytes], DuplicateCheck]
#: The scans that have been made for one request.
Scans = dict[ScanKey, Screening]


class ScanNeeded(Exception):
    """It ends the write, which is begun again once the gallery has been scanned."""

    def __init__(self, key: ScanKey, probes: Sequence[Template], options: SearchOptions) -> None:
        self.key, self.probes, self.options = key, probes, options


class Suspects(NamedTuple):
    """Whom some captures match, by id and best first."""

    matches: dict[int, Match]
    threshold: float
    #: Why finding no one means nothing, if that is so.
    too_poor: str | None


class Settings(Protocol):
    """What a write may change directly, as it is no part of anyone's identity."""

    def declare(self, names: Sequence[str], noise: Sequence[float]) -> None: ...

    def drop_measure(self, name: str) -> None: ...

    def set_policy(self, policy: Policy) -> None: ...

    def note_dedupe(self, upto: int) -> None: ...

    def rewrap_key(self) -> None: ...


class Gate:
    """One write's. It notes whom the write changes, and `finish` does what follows from that."""

    def __init__(self, writer: Writer, caller: str, by_token: bool, scans: Scans) -> None:
        self._writer, self._by_token, self._scans = writer, by_token, scans
        self.moment: Reader = writer
        self.settings: Settings = writer
        self.remarks = Remarks()
        self.docket = Docket(writer, caller, self.remarks)
        self.eraser = Eraser(writer, self.docket)
        self._suspects: dict[ScanKey, Suspects] = {}
        #: By id: the captures that someone has gained, and whether a changed person has lost any.
        self._gained: dict[int, tuple[list[NewCapture], DuplicateCheck]] = {}
        self._changed: dict[int, bool] = {}

    def check_as_allowed(self, asked: DuplicateCheck) -> DuplicateCheck:
        """A token may ask for neither more false cases than the policy allows, nor so few that
        someone who is there would be missed.
        """
        state = self.moment.state()
        fpir = state.policy.fpir_for(asked.fpir, self._by_token)
        if self._by_token:
            fpir = max(fpir, state.policy.strictest_fpir(state.templates))
        return replace(asked, fpir=fpir)

    def suspects(self, captures: Sequence[NewCapture], check: DuplicateCheck) -> Suspects:
        """Check some captures against everyone who is enrolled."""
        key = frozenset(capture.digest for capture in captures), check
        if key not in self._suspects:
            if not ((scan := self._scans.get(key)) and scan.covers(self.moment)):
                probes = [capture.record.template for capture in probes_of(captures)]
                raise ScanNeeded(key, probes, self.check_as_allowed(check).options)
            self._suspects[key] = Suspects(scan.matches(self.moment), scan.threshold, scan.too_poor)
        return self._suspects[key]

    def newcomer(
        self, name: str, bearer: Bearer, allow_erased: bool = False, person: int = 0
    ) -> Person:
        """Someone who is not stored yet, under a name that must be free. `bearer` is the name's."""
        return Person(person, self._free(name, bearer, allow_erased, person))

    def new_id(self) -> int:
        """For an applicant."""
        return self._writer.new_id()

    def consider(
        self,
        person: Person,
        captures: Sequence[NewCapture],
        terms: Terms = STRICTLY,
        without: Collection[int] = (),
    ) -> Admission:
        return consider(self.moment, person, captures, terms, without)

    def objection_to(self, admission: Admission) -> str | None:
        """Why the policy does not allow the person these captures, if that is so.

        Whoever falls short of it already is only kept from getting worse.
        """
        policy, before = self.moment.state().policy, admission.person.captures
        kept = (capture for capture in before if capture.number not in admission.without)
        after: list[NewCapture | StoredCapture] = [*kept, *admission.taken]
        if after and not policy.can_find(after) and (not before or policy.can_find(before)):
            return (
                "the captures are too poor to be found again among the "
                f"{policy.planned_people:,} people that the registry plans for"
            )
        has_both = {1, 2} <= {capture.eye_number for capture in after}
        if policy.both_eyes and not (before or has_both or admission.exception):
            return "the registry's policy needs both eyes, or else the reason for an exception"
        return None

    def admit(self, admission: Admission, check: DuplicateCheck = USUAL_CHECK) -> Person:
        """Store the captures that are taken. Unless in bulk, they are checked against everyone."""
        (person,) = self.admit_all([admission], check)
        return person

    def admit_all(
        self, admissions: Sequence[Admission], check: DuplicateCheck = USUAL_CHECK
    ) -> list[Person]:
        revisions = list(map(self._revision, admissions))
        added = (capture for one in revisions for capture in one.added)
        self._writer.declare([name for one in added for name in one.record.measurements], ())
        stored = self._writer.revise(revisions)
        for admission, revision, person in zip(admissions, revisions, stored, strict=True):
            self._note(admission, revision.before, person, check)
        return stored

    def take_away(self, person: Person, captures: Collection[StoredCapture]) -> Person:
        kept = tuple(capture for capture in person.captures if capture not in captures)
        if not (kept or person.exception):
            raise InvalidRequest(
                f"this is the only capture of {person.name!r}: replace it, or delete the subject"
            )
        self._note_change(person.id, has_lost=True)
        return self._writer.revise([Revision(person, person._replace(captures=kept))])[0]

    def annotate(self, person: Person, captures: Sequence[NewCapture]) -> Person:
        """Store some of the person's own captures again, with other measurements or origins."""
        held = {(capture.number, capture.digest, capture.eye_number) for capture in person.captures}
        assert held >= {(new.number, new.digest, new.eye_number) for new in captures}
        numbers = {capture.number for capture in captures}
        kept = tuple(capture for capture in person.captures if capture.number not in numbers)
        return self._writer.revise([Revision(person, person._replace(captures=kept), captures)])[0]

    def rename(self, person: Person, name: str, allow_erased: bool = False) -> None:
        name = self._free(name, bearer_of(self.moment, name), allow_erased, person.id)
        if name != person.name:
            self._writer.revise([Revision(person, person._replace(name=name))])
            self._writer.books.names.put(OtherName(person.id, person.name, "renamed", person.id))
            self._note_change(person.id)

    def absorb(self, name: OtherName) -> None:
        """Make someone's name another of its holder's. Their captures must be admitted there."""
        gone = self.moment.people_with_ids([name.person]).values()
        self._writer.revise([Revision(person, None) for person in gone])
        self._writer.books.names.put(name)
        if name.was_enrolled:
            self._note_change(name.person)
            self._note_change(name.holder)

    def release(self, name: OtherName, holder: Person) -> tuple[Person, list[NewCapture]]:
        """Undo `absorb`. Return the person, and the captures that are yet to be admitted."""
        returned = part(self._writer, holder, name)
        if not returned:
            raise InvalidRequest(
                f"no capture of {holder.name!r} is known to have come with this merge: they were "
                "deleted, or an earlier release made it. Move captures with `correct --move`"
            )
        if not (self.moment.people_with_ids([holder.id])[holder.id].captures or holder.exception):
            raise InvalidRequest(
                f"{holder.name!r} would be left with no capture: rename them instead"
            )
        person = self.newcomer(name.name, bearer_of(self.moment, name.name), person=name.person)
        self._writer.books.names.remove([name])
        self._note_change(holder.id, has_lost=True)
        self.docket.ask_after_parting(holder.id, person.id)
        return person._replace(exception=name.exception), returned

    def refuse(self, applicant: int) -> None:
        names = self._writer.books.names
        waiting = [name for name in names.borne_by([applicant]) if name.fate == "waiting"]
        names.put(*(replace(name, fate="refused") for name in waiting))

    def replay(self, withdrawals: Sequence[Withdrawal]) -> tuple[int, int]:
        """Carry out those that the gallery has not seen. Return how many people and tokens went."""
        return replay(self._writer, self.eraser, self.docket, withdrawals)

    def finish(self) -> None:
        """Supersede the cases that the write has outdated, and open those that it calls for."""
        found = {key: self.suspects(*gain) for key, gain in self._gained.items()}
        if self._changed:
            self.docket.renew(self._changed)
        for key, suspects in found.items():
            people = self.moment.people_with_ids([key, *suspects.matches])
            matches = {n: match for n, match in suspects.matches.items() if n in people}
            check = self._gained[key][1]
            self.docket.raise_pairs(people[key], matches, threshold=suspects.threshold, check=check)

    def _note_change(self, person: int, has_lost: bool = False) -> None:
        self._changed[person] = has_lost or self._changed.get(person, False)

    def _free(self, name: str, bearer: Bearer, allow_erased: bool, person: int) -> str:
        """The name as it is stored, if this person may take it."""
        other, is_own = bearer.other, bool(bearer.subject and bearer.subject.id == person)
        if other and other.person == person:
            self._writer.books.names.remove([other])
        elif not is_own and (objection := objection_to(name, bearer, allow_erased)):
            raise InvalidRequest(f"the name {name!r} cannot be taken: {objection}")
        elif other:
            self._writer.books.names.put(replace(other, is_passed_on=True))
        if bearer.is_erased:
            self.eraser.allow_back(name)
        return canonical(name)

    def _revision(self, admission: Admission) -> Revision:
        person, terms = admission.person, admission.terms
        is_stored = person.captures or (person.id and self.moment.people_with_ids([person.id]))
        before = person if is_stored else None
        is_bound = admission.taken and not (terms.bulk or terms.force or terms.keep_all)
        if is_bound and (objection := self.objection_to(admission)):
            raise AgainstPolicy(f"for {person.name!r}, {objection}")
        going = {*admission.without, *(capture.number for capture in admission.confirmed)}
        kept = tuple(capture for capture in person.captures if capture.number not in going)
        # The store gives a newcomer the number of their first record, if they have one.
        key = person.id or (0 if admission.taken else self.new_id())
        return Revision(
            before,
            person._replace(id=key, captures=kept, exception=admission.exception),
            [*admission.taken, *admission.confirmed],
        )

    def _note(
        self, admission: Admission, before: Person | None, person: Person, check: DuplicateCheck
    ) -> None:
        taken = admission.taken
        if taken and not admission.terms.bulk:
            self._gained[person.id] = taken, check
            digests = {capture.digest for capture in taken}
            self.remarks.captures += [c.number for c in person.captures if c.digest in digests]
        # Another capture of an eye that a reviewer has seen changes nothing of their question.
        eyes = {capture.eye_number for capture in before.trusted} if before else set()
        has_news = any(new.eye_number not in eyes or new.standing == "forced" for new in taken)
        if before and (has_news or admission.without):
            pictures = {capture.digest for capture in person.captures}
            self._note_change(person.id, any(c.digest not in pictures for c in before.captures))
        if forced := [capture for capture in taken if capture.standing == "forced"]:
            how = "force was used" if admission.terms.force else "followed one that was forced"
            captures = counted(len(forced), "capture")
            self.remarks.add(f"{captures} of {{}} did not fit, but {how}", person.name)
