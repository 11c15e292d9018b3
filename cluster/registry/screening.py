"""A check for duplicates that holds no lock while it scans, and yet is true when a write is made.

The scan covers the gallery up to some record number. Every change adds records with higher numbers,
even a merge or a correction. So the write need only compare with those, and drop whoever has gone.
"""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import TypeVar

from cluster.control import RequestControl
from cluster.engine import Engine
from cluster.search.plan import plan_search, run_search, search_arrivals
from cluster.store import Reader, Writer
from scheduler.options import SearchOptions
from scheduler.results import Found, Match
from workers.template.template import Template

#: Until no more than this many records are left to compare, the write is not begun. A gallery that
#: grows faster than they are compared is given up on after so many rounds.
FEW_ARRIVALS, ROUNDS = 128, 8

Result = TypeVar("Result")


class ScanOutdated(Exception):
    """The gallery has changed in a way that the scan does not cover. It ends the write."""


def until_current(attempt: Callable[[], Result]) -> Result:
    while True:
        with suppress(ScanOutdated):
            return attempt()


class Screening:
    """Making one scans the gallery."""

    def __init__(
        self,
        engine: Engine,
        templates: Sequence[Template],
        options: SearchOptions,
        control: RequestControl,
    ) -> None:
        self._engine, self._plan = engine, plan_search(engine, templates, {}, options, control)
        #: Each match, with the latest record's number at the time.
        self._found: list[tuple[Match, int]] = []
        self._note(run_search(engine, self._plan, control), self._plan.state.newest)
        for _ in range(ROUNDS):
            if engine.store.state().newest <= self._upto + FEW_ARRIVALS:
                break
            with engine.store.snapshot() as moment:
                self._catch_up(engine, moment, moment.state().newest, control)
        self.threshold, self.too_poor = (
            self._plan.criteria.threshold,
            self._plan.criteria.too_poor(),
        )

    def matches(self, writer: Writer) -> list[Match]:
        """Everyone who matches at the moment of this write, best first."""
        now = writer.after
        if now.stamp != self._plan.state.stamp and not writer.leads_from(self._plan.state, now):
            raise ScanOutdated
        if now.newest > self._upto:
            # With threads and a control of its own, the write waits for no one else's work.
            own = Engine(self._engine.store, self._engine.compute)
            with closing(own.cores):
                self._catch_up(own, writer, now.newest, RequestControl())
        ids = writer.ids_of({match.subject for match, _ in self._found})
        # A person's id is their first record's number, which tells a name's later bearer from them.
        present = {m.subject: m for m, upto in self._found if 0 < ids.get(m.subject, 0) <= upto}
        return sorted(present.values(), key=lambda match: (-match.score, match.subject))

    def _catch_up(
        self, engine: Engine, moment: Reader, newest: int, control: RequestControl
    ) -> None:
        self._note(search_arrivals(engine, self._plan, moment, self._upto, control), newest)

    def _note(self, found: Found, upto: int) -> None:
        self._found += [(match, upto) for match in found.matches]
        self._upto = upto
