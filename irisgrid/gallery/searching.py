"""From a probe to what a gallery is asked, and from its answer to a result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from irisgrid.gallery.results import Identification, problems_in
from irisgrid.inputs.extraction import Extractor, usable
from irisgrid.inputs.samples import Probe, as_numbers
from scheduler.options import SearchOptions
from scheduler.results import Found
from workers.oracles.choices import or_default
from workers.template.template import Template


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


def prepare(probe: Probe, extractor: Extractor) -> UsableImages:
    found = extractor.of_all(probe.samples)
    reasons = [
        f"{one.name or f'image {number}'}: {one.outcome}"
        for number, one in enumerate(found, 1)
        if not isinstance(one.outcome, Template)
    ]
    problems = problems_in(one.outcome for one in found)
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
