"""Reading the record of events: as it grows, or by subject and time."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from cluster.control import RequestControl
from cluster.gate.bearers import aliases_of, bearer_of, person_of
from cluster.model.checked import numbering, such_that
from cluster.model.event import Account, Event, Words, counted, say
from cluster.model.names import Name
from cluster.registry.browsing import MAX_PAGE, PageSize
from cluster.request import Read
from cluster.search.resources import Resources
from cluster.store import Reader, Store
from workers.errors import GalleryError

#: The most seconds that one request waits for the next event, and those between its looks.
MAX_WAIT, PAUSE = 30, 0.1

EventNumber = Annotated[int, numbering("an event", 2**62)]
_is_short = such_that(lambda s: 0 <= s <= MAX_WAIT, f"a wait is from 0 to {MAX_WAIT} seconds")


@dataclass(frozen=True)
class Events(Read[tuple[Event, ...]]):
    """Those after a number. To read them is no event, or each reader would wake the next."""

    action = None

    after: EventNumber = 0
    limit: PageSize = MAX_PAGE
    #: Seconds to wait, if there is none yet.
    wait: Annotated[float, _is_short] = 0

    def carry_out(self, resources: Resources, control: RequestControl) -> tuple[Event, ...]:
        prune(resources.store)
        deadline = time.monotonic() + self.wait
        while True:
            with resources.store.snapshot() as moment:
                found = moment.events.after(self.after, self.limit)
            if found or time.monotonic() >= deadline:
                return tuple(found)
            control.proceed()
            time.sleep(PAUSE)


@dataclass(frozen=True)
class Audit(Read[tuple[Event, ...]]):
    """The events from a time on, or those of one person under any of their names."""

    action = "audit"
    works_read_only = True

    after: EventNumber = 0
    limit: PageSize = MAX_PAGE
    #: In seconds since 1970.
    since: Annotated[float, such_that(math.isfinite, "the time must be a finite number")] = 0
    subject: Name | None = None

    def carry_out(self, resources: Resources, control: RequestControl) -> tuple[Event, ...]:
        prune(resources.store)
        with resources.store.snapshot() as moment:
            after = max(self.after, moment.events.number_before(self.since) if self.since else 0)
            names = _all_names(moment, self.subject) if self.subject else None
            return tuple(moment.events.after(after, self.limit, names))

    def question(self) -> Words:
        """It names no one, so that a person's history does not grow by being read."""
        return say(f"read the audit record{' of one subject' * bool(self.subject)}")

    def account(self, answer: tuple[Event, ...]) -> Account:
        return Account("shown", say(f"showed {counted(len(answer), 'event')}"))


def prune(store: Store) -> None:
    """A gallery that is seldom used must not show what has expired. A backup may be read-only."""
    with suppress(GalleryError):
        store.prune_events()


def _all_names(moment: Reader, name: str) -> set[str]:
    person = person_of(moment, bearer := bearer_of(moment, name))
    own = bearer.subject.name if bearer.subject else name
    return {name, own, *(aliases_of(moment, person) if person else ())}
