"""Monro and Rakshit's motion estimation: each block's best displacement, found exhaustively.

Blocks overlap by half, so each is four square cells, and a cell's sum of absolute differences
serves four blocks. A 64-bit word holds one column of a cell, and a register holds that word for
8 neighbouring cells: `words[row, phase, cell]` starts at `row`, in column `cell * size + phase`.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from workers.arrays import Bytes, Integers, Mask
from workers.kernels.jit import kernel
from workers.kernels.vectors import (
    absolute_differences,
    convert,
    load,
    minimum,
    registers,
    splat,
    store,
)
from workers.strip import COLUMNS, FINE_ROWS, MASKED

CELLS, BLOCKS = 8, 16
#: A block's sum and the number of its displacement share 32 bits, so one minimum finds both.
INDEX_BITS = 11


def block_vectors(probe: Bytes, strip: Bytes, block: int, search: int) -> tuple[Integers, Integers]:
    """For each block of `probe`, the x and y displacement at which `strip` differs least.

    The search wraps round the angle and stays within the rows. The first of equals wins, counting
    along x and then y.
    """
    size = block // 2
    keys = _matcher(size)(_words(probe, size, 0, size), _words(strip, size, search, 1), search)
    y, x = np.divmod(keys[:, : COLUMNS // size - 1] & (2**INDEX_BITS - 1), 2 * search + 1)
    return x - search, y - search


@kernel
def _words(strip: Bytes, size: int, search: int, row_step: int) -> Integers:
    """The words of every `row_step`th row, with the columns starting at `-search`."""
    cells = -(-(COLUMNS // size) // CELLS) * CELLS + -(-2 * search // size)
    words = np.empty(((FINE_ROWS - size) // row_step + 1, size * cells), np.uint64)
    line, phases = np.zeros(size * cells + COLUMNS, np.uint8), np.empty(size * cells, np.uint8)
    word, top = np.zeros(size * cells, np.uint64), np.uint64(8 * (size - 1))
    for row in range(FINE_ROWS):
        for column in range(COLUMNS):
            line[search + column] = strip[row, column]
        for column in range(search):
            line[column] = strip[row, COLUMNS - search + column]
            line[search + COLUMNS + column] = strip[row, column]
        for phase in range(size):
            source, target = line[phase:], phases[phase * cells :]
            for cell in range(cells):
                target[cell] = source[np.uint64(cell * size)]
        for at in range(len(word)):
            word[at] = word[at] >> np.uint64(8) | np.uint64(phases[at]) << top
        if row >= size - 1 and (row - size + 1) % row_step == 0:
            out = words[(row - size + 1) // row_step]
            for at in range(len(word)):
                out[at] = word[at]
    return words.reshape(len(words), size, cells)


@cache
def _matcher(size: int) -> Callable[[Integers, Integers, int], Integers]:
    """The kernel for one cell size, which must be a constant for a cell to stay in registers."""

    def match(probe: Integers, strip: Integers, search: int) -> Integers:
        rows, _, cells = probe.shape
        span, pitch = 2 * search + 1, -(-cells // BLOCKS) * BLOCKS + BLOCKS
        keys = np.full((rows - 1, pitch), 2**31 - 1, np.int32)
        sums = np.zeros((2, span + size - 1, pitch), np.int32)
        columns = np.arange(span + size - 1)
        offsets = columns % size * strip.shape[2] + columns // size
        for dy in range(-search, search + 1):
            first = max(0, -(dy // size))
            for row in range(first, min(rows, (FINE_ROWS - dy) // size)):
                for cell in range(0, cells, CELLS):
                    zero = splat(np.uint64(0), CELLS)
                    mine, running = registers(size, zero), registers(size, zero)
                    for k in range(size):
                        mine[k] = load(probe, (row * size + k) * cells + cell, CELLS)
                    start = (row * size + dy) * size * strip.shape[2] + cell
                    # Each word of the strip is read once, and meets every column of the cell.
                    for step in range(len(offsets)):
                        theirs = load(strip, start + offsets[step], CELLS)
                        for k in range(size - 1, 0, -1):
                            running[k] = running[k - 1] + absolute_differences(mine[k], theirs)
                        running[0] = absolute_differences(mine[0], theirs)
                        at = (row % 2 * len(offsets) + step) * pitch + cell
                        store(sums, at, convert(running[size - 1], np.int32))
                if row > first:
                    _keep_least(sums, size - 1, (dy + search) * span, keys, row - 1)
        return keys

    return kernel(match)


@kernel
def _keep_least(sums: Integers, first: int, index: int, keys: Integers, row: int) -> None:
    """Add two rows of cells up to blocks, and keep each block's least sum with its index."""
    _, steps, pitch = sums.shape
    bits = splat(np.int32(INDEX_BITS), BLOCKS)
    for block in range(0, pitch - BLOCKS, BLOCKS):
        least = load(keys, row * pitch + block, BLOCKS)
        for step in range(first, steps):
            a, b = step * pitch + block, (steps + step) * pitch + block
            left = load(sums, a, BLOCKS) + load(sums, b, BLOCKS)
            total = left + load(sums, a + 1, BLOCKS) + load(sums, b + 1, BLOCKS)
            least = minimum(least, total << bits | splat(np.int32(index + step - first), BLOCKS))
        store(keys, row * pitch + block, least)


@kernel
def textured_blocks(strip: Bytes, block: int, skip_masked: bool) -> Mask:
    """Which blocks have more than one grey level and, if asked, no masked pixel."""
    size = block // 2
    textured = np.empty((FINE_ROWS // size - 1, COLUMNS // size - 1), np.bool_)
    lows, highs = np.empty((2, COLUMNS + block), np.uint8)
    for row in range(len(textured)):
        lows[:], highs[:] = 255, 0
        for line in range(row * size, row * size + block):
            for column in range(COLUMNS):
                lows[column] = min(lows[column], strip[line, column])
                highs[column] = max(highs[column], strip[line, column])
        for at in range(textured.shape[1]):
            low, high = np.uint8(255), np.uint8(0)
            for column in range(np.uint64(at * size), np.uint64(at * size + block)):
                low, high = min(low, lows[column]), max(high, highs[column])
            textured[row, at] = low < high and not (skip_masked and low == MASKED)
    return textured
