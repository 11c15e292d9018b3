"""Monro and Rakshit's motion estimation: each block's best displacement, found exhaustively.

Blocks overlap by half, so each is four square cells, and a cell's sum of absolute differences
serves four blocks. A 64-bit word holds one column of a cell. The strip is cut into as many panels
as a register has words, and `words[row, x]` is the register of the words that start at `row`, in
column x of each panel.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from workers.arrays import Bytes, Integers, Mask
from workers.kernels.jit import inlined, kernel_for
from workers.kernels.vectors import (
    REGISTER_BYTES,
    absolute_differences,
    aligned,
    load,
    maximum,
    minimum,
    pack,
    registers,
    splat,
    store,
    unpack,
)
from workers.strip import COLUMNS, FINE_ROWS, MASKED

#: A panel for each 64-bit word of a vector register.
PANELS = REGISTER_BYTES // 8
#: A register's 16-bit lanes hold each panel's sums for four neighbouring x displacements.
_SUMS, _KEYS = 4 * PANELS, 2 * PANELS
#: Which of the four each lane has, in the order that packing leaves.
_DISPLACEMENTS = (np.arange(_SUMS) // 2 % 4).astype(np.uint16)
#: This fills the last four. It is more than any cell sums to, and four of it fit in a lane.
_NO_CELL = 2**14 - 1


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
    blocks = _blocks_a_panel(size)

    def make_words(strip: Bytes, search: int) -> Integers:
        """The words at every row, with each panel's columns starting at `-search`."""
        columns = (blocks + 1) * size + 2 * search
        pitch = columns * PANELS
        words = aligned((FINE_ROWS + 1) * pitch, np.uint64).reshape(FINE_ROWS + 1, pitch)
        words[0] = 0
        line, mixed = np.zeros(pitch + COLUMNS, np.uint8), np.empty(pitch, np.uint8)
        for row in range(FINE_ROWS):
            middle, pixels = line[search:], strip[row]
            for column in range(COLUMNS):
                middle[column] = pixels[column]
            for column in range(search):
                line[column], middle[COLUMNS + column] = pixels[column - search], pixels[column]
            for column in range(columns):
                for panel in range(PANELS):
                    mixed[column * PANELS + panel] = line[panel * blocks * size + column]
            above, word = words[row], words[row + 1]
            for at in range(pitch):
                word[at] = above[at] >> 8 | np.uint64(mixed[at]) << 8 * (size - 1)
        return words[size:].reshape(FINE_ROWS - size + 1, columns, PANELS)

    return kernel_for(make_words, size)


def _blocks_a_panel(size: int) -> int:
    return -(-(COLUMNS // size - 1) // PANELS)


@cache
def _matcher(size: int) -> Callable[[Integers, Integers, int], Integers]:
    rows, blocks = FINE_ROWS // size, _blocks_a_panel(size)

    def match(probe: Integers, strip: Integers, search: int) -> Integers:
        """A key is a block's sum above its displacement's number, so one minimum finds both.

        `keys[row, cell]` is for the block that ends in that cell, so row 0 and cell 0 are spare.
        """
        keys = aligned(rows * (blocks + 1) * _KEYS, np.uint32).reshape(rows, blocks + 1, _KEYS)
        keys[:] = 2**32 - 1
        # For each four: their numbers, the column of two cells to the left, and each cell above.
        fours, pitch = search // 2, (blocks + 3) * _SUMS
        kept, zero = aligned((fours + 1) * pitch, np.uint16), splat(np.uint64(0), PANELS)
        kept[:] = 0
        for dy in range(-search, search + 1):
            for four in range(fours + 1):
                number = splat(np.uint16((dy + search) * (2 * search + 1) + 4 * four), _SUMS)
                store(kept, four * pitch, number + load(_DISPLACEMENTS, 0, _SUMS))
            first = max(0, -(dy // size))
            for row in range(first, min(rows, (FINE_ROWS - dy) // size)):
                for cell in range(blocks + 1):
                    mine, running = registers(size, zero), registers(size, zero)
                    at = (row * probe.shape[1] + cell * size) * PANELS
                    for k in range(size):
                        mine[k] = load(probe, at + k * PANELS, PANELS)
                    at = ((row * size + dy) * strip.shape[1] + cell * size) * PANELS
                    for _ in range(size - 1):
                        _advance(running, mine, size, strip, at)
                        at += PANELS
                    key = ((row if row > first else 0) * (blocks + 1) + cell) * _KEYS
                    least, above = load(keys, key, _KEYS), (cell + 2) * _SUMS
                    for four in range(fours - 1):
                        sums = _four_sums(running, mine, size, strip, at)
                        least = _keep_least(least, sums, kept, four * pitch, above)
                        at += 4 * PANELS
                    # The end is written out, so that sums which are never completed are dropped.
                    sums = _four_sums(running, mine, size, strip, at)
                    least = _keep_least(least, sums, kept, (fours - 1) * pitch, above)
                    none = splat(np.uint64(_NO_CELL), PANELS)
                    last = _advance(running, mine, size, strip, at + 4 * PANELS)
                    sums = pack(pack(last, none), pack(none, none))
                    store(keys, key, _keep_least(least, sums, kept, fours * pitch, above))
        found = np.empty((rows - 1, COLUMNS // size - 1), np.int32)
        for row in range(rows - 1):
            for at in range(found.shape[1]):
                panel, cell = at // blocks, at % blocks + 1
                lane = panel + panel // 2 * 2
                found[row, at] = (
                    min(keys[row + 1, cell, lane], keys[row + 1, cell, lane + 2]) % 2**16
                )
        return found

    return kernel_for(match, size)


@inlined
def _advance(running: Any, mine: Any, size: int, strip: Integers, at: int) -> Any:
    """Let one word of the strip meet every column of the cell, which completes one sum."""
    theirs = load(strip, at, PANELS)
    for k in range(size - 1, 0, -1):
        running[k] = running[k - 1] + absolute_differences(mine[k], theirs)
    running[0] = absolute_differences(mine[0], theirs)
    return running[size - 1]


@inlined
def _four_sums(running: Any, mine: Any, size: int, strip: Integers, at: int) -> Any:
    a = _advance(running, mine, size, strip, at)
    two = pack(a, _advance(running, mine, size, strip, at + PANELS))
    c = _advance(running, mine, size, strip, at + 2 * PANELS)
    return pack(two, pack(c, _advance(running, mine, size, strip, at + 3 * PANELS)))


@inlined
def _keep_least(least: Any, cell: Any, kept: Integers, at: int, above: int) -> Any:
    """Add a cell's sums to those of the cells above and to the left, which makes a block's."""
    column = cell + load(kept, at + above, _SUMS)
    block, numbers = column + load(kept, at + _SUMS, _SUMS), load(kept, at, _SUMS)
    store(kept, at + above, cell)
    store(kept, at + _SUMS, column)
    return minimum(least, minimum(unpack(numbers, block, 0), unpack(numbers, block, 1)))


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

    return kernel_for(find, size)


def textured_blocks(strip: Bytes, block: int, skip_masked: bool) -> Mask:
    """Which blocks have more than one grey level and, if asked, no masked pixel."""
    return _texture_finder(block // 2)(np.ascontiguousarray(strip), skip_masked)
