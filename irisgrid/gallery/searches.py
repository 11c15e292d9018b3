"""From a probe to what a gallery is asked, and from its answer to a result."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypedDict

from cluster.registry.identifying import Identify, TurnAway
from irisgrid.gallery.connection import Connection
from irisgrid.gallery.results import Identification, camera_in, failure_of, problems_in
from irisgrid.inputs.captures import telling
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


class ProbeNotes(NamedTuple):
    """What a result says of a probe's images."""

    name: str
    #: Why some of them could not be used.
    reason: str | None
    problems: Sequence[str]
    camera: Sequence[str] = ()
    #: Whether one that could not may be the person's other eye, and the only one that is enrolled.
    lacks_an_eye: bool = False


def search_options(options: Mapping[str, Any]) -> SearchOptions:
    """One subject's name will do for a list of them."""
    lists = {name: options.get(name) for name in ("exclude", "among")}
    given = {k: (v,) if isinstance(v, str) else tuple(v) for k, v in lists.items() if v is not None}
    oracle = or_default(options.get("oracle"))
    return SearchOptions(**{**options, "exclude": (), **given, "oracle": oracle})


def search(connection: Connection, probe: Probe, options: SearchOptions) -> Identification:
    request, notes = prepare(connection, probe, options)
    return conclude(notes, connection.run(request))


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


def prepare(
    connection: Connection, probe: Probe, options: SearchOptions
) -> tuple[Identify, ProbeNotes]:
    given = connection.extractor.of_all(probe.samples)
    found = telling(given)
    failed = [one for one in found if not isinstance(one.outcome, Template)]
    labels = tuple(one.eye for one in found if isinstance(one.outcome, Template))
    outcomes = [one.outcome for one in found]
    if failed and not labels:
        is_read = all(isinstance(one, RejectedImage) for one in outcomes)
        connection.run(TurnAway("identify", None, not is_read, problems_in(outcomes)))
    request = Identify(tuple(usable(found)), as_numbers(probe.measurements), options, labels)
    reasons = (f"{one.name or f'image {given.index(one) + 1}'}: {one.outcome}" for one in failed)
    # Without labels, two images are most likely two eyes.
    lacks_an_eye = any(one.eye not in labels if one.eye else len(given) == 2 for one in failed)
    return request, ProbeNotes(
        probe.name,
        "; ".join(reasons) or None,
        problems_in(outcomes),
        camera_in(outcomes),
        lacks_an_eye,
    )


def conclude(notes: ProbeNotes, found: Found) -> Identification:
    if found.status == "no_match" and notes.lacks_an_eye:
        found = replace(
            found, doubt="one eye matches no one, but the other could not be searched for"
        )
    return Identification(
        notes.name,
        found.status,
        "; ".join(filter(None, (found.too_poor, found.doubt, notes.reason))) or None,
        found.matches,
        found.oracle_calls,
        found.scanned,
        tuple(notes.problems),
        found.threshold,
        tuple(notes.camera),
    )
