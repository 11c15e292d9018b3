"""Opening and closing cases. Two subjects who match are in an open case, or were found distinct."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from cluster.gate.admission import compare_with, recalled
from cluster.gate.bearers import ids_of, line_of_merges, present_id, present_person
from cluster.gate.remarks import Remarks
from cluster.model.capture import DatedRecord, NewCapture, Origin
from cluster.model.case import CaseOutcome, Party, StoredCase
from cluster.model.eyes import references
from cluster.model.person import OtherName, Person
from cluster.store import Writer
from scheduler.found import Match
from scheduler.rule import Judgement


class Docket:
    def __init__(self, writer: Writer, caller: str, remarks: Remarks) -> None:
        self._writer, self._books = writer, writer.books
        self._caller, self._remarks = caller, remarks
        #: Cases with higher numbers were opened by this write.
        self._last_earlier = writer.state().last_case

    def open(
        self, parties: Sequence[Party], waiting: Sequence[DatedRecord] = (), **details: Any
    ) -> StoredCase:
        """Given `waiting` captures, the first party is an applicant. `details` are the case's."""
        first, number, now = parties[0], self._writer.new_case_number(), int(time.time())
        case = StoredCase(
            number, (*parties,), bool(waiting), now, self._caller, waiting=len(waiting), **details
        )
        self._books.cases.begin(case)
        if waiting:
            own = [replace(one, record=replace(one.record, subject=first.name)) for one in waiting]
            self._books.waiting.keep(number, own)
        if waiting and not self._writer.people_with_ids([first.person]):
            self._books.names.put(
                OtherName(first.person, first.name, "waiting", first.person, number)
            )
        names, blanks = [party.name for party in parties], " and ".join(["{}"] * len(parties))
        self._remarks.add(f"Case {number} was opened for {blanks}", *names, case=number)
        return case

    def close(self, case: StoredCase, outcome: CaseOutcome, **details: Any) -> StoredCase:
        """No captures wait with a case once it is closed."""
        if case.waiting:
            self._books.waiting.discard(case.number)
            self._writer.count_erasure()
        now = int(time.time())
        closed = replace(
            case, waiting=0, outcome=outcome, settled=now, settled_by=self._caller, **details
        )
        self._books.cases.put(closed)
        if outcome in ("superseded", "erased"):
            why = "has changed" if outcome == "superseded" else "was erased"
            self._remarks.add(
                f"Case {case.number} was closed, as someone in it {why}", case=case.number
            )
        return closed

    def waiting_in(self, case: StoredCase) -> list[NewCapture]:
        """Once admitted, they go back to whoever gave them if that one's merge is undone."""
        merged = line_of_merges(self._writer, case.given_by)[:-1] if case.given_by else []
        origins = tuple(Origin(person, None) for person in merged)
        waiting = map(NewCapture.moved, self._books.waiting.of(case))
        return [replace(capture, origins=origins) for capture in waiting]

    def mark_reopened(self, case: StoredCase, following: int) -> None:
        self._books.cases.put(replace(case, reopened_as=following))

    def raise_pairs(
        self, person: Person, matches: Mapping[int, Match], **details: Any
    ) -> dict[int, StoredCase]:
        """See that the subject has a case with each of these others, and return those cases."""
        cases = self.answers_for(person.id) if matches else {}
        for other, match in matches.items():
            if other != person.id and other not in cases:
                cases[other] = self.open(
                    [Party(person.id, person.name), Party.of(other, match)], **details
                )
        return {other: cases[other] for other in matches if other != person.id}

    def answers_for(self, person: int) -> dict[int, StoredCase]:
        """By other person, the case that tells them from this one, or is open for the pair."""
        own, answers = ids_of(self._writer, person), dict[int, StoredCase]()
        for case in self._books.cases.of(own):
            is_distinct = case.outcome == "distinct" and not case.reopened_as
            if is_distinct or not (case.outcome or case.has_applicant):
                answers |= {present_id(self._writer, n): case for n in case.across_from(own)}
        return answers

    def renew(self, changed: Mapping[int, bool]) -> None:
        """Supersede the open cases of these people. Each comes with whether they lost a capture."""
        own = self._books.cases.of(changed)
        stale = [case for case in own if not case.outcome and case.number <= self._last_earlier]
        waiting = {case.number: self._books.waiting.of(case) for case in stale if case.waiting}
        # All are closed first, so that none is taken for the answer to another.
        for closed in [self.close(case, "superseded") for case in stale]:
            has_lost = any(changed.get(party.person) for party in closed.parties)
            following = self._ask_again(closed, waiting.get(closed.number, ()), has_lost)
            self._books.cases.put(
                replace(closed, next_case=following.number if following else None)
            )

    def ask_after_parting(self, holder: int, gone: int) -> None:
        """Whoever was found distinct from the one who has gone is no longer so from the holder."""
        people = self._writer.people_with_ids({holder, *self.answers_for(gone)})
        person = people.pop(holder)
        for other in people.values():
            if (found := self._compare(person, other)) and found.is_match:
                best = max((eye.pair for eye in found.eyes), key=lambda pair: pair.score)
                match = Match(other.name, None, found.score, best.rotation_deg, best.orientation)
                self.raise_pairs(person, {other.id: match}, threshold=found.threshold)

    def as_today(self, parties: Sequence[Party], apart_from: int) -> list[Party]:
        """Those of the parties who are enrolled, under their present ids and names."""
        found: dict[int, Party] = {}
        for party in parties:
            if (person := present_person(self._writer, party.person)) and person.id != apart_from:
                found.setdefault(person.id, replace(party, person=person.id, name=person.name))
        return list(found.values())

    def _ask_again(
        self, case: StoredCase, waiting: Sequence[DatedRecord], has_lost: bool
    ) -> StoredCase | None:
        person = present_person(self._writer, giver := case.given_by or case.first.person)
        if case.given_by and not person:
            return None
        first = Party(person.id, person.name) if person else case.first
        if not (suspects := self.as_today(case.suspects, first.person)):
            return None
        if waiting:
            given_by = None if giver == first.person else giver
            return self.open([first, *suspects], waiting, given_by=given_by, **case.terms)
        (other,) = suspects
        if not person or (has_lost and not self._still_match(person, other.person, case.threshold)):
            return None
        return self.raise_pairs(person, {other.person: other.match}, **case.terms)[other.person]

    def _still_match(self, person: Person, other: int, threshold: float | None) -> bool:
        found = self._compare(person, self._writer.people_with_ids([other])[other])
        return bool(found and found.score >= min(found.threshold, threshold or found.threshold))

    def _compare(self, person: Person, other: Person) -> Judgement | None:
        """By any of their captures, as a search for duplicates has it."""
        own = recalled(self._writer, person, references(person.captures))
        return compare_with(self._writer, own, other.captures)
