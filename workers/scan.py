"""The scan: one probe's sketch score against many sketches, 4 bits a table lookup.

Sketches are interleaved in blocks: `blocks[b, j, e]` is byte j of eye 64 b + e, so one register
holds the same byte of many eyes. Each of 8 sectors is summed at 17 shifts, in byte lanes. A sector
may then slip one shift either way, and the distance is the least total over the 15 middle shifts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workers.arrays import Array, Bytes, Integers
from workers.kernels.jit import kernel
from workers.kernels.vectors import (
    REGISTERS,
    WIDTH,
    aligned,
    convert,
    load,
    lookup,
    minimum,
    registers,
    splat,
    store,
)
from workers.sketch import COLUMNS, NIBBLES, POSITIONS, SKETCH_BYTES, ProbeTables

BLOCK = 64
SECTORS = 8
_SECTOR_STEPS = COLUMNS // SECTORS // 2 * NIBBLES
#: Shifts either way, of 2.8 degrees each.
REACH = 8
SHIFTS = 2 * REACH + 1
#: Shifts summed at once, one register each.
PASS = SHIFTS if REGISTERS > 16 else 9
_PASSES = -(-SHIFTS // PASS)
_TABLE_ROW = NIBBLES * 16
#: The circle is covered by this many scans, at equal turns of the probe.
TURNS = 9
WORST = np.iinfo(np.int16).max


@dataclass(frozen=True)
class ScanProbe:
    """The tables of each image of a probe at each turn, wrapped round by REACH positions."""

    tables: Bytes
    centres: Integers
    gains: Integers

    @classmethod
    def of(cls, images: Sequence[ProbeTables], any_rotation: bool = False) -> "ScanProbe":
        turns = [POSITIONS * turn // TURNS for turn in range(TURNS if any_rotation else 1)]
        positions = np.arange(-REACH, POSITIONS + _PASSES * PASS - REACH)
        views = [(image, positions + turn) for image in images for turn in turns]
        return cls(
            np.array([image.tables.take(at, axis=0, mode="wrap") for image, at in views]),
            np.array([image.centre for image, _ in views]),
            np.array([image.gain for image, _ in views]),
        )

    def score(self, blocks: Bytes, scores: Integers) -> None:
        """Write each eye's best sketch score into `scores`, an int16 for each lane of `blocks`."""
        _scan(blocks, self.tables, self.centres, self.gains, scores)


def interleave(sketches: Bytes) -> Bytes:
    """Lay rows of sketches out in blocks that start on a cache line, the last padded with zeros."""
    count = -(-len(sketches) // BLOCK)
    blocks = aligned(count * SKETCH_BYTES * BLOCK, np.uint8).reshape(count, SKETCH_BYTES, BLOCK)
    blocks[-1:] = 0
    whole, rest = divmod(len(sketches), BLOCK)
    eyes = blocks.transpose(0, 2, 1)
    eyes[:whole] = sketches[: whole * BLOCK].reshape(whole, BLOCK, SKETCH_BYTES)
    eyes[whole:, :rest] = sketches[whole * BLOCK :]
    return blocks


def deinterleave(blocks: Bytes, count: int) -> Bytes:
    return blocks.transpose(0, 2, 1).reshape(-1, SKETCH_BYTES)[:count]


@kernel
def _scan(blocks: Bytes, tables: Bytes, centres: Integers, gains: Integers, out: Integers) -> None:
    sums = aligned(SECTORS * _PASSES * PASS * WIDTH, np.uint8)
    for first in range(0, len(blocks) * BLOCK, WIDTH):
        eyes = first // BLOCK * BLOCK * SKETCH_BYTES + first % BLOCK
        best = splat(np.int16(WORST), WIDTH)
        for view in range(len(tables)):
            _sum_sectors(blocks, eyes, tables, view * tables.shape[1] * _TABLE_ROW, sums)
            distance = convert(_least_total(sums), np.int32)
            scaled = (distance - splat(np.int32(centres[view]), WIDTH)) * splat(
                np.int32(gains[view]), WIDTH
            )
            best = minimum(best, convert(scaled >> splat(np.int32(8), WIDTH), np.int16))
        store(out, first, best)


@kernel
def _sum_sectors(blocks: Bytes, eyes: int, tables: Bytes, start: int, sums: Bytes) -> None:
    """Columns go in pairs, which meet the same tables two shifts apart and so share their loads."""
    low = splat(np.uint8(15), WIDTH)
    for sector in range(SECTORS):
        for shift in range(0, SHIFTS, PASS):
            totals = registers(PASS, splat(np.uint8(0), WIDTH))
            for step in range(sector * _SECTOR_STEPS, (sector + 1) * _SECTOR_STEPS):
                column, nibble = 2 * (step >> 2), step & 3
                at, down = eyes + (2 * column + (nibble >> 1)) * BLOCK, np.uint8(4 * (nibble & 1))
                left = load(blocks, at, WIDTH) >> splat(down, WIDTH) & low
                right = load(blocks, at + 2 * BLOCK, WIDTH) >> splat(down, WIDTH) & low
                first = start + (2 * column + shift) * _TABLE_ROW + nibble * 16
                for k in range(PASS):
                    table = first + k * _TABLE_ROW
                    totals[k] += lookup(tables, table, left) + lookup(
                        tables, table + 2 * _TABLE_ROW, right
                    )
            for k in range(PASS):
                store(sums, (sector * _PASSES * PASS + shift + k) * WIDTH, totals[k])


@kernel
def _least_total(sums: Bytes) -> Array:
    least: Array = splat(np.int16(WORST), WIDTH)
    for shift in range(SHIFTS - 2):
        total = splat(np.int16(0), WIDTH)
        for sector in range(SECTORS):
            at = (sector * _PASSES * PASS + shift) * WIDTH
            sides = minimum(load(sums, at, WIDTH), load(sums, at + 2 * WIDTH, WIDTH))
            total += convert(minimum(sides, load(sums, at + WIDTH, WIDTH)), np.int16)
        least = minimum(least, total)
    return least
