"""Monro and Rakshit's motion estimation: each block's best displacement, found exhaustively.

Blocks overlap by half, so each is four square cells, and a cell's sum of absolute differences
serves four blocks. A 64-bit word holds one column of a cell, and a register holds that word for
8 neighbouring cells: `words[row, phase, cell]` starts at `row`, in column `cell * size + phase`.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from workers.arrays import Bytes, Integers, Mask
from workers.kernels.jit import kernel
from workers.kernels.vectors import (
    absolute_differences,
    aligned,
    load,
    maximum,
    minimum,
    registers,
    splat,
    store,
)
from workers.strip import COLUMNS, FINE_ROWS, MASKED

CELLS = 8
#: A block's sum and the number of its displacement share 32 bits, so one minimum finds both.
INDEX_BITS = 11
_NONE = 2**30


class BlockMatcher:
    """One probe's blocks, laid out to be sought in any number of strips.

    The search wraps round the angle and stays within the rows. The first of equals wins, counting
    along x and then y.
    """

    def __init__(self, probe: Bytes, block: int, search: int) -> None:
        self._size, self._search = block // 2, search
        self._probe = _word_maker(self._size)(probe, 0)[:: self._size].copy()

    def displacements(self, strip: Bytes) -> Integers:
        """For each block, the number `(y + search) * (2 * search + 1) + x + search`."""
        words = _word_maker(self._size)(strip, self._search)
        return _matcher(self._size)(self._probe, words, self._search)

    def vectors(self, strip: Bytes) -> tuple[Integers, Integers]:
        y, x = np.divmod(self.displacements(strip), 2 * self._search + 1)
        return x - self._search, y - self._search


# The cell size is a constant of each kernel, so that loops over a cell unroll into registers.


@cache
def _word_maker(size: int) -> Callable[[Bytes, int], Integers]:
    def make_words(strip: Bytes, search: int) -> Integers:
        """The words at every row, with the columns starting at `-search`."""
        cells = (-(-(COLUMNS // size) // CELLS) - (-2 * search // size // CELLS)) * CELLS
        rows, pitch = FINE_ROWS - size + 1, size * cells
        words = aligned((FINE_ROWS + 1) * pitch, np.uint64).reshape(FINE_ROWS + 1, pitch)
        words[0] = 0
        line, phases = np.zeros(pitch + COLUMNS, np.uint8), np.empty(pitch, np.uint8)
        for row in range(FINE_ROWS):
            middle, pixels = line[search:], strip[row]
            for column in range(COLUMNS):
                middle[column] = pixels[column]
            for column in range(search):
                line[column], middle[COLUMNS + column] = pixels[column - search], pixels[column]
            for phase in range(size):
                source, target = line[phase:], phases[phase * cells :]
                for cell in range(cells):
                    target[cell] = source[cell * size]
            above, word = words[row], words[row + 1]
            for at in range(pitch):
                word[at] = above[at] >> 8 | np.uint64(phases[at]) << 8 * (size - 1)
        return words[size:].reshape(rows, size, cells)

    return kernel(make_words)


@cache
def _matcher(size: int) -> Callable[[Integers, Integers, int], Integers]:
    def match(probe: Integers, strip: Integers, search: int) -> Integers:
        """Sums for two neighbouring x displacements share a word, as its 32-bit halves."""
        rows, _, cells = probe.shape
        pairs, pitch = search + 1, 2 * (cells + CELLS)
        keys = np.full((rows - 1, pitch), _NONE, np.int32)
        sums = aligned(2 * pairs * pitch, np.int32).reshape(2, pairs, pitch)
        sums[:] = 0
        columns = np.arange(2 * pairs + size)
        offsets = columns % size * strip.shape[2] + columns // size
        zero, high = splat(np.uint64(0), CELLS), splat(np.uint64(32), CELLS)
        for dy in range(-search, search + 1):
            first = max(0, -(dy // size))
            for row in range(first, min(rows, (FINE_ROWS - dy) // size)):
                for cell in range(0, cells, CELLS):
                    mine, running = registers(size, zero), registers(size, zero)
                    start = (row * size + dy) * size * strip.shape[2] + cell
                    for k in range(size):
                        mine[k] = load(probe, (row * size + k) * cells + cell, CELLS)
                    for step in range(size - 1):
                        _advance(running, mine, size, load(strip, start + offsets[step], CELLS))
                    for pair in range(pairs):
                        step = 2 * pair + size - 1
                        a = _advance(running, mine, size, load(strip, start + offsets[step], CELLS))
                        b = _advance(
                            running, mine, size, load(strip, start + offsets[step + 1], CELLS)
                        )
                        store(sums, (row % 2 * pairs + pair) * pitch + 2 * cell, a | b << high)
                if row > first:
                    _keep_least(sums, (dy + search) * (2 * search + 1), keys, row - 1)
        least = np.empty((rows - 1, COLUMNS // size - 1), np.int32)
        for row in range(rows - 1):
            for at in range(least.shape[1]):
                least[row, at] = min(keys[row, 2 * at], keys[row, 2 * at + 1] + 1) % 2**INDEX_BITS
        return least

    return kernel(match)


@kernel
def _advance(running: Any, mine: Any, size: int, theirs: Any) -> Any:
    """Let one word of the strip meet every column of the cell, which completes one sum."""
    for k in range(size - 1, 0, -1):
        running[k] = running[k - 1] + absolute_differences(mine[k], theirs)
    running[0] = absolute_differences(mine[0], theirs)
    return running[size - 1]


_ODD_LANES_OUT = np.array([0, _NONE] * CELLS, np.int32)


@kernel
def _keep_least(sums: Integers, index: int, keys: Integers, row: int) -> None:
    """Add two rows of cells up to blocks, and keep each block's least sum with its index."""
    _, pairs, pitch = sums.shape
    bits = splat(np.int32(INDEX_BITS), 16)
    for block in range(0, pitch - 16, 16):
        least = load(keys, row * pitch + block, 16)
        for pair in range(pairs):
            a, b = pair * pitch + block, (pairs + pair) * pitch + block
            total = load(sums, a, 16) + load(sums, b, 16) + load(sums, a + 2, 16)
            key = total + load(sums, b + 2, 16) << bits | splat(np.int32(index + 2 * pair), 16)
            # The number of displacements is odd, so the last pair has only its first half.
            least = minimum(least, key | load(_ODD_LANES_OUT, 0, 16) if pair == pairs - 1 else key)
        store(keys, row * pitch + block, least)


