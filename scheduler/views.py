"""The ways round that a probe's images are tried: mirrored or not, and at how many turns."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from scheduler.options import SearchOptions, charge
from workers.arrays import Bytes, Integers
from workers.oracles.choices import SMOOTH_FIELD
from workers.oracles.compare import compare_strips
from workers.oracles.protocol import Comparisons
from workers.pose import UNUSUAL, Footing, Pose, Posed
from workers.template.turning import reoriented

#: The scan reaches 21 degrees either way, so it takes this many turns to go round the circle.
ALL_ROUND = 9
#: A check for duplicates tries each image as it comes and mirrored, which no picture shows.
DUPLICATE_VIEWS = 2
#: Few pictures are turned, so the other turns get this share of the false matches that the first
#: has. A pair that may be turned then loses next to nothing if it is not.
TURNED_SHARE = 0.1

_TURNS: dict[Footing, int] = {
    "upright": 1,
    "level": 2,
    "unknown": ALL_ROUND,
    "presumed_level": 2,
    "presumed": ALL_ROUND,
}


class View(NamedTuple):
    #: Its place among the probe's images.
    image: int
    orientation: Literal["upright", "mirrored"]


def views_of(images: int, options: SearchOptions) -> tuple[View, ...]:
    is_mirrored_too = options.all and options.oracle.turns and not options.upright
    ways = (View(n, way) for n in range(images) for way in ("upright", "mirrored"))
    return tuple(view for view in ways if is_mirrored_too or view.orientation == "upright")


def turns_between(probe: Pose, held: Footing, options: SearchOptions, thorough: bool) -> int:
    """At how many turns, evenly round the circle, the one must meet the other.

    Unless it is `thorough`, a search takes an enrolled strip for upright if that is presumed.
    But a probe that lay at an unusual angle may come from a camera whose pictures all do.
    """
    if options.any_rotation:
        return ALL_ROUND
    if options.upright or not options.oracle.turns:
        return 1
    is_trusted = held.startswith("presumed") and not thorough and abs(probe.degrees) < UNUSUAL
    return max(_TURNS[probe.footing], 1 if is_trusted else _TURNS[held])


def compare_at_turns(
    probes: Sequence[Bytes], strips: Sequence[Bytes], turns: Integers
) -> Comparisons:
    """`turns` has a row for each probe and a column for each strip. Scores are charged for them."""
    rows, columns = SMOOTH_FIELD.prepare(probes), SMOOTH_FIELD.prepare(strips)
    found = SMOOTH_FIELD.compare(rows, columns, False)
    for row, probe in enumerate(probes):
        for count in set(turns[row].tolist()) - {1}:
            at, is_half_turn = np.flatnonzero(turns[row] == count), count == 2
            tried = [reoriented(probe, "upside_down") if is_half_turn else probe]
            turned = SMOOTH_FIELD.compare(
                SMOOTH_FIELD.prepare(tried), columns[at.tolist()], not is_half_turn
            )
            _take_better(found, row, at, turned.turned_by(np.array(180 * is_half_turn)))
    return found


def also_upright(found: Comparisons, probes: Sequence[Posed], held: Sequence[Posed]) -> Comparisons:
    """`found` is of the pictures as they lay. Those that lay far apart meet upright too."""
    apart = np.subtract.outer(*([one.pose.degrees for one in some] for some in (probes, held)))
    are_far = np.abs((apart + 180) % 360 - 180) > UNUSUAL
    for row in np.flatnonzero(are_far.any(axis=1)).tolist():
        at = np.flatnonzero(are_far[row])
        upright = compare_strips([probes[row].strip], [held[n].strip for n in at.tolist()])
        _take_better(found, row, at, upright.turned_by(apart[row, at]))
    return found


def _take_better(found: Comparisons, row: int, at: Integers, turned: Comparisons) -> None:
    """In one row, at these columns. Both tries are charged for."""
    scores = turned.scores[0] - charge(1 / TURNED_SHARE)
    wins = scores > found.scores[row, at]
    found.scores[row, at[wins]] = scores[wins]
    found.rotations_deg[row, at[wins]] = turned.rotations_deg[0, wins]
    found.scores[row, at] = (found.scores[row, at] - charge(1 + TURNED_SHARE)).clip(0)
