"""The default oracle's second look, at a pair that the first has left in doubt.

It is motion estimation again, round the displacement that the first look found. It compares shades
and not signs, lets the radius bend as a changing pupil bends it, and adds up the likelihood of all
smooth fields where the first look takes the best one.
"""

import numpy as np

from workers.arrays import Bytes, Floats, Integers
from workers.kernels.jit import kernel
from workers.kernels.vectors import add_lanes, convert, load, splat, store
from workers.oracles.features import CHANNELS, FEATURE_COLUMNS, FEATURE_ROWS
from workers.oracles.shades import STEPS, shades_of
from workers.oracles.smooth_field import FIELD_SECTORS, SECTOR_COLUMNS

# All of these were chosen on the development half of the real sets.
#: A field stays within so many columns of the first look's displacement, and rises so many rows.
MOST_SHIFT, MOST_RISE = 6, 3
#: The radius is cut into zones. Each bend gives their further rises, from the pupil outward.
ZONES = 4
BENDS = np.array([(0, 0, 0, 0), (0, 2, 2, 1), (0, -2, -2, -1), (0, 1, 2, 3), (0, -1, -2, -3)])
#: How unlikely, in natural logarithms: a bend, a step of a column and one of a row between sectors,
#: and a sector's rise for each row squared.
BEND_COST, SHIFT_STEP_COST, RISE_STEP_COST, RISE_COST = 1.0, 1.3, 2.0, 0.02
#: The likelihood is that of a mate who stands this many deviations above chance.
DOUBTFUL_MATE = 7.0
#: Displacements, as rise and shift: those that a field may take, and those at which chance is
#: sampled, too far off to echo a mate's. A zone that would rise past the first counts nothing.
NEAR = np.mgrid[-4:5, -MOST_SHIFT : MOST_SHIFT + 1].reshape(2, -1)
FAR = np.array([np.resize([-4, 0, 4, -2, 2], 144), np.r_[-81:-9, 10:82]])
#: Chance has about this variance a pixel. It weighs as much as `PRIOR_AREA` pixels seen.
PRIOR_VARIANCE, PRIOR_AREA = 30.0 * STEPS**4, 4000.0
#: Added to the pixels that both strips show, so that a sliver of overlap proves nothing.
AREA_FLOOR = 50.0

_ROWS, _COLUMNS = np.abs(np.hstack([NEAR, FAR])).max(axis=1).tolist()
_SHIFTS, _RISES = 2 * MOST_SHIFT + 1, 2 * MOST_RISE + 1
_LANES, _ZONE_LINES = 64, CHANNELS * FEATURE_ROWS // ZONES


def second_look(moved: Bytes, cut: Bytes, shift: int) -> float:
    """Evidence in deviations, if column c of `cut` lies at about c + `shift` of `moved`."""
    # Both are copies, as numba would compile again for a read-only strip.
    moved, cut = np.roll(moved, -2 * shift, axis=1), cut.copy()
    return _evidence(*shades_of(moved, _ROWS, _COLUMNS), *shades_of(cut, 0, 0))


@kernel
def _evidence(moved: Integers, moved_weights: Floats, cut: Integers, cut_weights: Floats) -> float:
    near = products_at(moved, cut, NEAR).reshape(-1, _SHIFTS, ZONES, FIELD_SECTORS)
    scale = DOUBTFUL_MATE / np.sqrt(chance_variance(moved, moved_weights, cut, cut_weights))
    total = log_likelihood(near, BENDS[0], scale)
    for bend in range(1, len(BENDS)):
        total = np.logaddexp(total, log_likelihood(near, BENDS[bend], scale) - BEND_COST)
    return total / DOUBTFUL_MATE


