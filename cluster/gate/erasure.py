"""Erasing a person: their captures, what waits in their cases and, if need be, all their names."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from cluster.gate.bearers import aliases_of, other_names_of, present_id
from cluster.gate.docket import Docket
from cluster.model.case import StoredCase
from cluster.model.names import ERASED, digest_of_name, digests_of_name
from cluster.model.person import ErasedName, OtherName, Withdrawal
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


class Eraser:
    def __init__(self, writer: Writer, docket: Docket) -> None:
        self._writer, self._books, self._docket = writer, writer.books, docket

    def erase(self, person: int | None, name: str, forget: bool) -> Erased:
        """`person` may be a subject, an applicant, or someone who is erased but not forgotten."""
        names = {name, *(aliases_of(self._writer, person) if person else ())}
        former = other_names_of(self._writer, person) if person else []
        passed_on = tuple((n.person, digest_of_name(n.name)) for n in former if n.is_passed_on)
        was_listed = self.unlist(names)
        erased, applicants = self._remove(person) if person else (Erased(), set[str]())
        digests = set(map(digest_of_name, names))
        events = 0
        if forget:
            # An earlier bearer of the name who is gone is most likely the same person.
            earlier = [
                n.person for n in self._books.names.named([name]) if n.fate in ("erased", "refused")
            ]
            events, erased = (
                self._forget({*earlier, *filter(None, [person])}, digests),
                replace(erased, person=person),
            )
        if erased.person or events:
            bearers = {other.person for other in self._books.names.named(names)}
            spared = [n for n in bearers if present_id(self._writer, n) != person]
            own = (tuple(digests), tuple(map(digest_of_name, applicants)), forget)
            who = self._writer.state().newest, tuple(spared)
            self._withdraw(Withdrawal(0, uuid.uuid4().hex, *own, *who, passed_on=passed_on))
        others = tuple(sorted(names - {name}))
        return replace(erased, events=events, was_listed=was_listed, other_names=others)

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
        self._withdraw(Withdrawal(0, uuid.uuid4().hex, token=token))

    def allow_back(self, name: str) -> None:
        marks = self._books.erased.of([name]).values()
        self._books.erased.put(*(replace(mark, state="lifted") for mark in marks))

    def replay(self, withdrawals: Sequence[Withdrawal]) -> tuple[int, int]:
        """Carry out those that the gallery has not seen. Return how many people and tokens went."""
        known = {one.id for one in self._books.withdrawals}
        new = [one for one in withdrawals if one.id not in known]
        wanted, tokens = {d for one in new for d in one.names}, len(self._writer.tokens.holders())
        wanted |= {digest for one in new for _, digest in one.passed_on}
        everyone = [(p.name, p.id) for p in self._writer.everyone()] if wanted else []
        bearers: dict[int, set[int]] = {}
        for name, person in (*everyone, *((n.name, n.person) for n in self._books.names)):
            for digest in digests_of_name(name) & wanted:
                bearers.setdefault(digest, set()).add(person)
        gone = 0
        for one in new:
            named = {person for digest in one.names for person in bearers.get(digest, ())}
            meant = {person for person in named - {*one.spared} if person <= one.newest}
            meant |= {person for person, d in one.passed_on if person in bearers.get(d, ())}
            for person in sorted(meant, key=lambda n: present_id(self._writer, n) == n):
                gone += self._erase_again(person, meant, one.forgotten)
            if one.forgotten:
                self._forget((), one.names)
            if one.token:
                self._writer.tokens.remove(one.token)
            self._withdraw(one)
        # Here the name may still be that of someone who bore it before the one who was erased.
        for name in self._writer.ids_of([n for n, _ in everyone if digests_of_name(n) & wanted]):
            self.allow_back(name)
        return gone, tokens - len(self._writer.tokens.holders())

    def _erase_again(self, person: int, meant: Collection[int], forget: bool) -> bool:
        """They may be part of someone else here, by a merge that was undone later."""
        if (holder := present_id(self._writer, person)) != person:
            if holder in meant:
                return False
            for host in self._writer.people_with_ids([holder]).values():
                own = [
                    c
                    for c in host.captures
                    if any(o.person == person and not o.is_shared for o in c.origins)
                ]
                rest = tuple(capture for capture in host.captures if capture not in own)
                self._writer.revise([Revision(host, host._replace(captures=rest))])
            names = self._books.names.borne_by([person])
            self._books.names.put(*(replace(n, fate="erased", holder=person) for n in names))
        erased, _ = self._remove(person)
        if forget:
            self._forget([person], ())
        return bool(erased.person) or holder != person

    def _remove(self, person: int) -> tuple[Erased, set[str]]:
        """Also return the names of the applicants who were taken for this person."""
        subject, names = (
            self._writer.people_with_ids([person]).get(person),
            other_names_of(self._writer, person),
        )
        own, applicant = (
            {person, *(name.person for name in names)},
            [n for n in names if n.fate in ("waiting", "refused")],
        )
        if not (subject or applicant):
            return Erased(), set()
        deleted, closed, taken_for = len(subject.captures) if subject else 0, [], set[str]()
        for case in self._books.cases.of(own):
            is_own = case.first.person in own
            if not is_own:
                taken_for |= self._turn_away(case)
            if not case.outcome:
                deleted += case.waiting * is_own
                closed.append(self._docket.close(case, "erased").number)
        if subject:
            self._writer.revise([Revision(subject, None)])
            if not subject.captures:
                self._writer.count_erasure()
        name = subject.name if subject else applicant[0].name
        self._books.names.put(OtherName(person, name, "erased", person))
        return Erased(deleted, person, tuple(closed)), taken_for

    def _turn_away(self, case: StoredCase) -> set[str]:
        """An applicant who was taken for someone who is erased may be that very person."""
        names = self._books.names.borne_by([case.first.person]) if case.has_applicant else []
        own = [n for n in names if n.case == case.number and n.fate in ("waiting", "refused")]
        self._books.names.put(*(replace(name, fate="erased") for name in own))
        return {name.name for name in own if not name.is_passed_on}

    def _forget(self, people: Collection[int], digests: Collection[int]) -> int:
        names = [name for person in people for name in other_names_of(self._writer, person)]
        own = {name.person for name in names}
        for case in self._books.cases.of(own):
            parties = (replace(p, name=ERASED) if p.person in own else p for p in case.parties)
            # A reviewer's note may say anything about the people in the case.
            unnamed = replace(
                case, parties=tuple(parties), note="", reopened_because="", exception=None
            )
            self._books.cases.put(unnamed)
        self._books.names.remove(names)
        self._writer.count_erasure()
        return self._writer.events.forget(digests)

    def _withdraw(self, withdrawal: Withdrawal) -> None:
        book = self._books.withdrawals
        book.add([replace(withdrawal, number=book.last_number() + 1)])
        held = self._books.erased.with_digests((*withdrawal.names, *withdrawal.applicants))
        # A name that was forgotten stays so.
        marks = (
            m for m in withdrawal.marks if held.get(m.digest) != ErasedName(m.digest, "forgotten")
        )
        self._books.erased.put(*marks)
