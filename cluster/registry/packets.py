"""What MOSIP needs beyond enrolling and searching: chiefly, the people who could not be checked.

A decision holds for a packet, and so for every reference under which that packet comes.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any, Literal

import msgspec

from cluster.control import RequestControl
from cluster.gate.gate import Gate
from cluster.model.answers import Intake
from cluster.model.event import Account, Words, counted, say
from cluster.model.names import MAX_NAME_LENGTH, Name, Names, as_label, check_name
from cluster.model.packet import PacketDecision, PacketProblem, UncheckedReference
from cluster.request import Read, Write
from cluster.search.resources import Resources
from cluster.store import Reader
from workers.errors import UnknownSubject

#: References in one answer.
PAGE = 1000

Reference = Annotated[str, partial(check_name, what="reference")]


def not_listed(reference: str) -> UnknownSubject:
    return UnknownSubject(f"{reference!r} is not among the unchecked references")


@dataclass(frozen=True)
class Listing:
    """Where a packet stands."""

    decision: PacketDecision
    problem: PacketProblem


@dataclass(frozen=True)
class Insertion:
    #: Whether the reference is enrolled.
    enrolled: bool
    #: The answer to its write, if that has been carried out.
    answer: tuple[Intake, ...] | Listing | None


@dataclass(frozen=True)
class Lookup(Read[Insertion]):
    """What became of the write with this request id, which was an `Enrol` or a `NoteUnchecked`."""

    action = None

    subject: Name
    write: Name

    def carry_out(self, resources: Resources, control: RequestControl) -> Insertion:
        enrolled = bool(resources.store.ids_of([self.subject]))
        memo, *_ = resources.store.remembered(self.write) or [None]
        with suppress(msgspec.ValidationError):
            return Insertion(enrolled, msgspec.convert(memo, tuple[Intake, ...] | Listing | None))
        return Insertion(enrolled, ())


@dataclass(frozen=True)
class NoteUnchecked(Write[Listing, Listing]):
    action = "list as unchecked"

    reference: Reference
    packet: Annotated[str, partial(check_name, what="packet's digest")]
    problem: PacketProblem
    reason: str
    #: Pass the packet at once, unless a person has decided on it.
    passes: bool = False

    def change(self, gate: Gate) -> Listing:
        cipher, now = gate.moment.cipher, datetime.now(UTC).isoformat(timespec="seconds")
        # It is a digest of pictures, which an encrypted gallery does not show.
        packet = cipher.keyed(self.packet.encode()).hex() if cipher else self.packet
        reason = as_label(self.reason[:MAX_NAME_LENGTH])
        entry = UncheckedReference(self.reference, packet, self.problem, reason, now)
        earlier = next(iter(gate.moment.books.packets.of_packet(packet)), entry)
        if earlier.decision == "waiting" and self.passes:
            earlier = replace(earlier, decision="passed", decided_by=self.caller)
        gate.moment.books.packets.put(entry)
        _decide(gate, earlier)
        return Listing(earlier.decision, self.problem)

    def answer(self, moment: Reader, memo: Listing) -> Listing:
        return memo

    def question(self) -> Words:
        return say("list {} as unchecked, for " + self.problem.replace("_", " "), self.reference)

    def account(self, answer: Listing) -> Account:
        return Account(answer.decision, say(f"the packet is {answer.decision}"))


@dataclass(frozen=True)
class DecideUnchecked(Write[None, None]):
    """Let the packet of a reference through, or refuse to."""

    action = "decide on unchecked"

    reference: Reference
    decision: Literal["passed", "refused"]
    note: Annotated[str, partial(check_name, what="note")] | None = None

    def change(self, gate: Gate) -> None:
        if not (found := gate.moment.books.packets.named([self.reference])):
            raise not_listed(self.reference)
        _decide(
            gate, replace(found[0], decision=self.decision, decided_by=self.caller, note=self.note)
        )

    def answer(self, moment: Reader, memo: None) -> None:
        return None

    def question(self) -> Words:
        return say("decide on the unchecked packet of {}", self.reference)

    def account(self, answer: None) -> Account:
        return Account(self.decision, say(self.decision))


@dataclass(frozen=True)
class ForgetUnchecked(Write[bool, bool]):
    """Take a reference off the list. The answer says whether it was there."""

    action = "unlist"

    reference: Reference

    def change(self, gate: Gate) -> bool:
        return gate.eraser.unlist([self.reference])

    def answer(self, moment: Reader, memo: bool) -> bool:
        return memo

    def question(self) -> Words:
        return say("take {} off the unchecked list", self.reference)

    def account(self, answer: bool) -> Account:
        return (
            super().account(answer)
            if answer
            else Account("unknown_subject", say("it is not there"))
        )


@dataclass(frozen=True)
class FindUnchecked(Read[tuple[UncheckedReference, ...]]):
    """Those of the references that are on the list."""

    action = None

    references: Names

    def carry_out(
        self, resources: Resources, control: RequestControl
    ) -> tuple[UncheckedReference, ...]:
        with resources.store.snapshot() as moment:
            return tuple(moment.books.packets.named(self.references))


@dataclass(frozen=True)
class ListUnchecked(Read[tuple[UncheckedReference, ...]]):
    """A page of the list, in order of reference. It is empty at the end."""

    action = "list unchecked"

    after: str = ""

    def carry_out(
        self, resources: Resources, control: RequestControl
    ) -> tuple[UncheckedReference, ...]:
        with resources.store.snapshot() as moment:
            return tuple(moment.books.packets.after(self.after, PAGE))

    def account(self, answer: tuple[UncheckedReference, ...]) -> Account:
        return Account("shown", say(f"showed {counted(len(answer), 'reference')}"))


def _decide(gate: Gate, decided: UncheckedReference) -> None:
    book = gate.moment.books.packets
    how: dict[str, Any] = {
        "decision": decided.decision,
        "decided_by": decided.decided_by,
        "note": decided.note,
    }
    book.put(*(replace(entry, **how) for entry in book.of_packet(decided.packet)))
