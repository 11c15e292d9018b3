"""Requests about the people from MOSIP whose irises could not be checked.

A decision holds for a packet, and so for every reference under which that packet comes.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from cluster.control import RequestControl
from cluster.engine import Engine
from cluster.model.names import MAX_NAME_LENGTH, as_label, check_name
from cluster.requests import Request
from cluster.store import Writer
from cluster.store.unchecked import Problem, UncheckedReference
from workers.errors import UnknownSubject

#: References in one answer.
PAGE = 1000


def not_listed(reference: str) -> UnknownSubject:
    return UnknownSubject(f"{reference!r} is not among the unchecked references")


@dataclass(frozen=True)
class NoteUnchecked(Request[tuple[str, ...]]):
    """List a reference. The answer is its packet's decision, and its problem."""

    is_write = True

    reference: str
    packet: str
    problem: Problem
    reason: str
    #: Pass the packet at once, unless a person has decided on it.
    passes: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_name(self.reference, "reference")
        check_name(self.packet, "packet's digest")

    def carry_out(self, engine: Engine, control: RequestControl) -> tuple[str, ...]:
        def add(writer: Writer) -> tuple[list[Any], list[str]]:
            now, book = datetime.now(UTC).isoformat(timespec="seconds"), writer.unchecked
            # It is a digest of pictures, which an encrypted gallery does not show.
            packet = (
                writer.cipher.keyed(self.packet.encode()).hex() if writer.cipher else self.packet
            )
            entry = UncheckedReference(
                self.reference,
                packet,
                self.problem,
                as_label(self.reason[:MAX_NAME_LENGTH]),
                now,
            )
            earlier = book.one_of_packet(packet) or entry
            decision, decided_by, note = earlier.decision, earlier.decided_by, earlier.note
            if decision == "waiting" and self.passes:
                decision, decided_by = "passed", self.caller
            book.put(entry)
            book.decide(packet, decision, decided_by, note)
            return [decision, self.problem], [self.reference]

        return engine.store.write(self.receipt(self.reference, self.packet), add)


@dataclass(frozen=True)
class DecideUnchecked(Request[tuple[()]]):
    """Let the packet of a reference through, or refuse to."""

    is_write = True

    reference: str
    decision: Literal["passed", "refused"]
    note: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_name(self.reference, "reference")
        if self.note is not None:
            check_name(self.note, "note")

    def carry_out(self, engine: Engine, control: RequestControl) -> tuple[()]:
        def decide(writer: Writer) -> tuple[list[Any], list[str]]:
            if not (found := writer.unchecked.named([self.reference])):
                raise not_listed(self.reference)
            writer.unchecked.decide(found[0].packet, self.decision, self.caller, self.note)
            return [], [self.reference]

        engine.store.write(self.receipt(self.reference, self.decision, self.note), decide)
        return ()


@dataclass(frozen=True)
class ForgetUnchecked(Request[tuple[bool, ...]]):
    """Take a reference off the list. The answer says whether it was there."""

    is_write = True

    reference: str

    def __post_init__(self) -> None:
        super().__post_init__()
        check_name(self.reference, "reference")

    def carry_out(self, engine: Engine, control: RequestControl) -> tuple[bool, ...]:
        def forget(writer: Writer) -> tuple[list[Any], list[str]]:
            was_there = writer.unchecked.remove(self.reference)
            return [was_there], [self.reference] if was_there else []

        return engine.store.write(self.receipt(self.reference), forget)


@dataclass(frozen=True)
class FindUnchecked(Request[tuple[UncheckedReference, ...]]):
    """Those of the references that are on the list."""

    references: tuple[str, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        for reference in self.references:
            check_name(reference, "reference")

    def carry_out(self, engine: Engine, control: RequestControl) -> tuple[UncheckedReference, ...]:
        with engine.store.snapshot() as moment:
            return tuple(moment.unchecked.named(self.references))


@dataclass(frozen=True)
class ListUnchecked(Request[tuple[UncheckedReference, ...]]):
    """A page of the list, in order of reference. It is empty at the end."""

    after: str = ""

    def carry_out(self, engine: Engine, control: RequestControl) -> tuple[UncheckedReference, ...]:
        with engine.store.snapshot() as moment:
            return tuple(moment.unchecked.after(self.after, PAGE))
