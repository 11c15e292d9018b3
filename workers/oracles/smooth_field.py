"""The default oracle's first look: motion estimation whose field must be smooth round the iris.

Each of 16 sectors of the gallery strip is laid on the probe at every displacement. The best path
round the sectors, moving at most one step from each to the next, collects the evidence. That is
measured in deviations of the same pair's agreement away from the path, which is what two
unrelated eyes of this sharpness and this much overlap would give.
"""

from dataclasses import dataclass

import numpy as np

from workers.arrays import Array, Floats, Integers, Mask
from workers.kernels.jit import kernel
from workers.kernels.vectors import count_bits, load, maximum, registers, reinterpret, splat, store
from workers.oracles.features import CHANNELS, FEATURE_COLUMNS, FEATURE_ROWS

#: The field has one displacement for each of this many sectors of the circle.
FIELD_SECTORS = 16
SECTOR_COLUMNS = FEATURE_COLUMNS // FIELD_SECTORS
#: How many angular displacements, called shifts, a vector holds.
LANES = 16
#: Radial displacements, called rises, run this many rows either way.
MOST_RISE = 2
RISES = 2 * MOST_RISE + 1
#: How many angular displacements are tried: 33 degrees either way, or the circle and some overlap.
UPRIGHT_SPAN, FULL_SPAN = 48, FEATURE_COLUMNS + LANES
DEGREES_PER_COLUMN = 360 / FEATURE_COLUMNS
#: The cost of a step between sectors, in deviations of the agreement at one pixel.
STEP_COST = 12.0
#: Displacements this close to the path, in columns, echo it and are no sample of chance.
ECHO_COLUMNS = 3
#: Chance agreement has about this variance a pixel; it weighs as much as `PRIOR_AREA` pixels seen.
PRIOR_VARIANCE, PRIOR_AREA = 3.0, 4000.0
#: Added to the variance of the total, so that a sliver of overlap proves nothing.
VARIANCE_FLOOR = 300.0
_PLANES, _BYTES = 1 + CHANNELS, 4 * LANES
_UNREACHABLE = -(2**29)


@dataclass(frozen=True)
class Fields:
    """The best motion field between one probe and each of several gallery strips."""

    #: Evidence for one eye, in standard deviations.
    evidence: Floats
    #: For each sector, the probe's displacement in columns and rows, and the pixels both show.
    columns: Integers
    rows: Integers
    areas: Integers
    #: Whether it was the probe that was cut into sectors.
    swapped: Mask

    @property
    def rotation_deg(self) -> Floats:
        """How far the probe is turned counter-clockwise from each gallery eye, as displayed."""
        mean = (self.columns * self.areas).sum(axis=1) / np.maximum(self.areas.sum(axis=1), 1)
        degrees: Floats = (180 - mean * DEGREES_PER_COLUMN) % 360 - 180
        return degrees

    @property
    def shared(self) -> Floats:
        """The share of the strip that both eyes show."""
        share: Floats = self.areas.sum(axis=1) / (FEATURE_ROWS * FEATURE_COLUMNS)
        return share


