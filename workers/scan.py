"""The scan: one probe's sketch score against many sketches, 4 bits a table lookup.

Sketches are interleaved in blocks: `blocks[b, j, e]` is byte j of block b's eye e, so one register
holds the same byte of many eyes. Each of 8 sectors is summed at 17 shifts, in byte lanes. A sector
may then slip one shift either way, and the distance is the least total over the 15 middle shifts.

Naccache and Riha's j-wise refinement first takes that distance over the probe's three most telling
sectors. It finishes the one eye in twenty that looks best there, and postpones the others.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from workers.arrays import Array, Bytes, Integers
from workers.kernels.jit import kernel
from workers.kernels.vectors import (
    TABLE,
    WIDTH,
    aligned,
    alternate,
    convert,
    lanes_below,
    load,
    lookup,
    minimum,
    prefetch,
    registers,
    reinterpret,
    splat,
    store,
)
from workers.sketch import COLUMNS, NIBBLES, POSITIONS, SKETCH_BYTES, ProbeTables

BLOCK = WIDTH
SECTORS = 8
_SECTOR = COLUMNS // SECTORS
#: Shifts either way, of 2.8 degrees each.
REACH = 8
SHIFTS = 2 * REACH + 1
#: The circle is covered by this many scans, at equal turns of the probe.
TURNS = 9
WORST = np.iinfo(np.int16).max

#: Refinement starts on this many sectors, and finishes the eyes that lie at least this many
#: deviations of independent bits below the mean distance there.
FIRST_SECTORS, PROMISING = 3, 4.7
#: A postponed eye scores this, which is worse than any finished one, plus its first distance.
POSTPONED = 2**14
#: In a smaller gallery the oracle costs more than the scan, and every eye is finished.
REFINED_FROM = 50_000

#: A sector is worth starting on only if the mate shows it too, and lids cover the top most.
_SELDOM_COVERED = np.array([0.5, 0.7, 1, 0.9, 0.9, 1, 0.7, 0.5])
_EVERY_SECTOR = np.arange(SECTORS)
_TABLE_ROW = NIBBLES * TABLE
_BLOCK_BYTES = SKETCH_BYTES * BLOCK
_HALF = WIDTH // 2


class View(NamedTuple):
    """One image at one turn. Its tables are wrapped round by REACH positions."""

    tables: Bytes
    centre: int
    gain: int
    #: The sectors to start on, and the distance over them up to which an eye is finished.
    first: Integers
    cut: int


@dataclass(frozen=True)
class ScanProbe:
    views: tuple[View, ...]

    @classmethod
    def of(
        cls, images: Sequence[ProbeTables], any_rotation: bool = False, refined: bool = False
    ) -> "ScanProbe":
        turns = [POSITIONS * turn // TURNS for turn in range(TURNS if any_rotation else 1)]
        return cls(tuple(_view(image, turn, refined) for image in images for turn in turns))

    def score(self, blocks: Bytes, scores: Integers) -> None:
        """Write each eye's best sketch score into `scores`, an int16 for each lane of `blocks`."""
        for index, view in enumerate(self.views):
            found = np.empty(len(blocks) * BLOCK, np.int16) if index else scores
            _scan(blocks, *view, found)
            if index:
                np.minimum(scores[: len(found)], found, out=scores[: len(found)])


def _view(image: ProbeTables, turn: int, refined: bool) -> View:
    at = (np.arange(-REACH, POSITIONS + REACH) + turn) % POSITIONS
    first, cut = _EVERY_SECTOR, 0
    if refined:
        means, variances = image.chance[:, at[REACH:-REACH]].reshape(2, SECTORS, -1).sum(axis=2)
        first = np.sort(np.argsort(-means * _SELDOM_COVERED, kind="stable")[:FIRST_SECTORS])
        cut = int(means[first].sum() - PROMISING * variances[first].sum() ** 0.5)
    return View(image.tables[at], image.centre, image.gain, first, cut)


