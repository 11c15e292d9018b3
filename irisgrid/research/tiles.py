"""Scoring all pairs of many strips on every core, a tile of the matrix at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from irisgrid.progress import Progress, silently
from scheduler.views import also_upright
from workers.arrays import Floats
from workers.cores import map_in_order
from workers.oracles.choices import SMOOTH_FIELD
from workers.oracles.protocol import Oracle
from workers.pose import Posed

#: A tile is small enough to end soon after Ctrl-C, and wide enough to spend its time in kernels.
TILE_PROBES, TILE_STRIPS = 8, 512


@dataclass(frozen=True)
class Tile:
    probes: slice
    strips: slice
    #: A row for each of these probes, and a column for each of these strips.
    scores: Floats


def score_tiles(
    probes: Sequence[Posed],
    strips: Sequence[Posed] | None,
    oracle: Oracle = SMOOTH_FIELD,
    any_rotation: bool = False,
    progress: Progress = silently,
    lower_triangle: bool = False,
) -> Iterator[Tile]:
    """Without `strips`, the probes meet each other, and the tiles cover the lower triangle.

    `lower_triangle` asks the same for as many `strips` as probes. The triangle includes
    the diagonal, and the few pairs above it that square the tiles off.
    """
    rows = oracle.prepare([one.as_pictured for one in probes])
    columns = rows if strips is None else oracle.prepare([one.as_pictured for one in strips])
    triangle = lower_triangle or strips is None
    places = [
        (down, across)
        for down in _parts(len(rows), TILE_PROBES)
        for across in _parts(down.stop if triangle else len(columns), TILE_STRIPS)
    ]

    def score(place: tuple[slice, slice]) -> Tile:
        down, across = place
        found = oracle.compare(rows[down], columns[across], any_rotation)
        if oracle.turns and not any_rotation:
            found = also_upright(found, probes[down], (strips or probes)[across])
        return Tile(down, across, found.scores)

    yield from progress(map_in_order(score, places), len(places), "Comparing")


def _parts(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
