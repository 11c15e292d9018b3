"""What all of a gallery's methods stand on: where it is, and on whose behalf it is asked."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from cluster.control import RequestControl
from cluster.registry import browsing
from cluster.request import Answer, Request
from irisgrid.gallery.location import Location
from irisgrid.inputs.extractor import Extractor
from workers.cores import core_count

#: Requests kept under way in a cluster, so that they can share its calls.
QUEUED = 30

Item = TypeVar("Item")


@dataclass(frozen=True)
class Connection:
    location: Location
    extractor: Extractor
    #: Fields of `Request` that are set on all that is sent.
    envelope: Mapping[str, Any] = field(default_factory=dict)

    def run(self, request: Request[Answer], control: RequestControl | None = None) -> Answer:
        backend = self.location.backend(create=request.creates)
        return backend.run(replace(request, **self.envelope) if self.envelope else request, control)

    def note(self, request: Request[Any]) -> None:
        """Put something on record, if there is a gallery to keep it."""
        if self.location.exists():
            self.run(request)

    def sending(self, **envelope: Any) -> "Connection":
        return replace(self, envelope=envelope)

    def for_write(self, number: int) -> "Connection":
        """For one of the several writes of a call, counted from 0. Each needs an id of its own."""
        given = self.envelope.get("id") if number else None
        return self.sending(**{**self.envelope, "id": f"{given[:240]}#{number}"}) if given else self

    @property
    def searches_at_once(self) -> int:
        return core_count() + (QUEUED if self.location.is_queue else 1)


def batches(items: Iterable[Item], size: int) -> Iterator[tuple[Item, ...]]:
    rest = iter(items)
    return iter(lambda: tuple(itertools.islice(rest, size)), ())


def paged(page: Callable[[Item | None, int], Sequence[Item]], limit: int | None) -> Iterator[Item]:
    """`page` takes the last item so far, and how many to get."""
    last, count = None, 0
    while size := browsing.MAX_PAGE if limit is None else min(browsing.MAX_PAGE, limit - count):
        yield from (items := page(last, size))
        if len(items) < size:
            return
        last, count = items[-1], count + size