@kernel
def products_at(moved: Integers, cut: Integers, displacements: Integers) -> Integers:
    """The sums of the shades' products, as [displacement, zone, sector].

    A lane is a column, and a line is one channel of one row. A zone's lines add up within 16 bits.
    """
    pitch, count = moved.shape[2], displacements.shape[1]
    starts = (_ROWS + displacements[0]) * CHANNELS * pitch + _COLUMNS + displacements[1]
    sums, columns = np.empty((count, ZONES, FIELD_SECTORS), np.int32), np.empty(_LANES, np.int16)
    for zone in range(ZONES):
        for column in range(0, FEATURE_COLUMNS, _LANES):
            for number in range(count):
                total, start = splat(np.int16(0), _LANES), starts[number] + column
                for line in range(zone * _ZONE_LINES, (zone + 1) * _ZONE_LINES):
                    own = load(cut, line * FEATURE_COLUMNS + column, _LANES)
                    total += own * load(moved, start + line * pitch, _LANES)
                store(columns, 0, total)
                for first in range(0, _LANES, SECTOR_COLUMNS):
                    sector = convert(load(columns, first, SECTOR_COLUMNS), np.int32)
                    sums[number, zone, (column + first) // SECTOR_COLUMNS] = add_lanes(sector)
    return sums


@kernel
def chance_variance(
    moved: Integers, moved_weights: Floats, cut: Integers, cut_weights: Floats
) -> float:
    """Of a field's total, if the two are strangers. It is measured on this very pair.

    It takes sectors for independent, and so comes out a quarter low, which the calibration absorbs.
    """
    squares, area = 0.0, 0.0
    for sums in products_at(moved, cut, FAR):
        for sector in range(FIELD_SECTORS):
            total = 0.0
            for zone in range(ZONES):
                total += sums[zone, sector]
            squares += total * total
    # The shared area changes slowly with the shift, so every eighth is enough.
    for number in range(4, FAR.shape[1], 8):
        area += 8 * _shared_area(moved_weights, cut_weights, FAR[1, number])
    per_pixel = (squares + PRIOR_VARIANCE * PRIOR_AREA) / (area + PRIOR_AREA)
    return per_pixel * (_shared_area(moved_weights, cut_weights, 0) + AREA_FLOOR)


@kernel
def _shared_area(moved_weights: Floats, cut_weights: Floats, shift: int) -> float:
    """As a variance counts it, from every other row and every fourth column."""
    area = 0.0
    for row in range(1, FEATURE_ROWS, 2):
        for c in range(0, FEATURE_COLUMNS, 4):
            both = moved_weights[row, (c + shift) % FEATURE_COLUMNS] * cut_weights[row, c]
            area += both * both
    return 8 * area


@kernel
def log_likelihood(near: Integers, bend: Integers, scale: float) -> float:
    """Summed over all smooth fields with this bend, sector by sector: the forward algorithm."""
    across, down = np.exp(-SHIFT_STEP_COST), np.exp(-RISE_STEP_COST)
    # Both have a border of zeros.
    chances, stepped = np.zeros((2, _RISES + 2, _SHIFTS + 2))
    chances[1:-1, 1:-1] = 1
    gains, total = np.empty((_RISES, _SHIFTS)), 0.0
    for sector in range(FIELD_SECTORS):
        for r in range(_RISES):
            for s in range(_SHIFTS):
                products = 0
                for zone in range(ZONES):
                    rise = r + _ROWS - MOST_RISE + bend[zone]
                    if 0 <= rise < len(near):
                        products += near[rise, s, zone, sector]
                gains[r, s] = scale * products - RISE_COST * (r - MOST_RISE) ** 2
                sides = chances[r + 1, s] + chances[r + 1, s + 2]
                stepped[r + 1, s + 1] = chances[r + 1, s + 1] + across * sides
        highest, whole = gains.max(), 1e-300
        for r in range(_RISES):
            for s in range(_SHIFTS):
                came = stepped[r + 1, s + 1] + down * (stepped[r, s + 1] + stepped[r + 2, s + 1])
                chances[r + 1, s + 1] = came * np.exp(gains[r, s] - highest)
                whole += chances[r + 1, s + 1]
        chances *= 1 / whole
        total += highest + np.log(whole / ((1 + 2 * across) * (1 + 2 * down)))
    return total