def estimate_fields(
    probe: Array, gallery: Array, any_rotation: bool = False, symmetric: bool = True
) -> Fields:
    """Compare one eye's feature planes with each of a stack of them.

    The evidence depends a little on which strip is cut into sectors. If `symmetric`, that is the
    one whose planes sort first, so a pair has one score whichever is the probe. If not, it is
    always the gallery's.
    """
    span = FULL_SPAN if any_rotation else UPRIGHT_SPAN
    evidence, paths, signs = _estimate(probe, gallery, span, symmetric)
    columns, rows = signs * (paths[:, 0] - span // 2), signs * (paths[:, 1] - MOST_RISE)
    return Fields(evidence, columns, rows, paths[:, 2], signs[:, 0] < 0)


@kernel
def _estimate(
    probe: Array, gallery: Array, span: int, symmetric: bool
) -> tuple[Floats, Integers, Integers]:
    """For each pair: the evidence, the path, and -1 if the two strips changed places or else 1."""
    evidence, signs = np.empty(len(gallery)), np.ones((len(gallery), 1), np.int64)
    paths = np.empty((len(gallery), 3, FIELD_SECTORS), np.int64)
    agreement, area = np.empty((2, FIELD_SECTORS, RISES, span), np.int32)
    totals = np.full((FIELD_SECTORS + 1, RISES + 2, span + 2), _UNREACHABLE, np.int32)
    totals[0, 1:-1, 1:-1] = 0
    wrapped_probe = _wrap(probe, span // 2)
    for index in range(len(gallery)):
        if symmetric and _sorts_before(probe, gallery[index]):
            measure_agreement(_wrap(gallery[index], span // 2), probe, agreement, area)
            signs[index] = -1
        else:
            measure_agreement(wrapped_probe, gallery[index], agreement, area)
        squares, pixels = _squares_and_pixels(agreement.ravel(), area.ravel())
        variance = (squares + PRIOR_VARIANCE * PRIOR_AREA) / (pixels + PRIOR_AREA)
        total = best_path(agreement, round(STEP_COST * np.sqrt(variance)), totals, paths[index])
        evidence[index] = total / np.sqrt(_path_variance(agreement, area, paths[index]))
    return evidence, paths, signs


@kernel
def _wrap(planes: Array, margin: int) -> Array:
    """The planes with `margin` more columns on each side, from the other end."""
    wrapped = np.empty((_PLANES, FEATURE_COLUMNS + 2 * margin), np.uint32)
    for plane in range(_PLANES):
        source, left, middle = planes[plane], wrapped[plane], wrapped[plane, margin:]
        end, right = source[FEATURE_COLUMNS - margin :], middle[FEATURE_COLUMNS:]
        for column in range(FEATURE_COLUMNS):
            middle[column] = source[column]
        for column in range(margin):
            left[column], right[column] = end[column], source[column]
    return wrapped


@kernel
def _sorts_before(planes: Array, other: Array) -> bool:
    for a, b in zip(planes.ravel(), other.ravel()):  # noqa: B905 (numba has no `strict`)
        if a != b:
            return bool(a < b)
    return False


@kernel
def measure_agreement(probe: Array, planes: Array, agreement: Integers, area: Integers) -> None:
    """For each sector, rise and shift: equal less unequal signs, halved, and the pixels shared.

    A lane is an angular shift. The gallery's word for a column, moved along the radius by a bit
    shift, is repeated in every lane, and meets 16 neighbouring columns of the wrapped probe.
    """
    span, stride = agreement.shape[2], probe.shape[1]
    moved = np.empty_like(planes)
    words, moved_words = planes.ravel(), moved.ravel()
    for rise in range(RISES):
        up, down = np.uint32(max(rise - MOST_RISE, 0)), np.uint32(max(MOST_RISE - rise, 0))
        for at in range(0, len(words), LANES):
            store(moved_words, at, load(words, at, LANES) << splat(up, LANES) >> splat(down, LANES))
        for sector in range(FIELD_SECTORS):
            for shift in range(0, span, LANES):
                counts = registers(_PLANES, splat(np.uint8(0), _BYTES))
                for column in range(sector * SECTOR_COLUMNS, (sector + 1) * SECTOR_COLUMNS):
                    both = load(probe, column + shift, LANES) & splat(moved[0, column], LANES)
                    counts[0] += count_bits(reinterpret(both, np.uint8))
                    for plane in range(1, _PLANES):
                        signs = load(probe, plane * stride + column + shift, LANES)
                        differing = (signs ^ splat(moved[plane, column], LANES)) & both
                        counts[plane] += count_bits(reinterpret(differing, np.uint8))
                shared, unequal = _add_bytes(counts[0]), _add_bytes(counts[1])
                for plane in range(2, _PLANES):
                    unequal += _add_bytes(counts[plane])
                at = (sector * RISES + rise) * span + shift
                store(area, at, shared)
                store(agreement, at, shared * splat(np.uint32(CHANNELS // 2), LANES) - unequal)


@kernel
def _add_bytes(counts: Array) -> Array:
    """Bits are counted by the byte, which is quickest, and added up to words once a sector."""
    words, low = reinterpret(counts, np.uint32), splat(np.uint32(0x00FF00FF), LANES)
    pairs = (words & low) + (words >> splat(np.uint32(8), LANES) & low)
    total: Array = pairs + (pairs >> splat(np.uint32(16), LANES)) & splat(np.uint32(0xFFFF), LANES)
    return total


@kernel
def best_path(agreement: Integers, step_cost: int, totals: Integers, path: Integers) -> int:
    """The best total, by dynamic programming. Each sector's shift and rise go into `path`.

    `totals` has a border of `_UNREACHABLE` round each sector's table, after a first table of zeros.
    """
    span = agreement.shape[2]
    pitch, cost = span + 2, splat(np.int32(step_cost), LANES)
    table = (RISES + 2) * pitch
    for sector in range(FIELD_SECTORS):
        for rise in range(RISES):
            for shift in range(0, span, LANES):
                at = sector * table + (rise + 1) * pitch + shift + 1
                below, above = (
                    _best_of_three_shifts(totals, at - pitch, cost),
                    _best_of_three_shifts(totals, at + pitch, cost),
                )
                best = maximum(
                    _best_of_three_shifts(totals, at, cost), maximum(below, above) - cost
                )
                gain = load(agreement, (sector * RISES + rise) * span + shift, LANES)
                store(totals, at + table, best + gain)
    rise, shift = divmod(np.argmax(totals[FIELD_SECTORS]), pitch)
    total = totals[FIELD_SECTORS, rise, shift]
    for sector in range(FIELD_SECTORS - 1, -1, -1):
        path[0, sector], path[1, sector] = shift - 1, rise - 1
        most, came = _UNREACHABLE, (rise, shift)
        for r in range(rise - 1, rise + 2):
            for s in range(shift - 1, shift + 2):
                before = totals[sector, r, s] - step_cost * (abs(r - rise) + abs(s - shift))
                if before > most:
                    most, came = before, (r, s)
        rise, shift = came
    return int(total)


@kernel
def _best_of_three_shifts(totals: Integers, at: int, cost: Array) -> Array:
    sides = maximum(load(totals, at - 1, LANES), load(totals, at + 1, LANES))
    best: Array = maximum(load(totals, at, LANES), sides - cost)
    return best


@kernel
def _squares_and_pixels(agreement: Integers, area: Integers) -> tuple[int, int]:
    squares = pixels = 0
    for at in range(len(agreement)):
        squares += agreement[at] * agreement[at]
        pixels += area[at]
    return squares, pixels


@kernel
def _path_variance(agreement: Integers, area: Integers, path: Integers) -> float:
    """The variance that the total along `path` has by chance. Also notes the path's areas."""
    variance = VARIANCE_FLOOR
    for sector in range(FIELD_SECTORS):
        shift, rise = path[0, sector], path[1, sector]
        path[2, sector] = area[sector, rise, shift]
        squares, pixels = _squares_and_pixels(agreement[sector].ravel(), area[sector].ravel())
        for near in range(
            max(shift - ECHO_COLUMNS, 0), min(shift + ECHO_COLUMNS + 1, agreement.shape[2])
        ):
            for any_rise in range(RISES):
                squares -= agreement[sector, any_rise, near] ** 2
                pixels -= area[sector, any_rise, near]
        per_pixel = (squares + PRIOR_VARIANCE * PRIOR_AREA) / (pixels + PRIOR_AREA)
        variance += per_pixel * path[2, sector]
    return variance
