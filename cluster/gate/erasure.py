"""Erasing a person: their captures, what waits in their cases and, if need be, all their names."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cluster.gate.bearers import ids_of, other_names_of, present_id
from cluster.gate.docket import Docket
from cluster.gate.traces import remove_names, without_names
from cluster.model.case import StoredCase
from cluster.model.names import ERASED, digest_of_name
from cluster.model.person import OtherName, Withdrawal
from cluster.store import Revision, Writer


@dataclass(frozen=True)
class Erased:
    """What an erasure did."""

    deleted: int = 0
    #: The person's id, if the name was anyone's, and the open cases that closed with them.
    person: int | None = None
    cases: tuple[int, ...] = ()
    #: How many events lost a name, and whether MOSIP's list of unchecked references did.
    events: int = 0
    was_listed: bool = False
    other_names: tuple[str, ...] = ()


class _File(NamedTuple):
    """What the books have on a person, and on those who were merged into them."""

    ids: frozenset[int] = frozenset()
    names: Sequence[OtherName] = ()
    cases: Sequence[StoredCase] = ()


class Eraser:
    def __init__(self, writer: Writer, docket: Docket) -> None:
        self._writer, self._books, self._docket = writer, writer.books, docket

    def erase(self, person: int | None, name: str, forget: bool) -> Erased:
        """`person` may be a subject, an applicant, or someone who is erased but not forgotten."""
        file = self._file_on(person) if person else _File()
        names = {name, *(row.name for row in file.names if not row.is_passed_on)}
        was_listed, withdrawal = self.unlist(names), self._withdrawal(file, names, forget)
        erased, applicants = self._remove(person, file) if person else (Erased(), set[str]())
        if forget:
            self.forget([person] if person else [], names)
            events = self._writer.events.forget(set(withdrawal.names))
            erased = replace(erased, person=person, events=events)
        if erased.person or erased.events:
            applicants_digests = tuple(map(digest_of_name, applicants))
            newest = self._writer.state().newest
            self.withdraw(replace(withdrawal, applicants=applicants_digests, newest=newest))
        return replace(erased, was_listed=was_listed, other_names=tuple(sorted(names - {name})))

    def unlist(self, references: Collection[str]) -> bool:
        """Take them off MOSIP's list of the unchecked, and say whether any was there."""
        self._books.packets.remove(listed := self._books.packets.named(references))
        if listed:
            self._writer.count_erasure()
        return bool(listed)

    def revoke(self, token: bytes) -> None:
        self._writer.tokens.remove(token)
        # It has every scheduler bring its own record of erasures up to date.
        self._writer.count_erasure()
        self.withdraw(Withdrawal(0, uuid.uuid4().hex, token=token))

    def allow_back(self, name: str) -> None:
        marks = self._books.erased.of([name]).values()
        self._books.erased.put(*(replace(mark, state="lifted") for mark in marks))

    def remove(self, person: int) -> Erased:
        """As part of an erasure that is on record already."""
        return self._remove(person, self._file_on(person))[0]

    def forget(self, people: Collection[int], names: Collection[str]) -> None:
        """Take the erased people out of their cases, and the names from any earlier bearers."""
        rows = [row for person in people for row in other_names_of(self._writer, person)]
        own = {row.person for row in rows}
        for case in self._books.cases.of(own):
            parties = (replace(p, name=ERASED) if p.person in own else p for p in case.parties)
            # A reviewer's note may say anything about the people in the case.
            self._books.cases.put(
                replace(case, parties=(*parties,), note="", reopened_because="", exception=None)
            )
        self._books.names.remove(rows)
        for row in self._books.names.named(names):
            if row.is_passed_on or row.fate not in ("merged", "waiting"):
                self._forget_former(row)
        self._writer.count_erasure()

    def withdraw(self, withdrawal: Withdrawal) -> None:
        """Put it on record, and mark its names. One that was forgotten stays so."""
        self._books.withdrawals.append(withdrawal)
        held = self._books.erased.with_digests((*withdrawal.names, *withdrawal.applicants))
        forgotten = {mark.digest for mark in held.values() if mark.state == "forgotten"}
        marks = {mark.digest: mark for mark in withdrawal.marks if mark.digest not in forgotten}
        self._books.erased.remove(held[digest] for digest in held.keys() & marks.keys())
        self._books.erased.add(marks.values())

    def _file_on(self, person: int) -> _File:
        names = other_names_of(self._writer, person)
        ids = frozenset({person, *(name.person for name in names)})
        return _File(ids, names, self._books.cases.of(ids))

    def _remove(self, person: int, file: _File) -> tuple[Erased, set[str]]:
        """Also return the names of the applicants who were taken for this person."""
        subject = self._writer.people_with_ids([person]).get(person)
        applicant = next((n for n in file.names if n.fate in ("waiting", "refused")), None)
        if not (bearer := subject or applicant):
            return Erased(), set()
        deleted, closed, taken_for = len(subject.captures) if subject else 0, [], set[str]()
        for case in file.cases:
            if case.first.person in file.ids:
                deleted += case.waiting
            else:
                taken_for |= self._turn_away(case)
            if not case.outcome:
                closed.append(self._docket.close(case, "erased").number)
        if subject:
            self._writer.revise([Revision(subject, None)])
            if not subject.captures:
                self._writer.count_erasure()
        self._books.names.put(OtherName(person, bearer.name, "erased", person))
        return Erased(deleted, person, tuple(closed)), taken_for

    def _withdrawal(self, file: _File, names: Collection[str], forget: bool) -> Withdrawal:
        """What tells the person from all others, in any backup."""
        own = file.ids
        namesakes = {row.person for row in self._books.names.named(names)}
        undone = [c for c in file.cases if c.merged_into in own and c.reopened_as]
        parted = {party.person for case in undone for party in case.parties}
        return Withdrawal(
            0,
            uuid.uuid4().hex,
            names=tuple(set(map(digest_of_name, names))),
            forgotten=forget,
            spared=tuple((namesakes | parted) - own),
            people=tuple(own),
            former_names=tuple({digest_of_name(n.name) for n in file.names if n.is_passed_on}),
        )

    def _turn_away(self, case: StoredCase) -> set[str]:
        """An applicant who was taken for someone who is erased may be that very person."""
        names = self._books.names.borne_by([case.first.person]) if case.has_applicant else []
        own = [n for n in names if n.case == case.number and n.fate in ("waiting", "refused")]
        self._books.names.put(*(replace(name, fate="erased") for name in own))
        return {name.name for name in own if not name.is_passed_on}

    def _forget_former(self, row: OtherName) -> None:
        """Someone else once bore the name, perhaps by mistake. They lose nothing but that name."""
        person = present_id(self._writer, row.holder)
        for case in self._books.cases.of(ids_of(self._writer, person)):
            parties = (replace(p, name=ERASED) if p.name == row.name else p for p in case.parties)
            note, because = (
                without_names(text, [row.name]) for text in (case.note, case.reopened_because)
            )
            self._books.cases.put(
                replace(case, parties=(*parties,), note=note, reopened_because=because)
            )
        for subject in self._writer.people_with_ids([person]).values():
            remove_names(self._writer, subject, [row.name])
        self._books.names.remove([row])
        if row.fate == "merged":
            # The row also says whose they are, which leads to their other names.
            self._books.names.put(replace(row, name=ERASED))
