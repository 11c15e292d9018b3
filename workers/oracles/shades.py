"""A strip's shades: its filters' responses with their sizes kept, weighed by how far they hold.

Each is divided by its own channel's size nearby, so that a lash or a glint counts no more than
faint texture. Those near the mask are weighed down, as what covers an iris spreads past its mask.
"""

import numpy as np

from workers.arrays import Bytes, Floats, Integers
from workers.kernels.jit import kernel
from workers.oracles.features import (
    CHANNELS,
    FEATURE_COLUMNS,
    FEATURE_ROWS,
    filter_along_angle,
    filter_along_radius,
    halve,
)

# All of these were chosen on the development half of the real sets.
#: What is nearby reaches this many rows and columns each way.
NEARBY_ROWS, NEARBY_COLUMNS = 3, 7
#: This share of a channel's energy over the whole strip is added to that nearby, so that a blank
#: patch stays faint.
ENERGY_FLOOR = 0.1
#: Blur leaves little but the broad shadows of the lids, which strangers share. So as the nearby
#: mean's share of a channel's energy goes from the first of these to the second, it is taken out.
SOME_SHADOW, ALL_SHADOW = 0.16, 0.21
#: That share is judged where more than this many of the nearby pixels show.
WELL_SEEN = 90
#: A shade counts deviations in so many steps, up to the second value.
STEPS, DARKEST = 10, 30


@kernel
def shades_of(strip: Bytes, rows: int, columns: int) -> tuple[Integers, Floats]:
    """The shades, as [row, channel, column], and each pixel's weight from 0 to 1.

    The shades have so many more blank `rows` at each end, and `columns` from the other side.
    """
    half, words = halve(strip)
    across, responses = filter_along_angle(half), np.empty((CHANNELS, FEATURE_COLUMNS), np.int16)
    visible = np.empty((FEATURE_ROWS, FEATURE_COLUMNS), np.float32)
    values = np.empty((CHANNELS, FEATURE_ROWS, FEATURE_COLUMNS), np.float32)
    for row in range(FEATURE_ROWS):
        filter_along_radius(across, row, responses)
        for c in range(FEATURE_COLUMNS):
            visible[row, c] = np.int32(words[c] >> np.uint32(row) & np.uint32(1))
        for channel in range(CHANNELS):
            for c in range(FEATURE_COLUMNS):
                values[channel, row, c] = np.float32(responses[channel, c]) * visible[row, c]
    seen = _sums_nearby(visible)
    weights = visible * np.square(seen / _sums_nearby(np.ones_like(visible)))
    shades = np.zeros((FEATURE_ROWS + 2 * rows, CHANNELS, FEATURE_COLUMNS + 2 * columns), np.int16)
    most, area = np.float32(DARKEST), _total(visible) + 1
    per_pixel = np.float32(1) / (seen + np.float32(1e-3))
    for channel in range(CHANNELS):
        own, squares = values[channel], np.square(values[channel])
        energy, means = _sums_nearby(squares) * per_pixel, _sums_nearby(own) * per_pixel
        floor = np.float32(ENERGY_FLOOR * _total(squares) / area + 1)
        shadow = np.float32(_shadow(means, energy, visible, seen))
        for row in range(FEATURE_ROWS):
            line = shades[rows + row, channel]
            middle = line[columns:]
            for c in range(FEATURE_COLUMNS):
                value, size = own[row, c] - shadow * means[row, c], np.sqrt(energy[row, c] + floor)
                shade = min(max(np.float32(STEPS) * value / size, -most), most)
                middle[c] = np.int32(np.rint(shade * weights[row, c]))
            end, right = line[FEATURE_COLUMNS:], middle[FEATURE_COLUMNS:]
            for c in range(columns):
                line[c], right[c] = end[c], middle[c]
    return shades, weights


@kernel
def _shadow(means: Floats, energy: Floats, visible: Floats, seen: Floats) -> float:
    """How much of a channel's nearby means to take out, from 0 to 1."""
    judged = visible * (seen > WELL_SEEN)
    share = _total(judged * means * means / (energy + np.float32(1))) / (_total(judged) + 1)
    return min(max((share - SOME_SHADOW) / (ALL_SHADOW - SOME_SHADOW), 0.0), 1.0)


@kernel
def _sums_nearby(values: Floats) -> Floats:
    sums = np.zeros_like(values)
    line = np.empty(FEATURE_COLUMNS + 2 * NEARBY_COLUMNS, np.float32)
    middle = line[NEARBY_COLUMNS:]
    for row in range(FEATURE_ROWS):
        line[:] = 0
        for near in range(max(row - NEARBY_ROWS, 0), min(row + NEARBY_ROWS + 1, FEATURE_ROWS)):
            for c in range(FEATURE_COLUMNS):
                middle[c] += values[near, c]
        for c in range(NEARBY_COLUMNS):
            line[c], middle[FEATURE_COLUMNS + c] = line[FEATURE_COLUMNS + c], middle[c]
        for c in range(FEATURE_COLUMNS):
            total = np.float32(0)
            for near in range(2 * NEARBY_COLUMNS + 1):
                total += line[c + near]
            sums[row, c] = total
    return sums


@kernel
def _total(values: Floats) -> float:
    """Column by column, which is quick without leaving the order of the sum to the compiler."""
    columns = np.zeros(FEATURE_COLUMNS, np.float32)
    for row in range(FEATURE_ROWS):
        for c in range(FEATURE_COLUMNS):
            columns[c] += values[row, c]
    return float(columns.sum())
