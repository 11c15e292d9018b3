"""Finding who is enrolled twice: within one gallery, or in each of two."""

import math
from collections.abc import Iterable

from cluster.model.answers import Duplicate
from cluster.registry.administering import Describe
from cluster.registry.browsing import Fetch
from cluster.registry.deduping import MAX_PAIRS, Dedupe, OpenCases
from cluster.registry.identifying import Identify
from cluster.search.duplicates import STRETCH, Stretch, pair_threshold
from irisgrid.gallery.connection import Connection, batches
from irisgrid.progress import Progress, in_mixed_order
from scheduler.options import SearchOptions
from workers.cores import core_count, map_in_order
from workers.reading.limits import MAX_IMAGES


def pairs_within(gallery: Connection, false_pairs: float, progress: Progress) -> list[Duplicate]:
    """Each pair gets a case. Those that are settled as distinct are left out."""
    status = gallery.run(Describe())
    threshold = pair_threshold(math.comb(status.templates, 2), false_pairs)
    starts = in_mixed_order(range(0, status.newest, STRETCH))
    requests = (Dedupe(Stretch(n, min(n + STRETCH, status.newest), threshold)) for n in starts)
    # A stretch keeps all the shards busy while it scans, and another's oracle calls fill the gaps.
    threads = 1 + (status.cluster.schedulers if status.cluster else min(core_count() - 1, 2))
    pairs = _best(progress(map_in_order(gallery.run, requests, threads), len(starts), "Comparing"))
    parts, distinct = [*batches(pairs, MAX_PAIRS)] or [()], list[bool]()
    for number, part in enumerate(parts):
        upto = status.newest if number == len(parts) - 1 else 0
        distinct += gallery.for_write(number).run(OpenCases(part, upto, threshold))
    return [pair for pair, is_settled in zip(pairs, distinct, strict=True) if not is_settled]


def pairs_between(
    gallery: Connection,
    subjects: Iterable[str],
    other: Connection,
    false_pairs: float,
    progress: Progress,
) -> list[Duplicate]:
    """Each pair has a subject of the first gallery, and then one of the other."""
    status = gallery.run(Describe())
    threshold = pair_threshold(status.templates * other.run(Describe()).templates, false_pairs)
    options = SearchOptions(all=True, threshold=threshold)

    def search(subject: str) -> list[Duplicate]:
        own = (image.template for image in gallery.run(Fetch(subject)))
        return [
            Duplicate((subject, match.subject), match.score, match.orientation)
            for probe in batches(own, MAX_IMAGES)
            for match in other.run(Identify(probe, options=options)).matches
        ]

    found = map_in_order(search, subjects, other.searches_at_once)
    return _best(progress(found, status.subjects, "Searching"))


def _best(found: Iterable[Iterable[Duplicate]]) -> list[Duplicate]:
    """Each pair of subjects once, best first."""
    ranked = sorted((pair for some in found for pair in some), key=lambda p: (-p.score, p.subjects))
    best: dict[tuple[str, str], Duplicate] = {}
    for pair in ranked:
        best.setdefault(pair.subjects, pair)
    return list(best.values())
