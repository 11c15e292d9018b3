"""From a probe to what a gallery is asked, and from its answer to a result."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from cluster.registry.identifying import Identify, TurnAway
from irisgrid.gallery.connection import Connection
from irisgrid.gallery.results import Identification, failure_of, problems_in
from irisgrid.inputs.extractor import usable
from irisgrid.inputs.samples import Probe, as_numbers
from scheduler.found import Found
from scheduler.options import Covariance, SearchOptions
from workers.cores import map_in_order
from workers.errors import IrisgridError, RejectedImage
from workers.oracles.choices import or_default
from workers.oracles.protocol import Oracle
from workers.template.template import Template


class SearchKeywords(TypedDict, total=False):
    """They are explained as fields of `SearchOptions`."""

    all: bool
    fpir: float | None
    threshold: float | None
    shortlist: int | Literal["all"] | None
    exclude: str | Iterable[str] | None
    among: str | Iterable[str] | None
    any_rotation: bool
    upright: bool
    covariance: Covariance
    oracle: Oracle | None


@dataclass(frozen=True)
class UsableImages:
    """A probe's usable images, and why the others are not."""

    templates: tuple[Template, ...]
    measurements: dict[str, float]
    reason: str | None
    problems: tuple[str, ...]


def search_options(options: Mapping[str, Any]) -> SearchOptions:
    """One subject's name will do for a list of them."""
    lists = {name: options.get(name) for name in ("exclude", "among")}
    given = {k: (v,) if isinstance(v, str) else tuple(v) for k, v in lists.items() if v is not None}
    oracle = or_default(options.get("oracle"))
    return SearchOptions(**{**options, "exclude": (), **given, "oracle": oracle})


def search(connection: Connection, probe: Probe, options: SearchOptions) -> Identification:
    ready = prepare(connection, probe)
    found = connection.run(Identify(ready.templates, ready.measurements, options))
    return conclude(probe.name, ready.reason, ready.problems, found)


def search_many(
    connection: Connection, probes: Iterable[Probe], options: SearchOptions
) -> Iterator[Identification]:
    def answer(probe: Probe) -> Identification:
        try:
            return search(connection, probe, options)
        except IrisgridError as error:
            problems = problems_in([error])
            return Identification(probe.name, failure_of(error), str(error), problems=problems)

    return map_in_order(answer, probes, connection.searches_at_once)


def prepare(connection: Connection, probe: Probe) -> UsableImages:
    found = connection.extractor.of_all(probe.samples)
    reasons = [
        f"{one.name or f'image {number}'}: {one.outcome}"
        for number, one in enumerate(found, 1)
        if not isinstance(one.outcome, Template)
    ]
    problems = problems_in(one.outcome for one in found)
    if found and len(reasons) == len(found):
        is_read = all(isinstance(one.outcome, RejectedImage) for one in found)
        connection.run(TurnAway("identify", None, not is_read, problems))
    measurements = as_numbers(probe.measurements)
    return UsableImages(tuple(usable(found)), measurements, "; ".join(reasons) or None, problems)


def conclude(
    name: str, reason: str | None, problems: Sequence[str], found: Found
) -> Identification:
    status: Any = "match" if found.matches else "rejected" if found.too_poor else "no_match"
    return Identification(
        name,
        status,
        "; ".join(filter(None, (found.too_poor, reason))) or None,
        found.matches,
        found.oracle_calls,
        found.scanned,
        tuple(problems),
        found.threshold,
    )