def interleave(sketches: Bytes, order: Integers | None = None) -> Bytes:
    """Lay rows of sketches out in blocks that start on a cache line, the last padded with zeros."""
    count = -(-len(sketches) // BLOCK)
    blocks = aligned(count * _BLOCK_BYTES, np.uint8).reshape(count, SKETCH_BYTES, BLOCK)
    blocks[-1:] = 0
    _lay_out(sketches, np.arange(len(sketches)) if order is None else order, blocks)
    return blocks


@kernel
def _lay_out(sketches: Bytes, order: Integers, blocks: Bytes) -> None:
    for at in range(len(order)):
        sketch, block = sketches[order[at]], blocks[at // BLOCK]
        for byte in range(SKETCH_BYTES):
            block[byte, at % BLOCK] = sketch[byte]


def deinterleave(blocks: Bytes, count: int) -> Bytes:
    return blocks.transpose(0, 2, 1).reshape(-1, SKETCH_BYTES)[:count]


@kernel
def _scan(
    blocks: Bytes, narrow: Bytes, centre: int, gain: int, first: Integers, cut: int, out: Integers
) -> None:
    """Promising eyes are copied into a block of their own, which is finished whenever it fills."""
    tables, sums = _widened(narrow), aligned(SECTORS * SHIFTS * WIDTH, np.uint8)
    gathered, scores = aligned(_BLOCK_BYTES, np.uint8), aligned(WIDTH, np.int16)
    rows, count = np.empty(WIDTH, np.int64), 0
    flat = blocks.ravel()
    for row in range(0, len(blocks) * BLOCK, BLOCK):
        eyes = row * SKETCH_BYTES
        distances = _distances(flat, eyes, tables, first, sums, eyes + _BLOCK_BYTES)
        if len(first) == SECTORS:
            store(out, row, _scores(distances, centre, gain))
            continue
        store(out, row, distances + splat(np.int16(POSTPONED), WIDTH))
        promising = lanes_below(distances, splat(np.int16(cut + 1), WIDTH))
        while promising:
            lane, promising = trailing_zeros(promising), promising & (promising - 1)
            source, target = flat[eyes + lane :], gathered[count:]
            for byte in range(SKETCH_BYTES):
                target[byte * BLOCK] = source[byte * BLOCK]
            rows[count], count = row + lane, count + 1
            if count == WIDTH:
                _finish(gathered, tables, centre, gain, sums, scores, rows, out)
                count = 0
    if count:
        _finish(gathered, tables, centre, gain, sums, scores, rows[:count], out)


@kernel
def _widened(narrow: Bytes) -> Bytes:
    tables = aligned(narrow.size // 16 * TABLE, np.uint8)
    for at in range(0, len(tables), 16):
        store(tables, at, load(narrow, at // TABLE * 16, 16))
    return tables


@kernel
def _finish(
    block: Bytes,
    tables: Bytes,
    centre: int,
    gain: int,
    sums: Bytes,
    scores: Integers,
    rows: Integers,
    out: Integers,
) -> None:
    store(scores, 0, _scores(_distances(block, 0, tables, _EVERY_SECTOR, sums, 0), centre, gain))
    for lane in range(len(rows)):
        out[rows[lane]] = scores[lane]


@kernel
def _scores(distances: Array, centre: int, gain: int) -> Array:
    lead = convert(distances, np.int32) - splat(np.int32(centre), WIDTH)
    scaled = lead * splat(np.int32(gain), WIDTH) >> splat(np.int32(8), WIDTH)
    scores: Array = convert(scaled, np.int16)
    return scores


def _shift_summer(parity: int) -> Callable[[Bytes, int, Bytes, int, Bytes, int, int], None]:
    count = (SHIFTS + 1 - parity) // 2

    def sum_shifts(
        blocks: Bytes, eyes: int, tables: Bytes, sector: int, sums: Bytes, into: int, ahead: int
    ) -> None:
        """Sum one sector at every second shift, a register each.

        Column c meets at shift k the table that column c + 1 meets at shift k - 2, so columns go
        in fours and share the tables' loads.
        """
        low, four = splat(np.uint8(15), WIDTH), splat(np.uint8(4), WIDTH)
        totals = registers(count, splat(np.uint8(0), WIDTH))
        for step in range(_SECTOR // 4 * NIBBLES):
            column, nibble = sector * _SECTOR + (step & ~3), step & 3
            at = eyes + (2 * column + (nibble >> 1)) * BLOCK
            a, b = load(blocks, at, WIDTH), load(blocks, at + 2 * BLOCK, WIDTH)
            c, d = load(blocks, at + 4 * BLOCK, WIDTH), load(blocks, at + 6 * BLOCK, WIDTH)
            if nibble & 1:
                a, b, c, d = a >> four, b >> four, c >> four, d >> four
            a, b, c, d = a & low, b & low, c & low, d & low
            for line in range(0, 3 * WIDTH, 64):
                prefetch(blocks, ahead + step * 3 * WIDTH + line)
            start = (2 * column + parity) * _TABLE_ROW + nibble * TABLE
            for k in range(count):
                table = start + 2 * k * _TABLE_ROW
                totals[k] += lookup(tables, table, a)
                totals[k] += lookup(tables, table + 2 * _TABLE_ROW, b)
                totals[k] += lookup(tables, table + 4 * _TABLE_ROW, c)
                totals[k] += lookup(tables, table + 6 * _TABLE_ROW, d)
        for k in range(count):
            store(sums, (into + 2 * k + parity) * WIDTH, totals[k])

    return kernel(sum_shifts)


_sum_even, _sum_odd = _shift_summer(0), _shift_summer(1)


@kernel
def _distances(
    blocks: Bytes, eyes: int, tables: Bytes, sectors: Integers, sums: Bytes, ahead: int
) -> Array:
    """The least total over these sectors. Meanwhile the bytes from `ahead` on are fetched."""
    for at in range(len(sectors)):
        fetch = ahead + min(at, FIRST_SECTORS - 1) * 48 * WIDTH
        _sum_even(blocks, eyes, tables, sectors[at], sums, at * SHIFTS, fetch)
        _sum_odd(blocks, eyes, tables, sectors[at], sums, at * SHIFTS, fetch + 24 * WIDTH)
    # Two eyes share a 16-bit lane: `both` adds them as they lie, and `odd` the upper one alone.
    eight = splat(np.int16(8), _HALF)
    least_even = least_odd = splat(np.int16(WORST), _HALF)
    for shift in range(SHIFTS - 2):
        both = odd = splat(np.int16(0), _HALF)
        for sector in range(len(sectors)):
            at = (sector * SHIFTS + shift) * WIDTH
            sides = minimum(load(sums, at, WIDTH), load(sums, at + 2 * WIDTH, WIDTH))
            slipped = reinterpret(minimum(sides, load(sums, at + WIDTH, WIDTH)), np.int16)
            both, odd = both + slipped, odd + (slipped >> eight)
        least_even, least_odd = minimum(least_even, both - (odd << eight)), minimum(least_odd, odd)
    least: Array = alternate(least_even, least_odd)
    return least
