"""Checking those who were enrolled in bulk against each other, and opening cases for the pairs."""

from dataclasses import dataclass
from typing import Annotated

from cluster.control import RequestControl
from cluster.gate.bearers import bearers_of
from cluster.gate.gate import Gate
from cluster.model.answers import Duplicate
from cluster.model.checked import at_most, each, such_that
from cluster.model.event import Account, Words, counted, say
from cluster.model.names import check_name
from cluster.request import Read, Write
from cluster.search.duplicates import STRETCH, Stretch, find_duplicates
from cluster.search.resources import Resources
from cluster.store import Reader
from scheduler.found import Match

#: Pairs in one write.
MAX_PAIRS = 256

_is_stretch = such_that(
    lambda one: 0 <= one.after < one.upto <= min(one.after + STRETCH, 2**62),
    f"a stretch has 1 to {STRETCH} records",
)


def _check_pair(pair: Duplicate) -> None:
    each(check_name)(pair.subjects)


@dataclass(frozen=True)
class Dedupe(Read[tuple[Duplicate, ...]]):
    """Compare the records of one stretch with all earlier ones. `OpenCases` records the run."""

    action = None

    stretch: Annotated[Stretch, _is_stretch]

    def carry_out(self, resources: Resources, control: RequestControl) -> tuple[Duplicate, ...]:
        return find_duplicates(resources, self.stretch, control)


@dataclass(frozen=True)
class OpenCases(Write[tuple[bool, ...], tuple[bool, ...]]):
    """See that each pair has a case. The answer says of each whether it is settled as distinct."""

    action = "dedupe"

    pairs: Annotated[tuple[Duplicate, ...], at_most(MAX_PAIRS, "pairs"), each(_check_pair)]
    #: With these pairs, every record up to this number has been checked.
    upto: int = 0
    threshold: float | None = None

    def change(self, gate: Gate) -> tuple[bool, ...]:
        # Someone may have been merged or renamed since the pair was found.
        bearers = bearers_of(gate.moment, {name for pair in self.pairs for name in pair.subjects})
        distinct = []
        for pair in self.pairs:
            a, b = (bearers[name].subject for name in pair.subjects)
            cases = {}
            if a and b:
                match = Match(b.name, None, pair.score, 0, pair.orientation)
                cases = gate.docket.raise_pairs(a, {b.id: match}, threshold=self.threshold)
            distinct.append(any(case.outcome for case in cases.values()))
        gate.settings.note_dedupe(self.upto)
        return tuple(distinct)

    def answer(self, moment: Reader, memo: tuple[bool, ...]) -> tuple[bool, ...]:
        return memo

    def question(self) -> Words:
        return say("find who is enrolled twice")

    def account(self, answer: tuple[bool, ...]) -> Account:
        names = tuple(name for pair in self.pairs for name in pair.subjects)
        words = say(f"found {counted(answer.count(False), 'pair')}")
        return Account("done", words, names, threshold=self.threshold)
