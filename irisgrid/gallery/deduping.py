"""Finding who is enrolled twice: within one gallery, or in each of two."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from cluster.model.answers import Duplicate
from cluster.requests import Dedupe, Identify
from cluster.search.duplicates import STRETCH, Stretch
from irisgrid.progress import Progress, in_mixed_order
from scheduler.options import SearchOptions
from workers.cores import core_count, map_in_order
from workers.errors import InvalidRequest
from workers.reading.limits import MAX_IMAGES
from workers.template.orientation import ORIENTATIONS

if TYPE_CHECKING:
    from irisgrid.gallery.gallery import Gallery


def pairs_within(gallery: "Gallery", false_pairs: float, progress: Progress) -> list[Duplicate]:
    status = gallery.status()
    threshold = _threshold(math.comb(status.templates, 2), false_pairs)
    starts = in_mixed_order(range(0, status.newest, STRETCH))
    requests = (Dedupe(Stretch(n, min(n + STRETCH, status.newest), threshold)) for n in starts)
    # A stretch keeps all the shards busy while it scans, and another's oracle calls fill the gaps.
    threads = 1 + (status.cluster.schedulers if status.cluster else min(core_count() - 1, 2))
    return _best(progress(map_in_order(gallery.run, requests, threads), len(starts), "Comparing"))


def pairs_between(
    gallery: "Gallery", other: "Gallery", false_pairs: float, progress: Progress
) -> list[Duplicate]:
    """Each pair has a subject of the first gallery, and then one of the other."""
    status = gallery.status()
    threshold = _threshold(status.templates * other.status().templates, false_pairs)
    options = SearchOptions(all=True, threshold=threshold)

    def search(subject: str) -> list[Duplicate]:
        own = tuple(image.template for image in gallery.templates(subject))
        probes = (own[start : start + MAX_IMAGES] for start in range(0, len(own), MAX_IMAGES))
        return [
            Duplicate((subject, match.subject), match.score, match.orientation)
            for probe in probes
            for match in other.run(Identify(probe, options=options)).matches
        ]

    subjects = (listed.subject for listed in gallery.list())
    found = map_in_order(search, subjects, other.searches_at_once)
    return _best(progress(found, status.subjects, "Searching"))


def _threshold(pairs_of_templates: int, false_pairs: float) -> float:
    if not 0 < false_pairs < math.inf:
        raise InvalidRequest("the number of false pairs must be above 0")
    return 10 * math.log10(max(1, pairs_of_templates) * len(ORIENTATIONS) / false_pairs)


def _best(found: Iterable[Iterable[Duplicate]]) -> list[Duplicate]:
    """Each pair of subjects once, best first."""
    ranked = sorted((pair for some in found for pair in some), key=lambda p: (-p.score, p.subjects))
    best: dict[tuple[str, str], Duplicate] = {}
    for pair in ranked:
        best.setdefault(pair.subjects, pair)
    return list(best.values())