@cache
def _texture_finder(size: int) -> Callable[[Bytes, bool], Mask]:
    def find(strip: Bytes, skip_masked: bool) -> Mask:
        textured = np.empty((FINE_ROWS // size - 1, COLUMNS // size - 1), np.bool_)
        lows, highs = np.empty(COLUMNS, np.uint8), np.empty(COLUMNS, np.uint8)
        for row in range(len(textured)):
            for column in range(0, COLUMNS, 64):
                low = high = load(strip, row * size * COLUMNS + column, 64)
                for line in range(1, 2 * size):
                    pixels = load(strip, (row * size + line) * COLUMNS + column, 64)
                    low, high = minimum(low, pixels), maximum(high, pixels)
                store(lows, column, low)
                store(highs, column, high)
            for at in range(textured.shape[1]):
                least, most = lows[at * size], highs[at * size]
                for k in range(1, 2 * size):
                    least, most = min(least, lows[at * size + k]), max(most, highs[at * size + k])
                textured[row, at] = (least < most) & ((least != MASKED) | (not skip_masked))
        return textured

    return kernel(find)


def textured_blocks(strip: Bytes, block: int, skip_masked: bool) -> Mask:
    """Which blocks have more than one grey level and, if asked, no masked pixel."""
    return _texture_finder(block // 2)(np.ascontiguousarray(strip), skip_masked)
