"""A check for duplicates that holds no lock while it scans, and yet is true when a write is made.

The scan covers the gallery up to some record number. Every capture that arrives later has a higher
one, even if a merge or a correction only moves it. So the write need compare only with those, and
again with whoever was found.
"""

from collections.abc import Sequence
from contextlib import closing

from cluster.control import RequestControl
from cluster.fairness import FairPool
from cluster.search.plan import plan_search, run_search, search_arrivals
from cluster.search.resources import Resources
from cluster.store import Reader
from scheduler.found import Match
from scheduler.options import SearchOptions
from workers.template.template import Template

#: Until no more than this many records are left to compare, the write is not begun. A gallery that
#: grows faster than they are compared is given up on after so many rounds.
FEW_ARRIVALS, ROUNDS = 128, 8


class Screening:
    """Making one scans the gallery."""

    def __init__(
        self,
        resources: Resources,
        templates: Sequence[Template],
        options: SearchOptions,
        control: RequestControl,
    ) -> None:
        self._plan = plan = plan_search(resources, templates, {}, options, control)
        found = run_search(resources, plan, control)
        self._found, self._upto = set(found.people), plan.state.newest
        self.strangers = found.strangers
        for _ in range(ROUNDS):
            if resources.store.state().newest <= self._upto + FEW_ARRIVALS:
                break
            with resources.store.snapshot() as moment:
                more = search_arrivals(resources.cores, plan, moment, self._upto, control)
                self._found, self._upto = self._found | {*more.people}, moment.state().newest
        self.threshold, self.too_poor = plan.criteria.rule.threshold, plan.criteria.rule.too_poor()

    def covers(self, moment: Reader) -> bool:
        """False if the gallery has been restored or repaired since the scan."""
        then, now = self._plan.state, moment.state()
        return now.stamp == then.stamp or moment.leads_from(then, now)

    def matches(self, moment: Reader) -> dict[int, Match]:
        """Everyone who matches at the moment of a write, by id and best first."""
        # With threads and a control of its own, the write waits for no one else's work.
        with closing(FairPool(1)) as own:
            found = search_arrivals(
                own, self._plan, moment, self._upto, RequestControl(), self._found
            )
        return dict(sorted(found.by_person.items(), key=lambda pair: -pair[1].score))
