"""The scan: a probe's sketch scores against many sketches, at 4 bits a table lookup.

A stage's distance adds up the probe's weights wherever an eye's sign contradicts them. That is done
for each sector and shift. A sector may then slip one shift either way, and the least total counts.

This is Naccache and Riha's j-wise refinement: every eye gets its coarse distance, and only the
promising ones get the fine one too. Eyes are worked on in blocks, where `block[j, e]` is byte j of
eye e, so that one register holds the same byte of many eyes.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from workers.arrays import Array, Bytes, Integers
from workers.kernels.jit import inlined, kernel, kernel_for
from workers.kernels.vectors import (
    REGISTER_BYTES,
    TABLE,
    add_up_to_most,
    aligned,
    convert,
    lanes_below,
    load,
    lookup,
    minimum,
    prefetch,
    registers,
    splat,
    store,
)
from workers.ranking.sketch import (
    CHANCE_MEAN,
    CHANCE_SPREAD,
    CIRCLE,
    COARSE,
    COARSE_WEIGHT,
    FINE,
    HEAVIEST,
    PROMISING,
    RISES,
    ROW_LIKENESS,
    SKETCH_BYTES,
    STEPS,
    UNIT_GAIN,
    WORTH_RISING,
    Stage,
    energy,
)

BLOCK = REGISTER_BYTES
#: A hit's best score is shifted up by this many bits, and the number of its view lies below.
VIEW_BITS = 10
_NONE = np.iinfo(np.int32).max
_CHANCE = round(STEPS * CHANCE_MEAN / CHANCE_SPREAD)
#: A probe that shows next to nothing is given this deviation, so that its scores stay in range.
_LEAST_DEVIATION = 4.0
#: Columns that are looked up together, and share the loads of their tables.
_GROUP = 3
_COARSE_BYTES, _FINE_BYTES, _COARSE_BANDS = COARSE.size, FINE.size, COARSE.bands
_FINE_BANDS, _RISES = FINE.bands, len(RISES)
#: A lead times a gain, over its deviation, is in the sketch score's steps once shifted down by 16.
_UNIT = 2**16 * STEPS / (CHANCE_SPREAD * UNIT_GAIN)
_WORTH_RISING = round(_UNIT * UNIT_GAIN * WORTH_RISING)
_REST_BYTES = SKETCH_BYTES - COARSE.size
_BLOCK_BYTES = (COARSE.size + 1) * BLOCK
#: `_COSTS[bit, weight + HEAVIEST]` is what each value of a nibble costs for that bit.
_BITS = np.arange(TABLE) >> np.arange(4)[:, None, None] & 1
_COSTS = np.maximum(np.arange(-HEAVIEST, HEAVIEST + 1)[:, None] * (1 - 2 * _BITS), 0).astype(
    np.uint8
)


class Sketches(NamedTuple):
    """Many sketches, laid out for the scan."""

    #: The coarse stage and its gain in blocks, the last padded with zeros.
    coarse: Bytes
    #: A row for each eye, with its fine stage and its gains.
    rest: Bytes

    @classmethod
    def of(cls, rows: Bytes, order: Integers) -> "Sketches":
        blocks = -(-len(order) // BLOCK)
        coarse = aligned(blocks * _BLOCK_BYTES, np.uint8).reshape(blocks, -1, BLOCK)
        coarse[-1:] = 0
        laid_out = cls(coarse, np.empty((len(order), _REST_BYTES), np.uint8))
        _lay_out(rows, order, *laid_out)
        return laid_out

    def rows(self) -> Bytes:
        coarse = self.coarse[:, : COARSE.size].transpose(0, 2, 1).reshape(-1, COARSE.size)
        return np.hstack([coarse[: len(self.rest)], self.rest])

    def blank(self, rows: Integers) -> None:
        self.coarse[rows // BLOCK, :, rows % BLOCK] = 0
        self.rest[rows] = 0


@kernel
def _lay_out(rows: Bytes, order: Integers, coarse: Bytes, rest: Bytes) -> None:
    for at in range(len(order)):
        sketch, block, own = rows[order[at]], coarse[at // BLOCK], rest[at]
        for byte in range(_COARSE_BYTES):
            block[byte, at % BLOCK] = sketch[byte]
        block[_COARSE_BYTES, at % BLOCK] = sketch[_COARSE_BYTES + _FINE_BYTES]
        for byte in range(_REST_BYTES):
            own[byte] = sketch[_COARSE_BYTES + byte]


class _Prepared(NamedTuple):
    """One stage of one view."""

    #: For each position round the circle and each nibble there, the cost of each of its values.
    tables: Bytes
    #: What each sector's sum starts from at each shift, so that chance gives the same at all.
    starts: Bytes
    #: The distance that chance gives at any one alignment, and its deviation.
    centre: int
    deviation: float


def _preparer(stage: Stage) -> Callable[[Array], _Prepared]:
    spacing, reach = math.gcd(stage.pitch, stage.step), stage.shifts // 2 * stage.step
    first, columns, nibbles = int(stage.columns[0]) - reach, stage.columns, stage.bands // 4
    positions = (int(columns[-1]) + reach - first) // spacing + 1
    sectors, shifts, step, each = (
        stage.sectors,
        stage.shifts,
        stage.step,
        stage.samples // stage.sectors,
    )
    pitch = stage.pitch

    def prepare(weights: Array) -> _Prepared:
        tables, sizes = (
            aligned(positions * nibbles * TABLE, np.uint8),
            np.zeros(positions, np.int64),
        )
        for position in range(positions):
            column = weights[(first + position * spacing) % CIRCLE]
            for nibble in range(nibbles):
                table = splat(np.uint8(0), TABLE)
                for bit in range(4):
                    weight = column[4 * nibble + bit]
                    table += load(
                        _COSTS, (bit * (2 * HEAVIEST + 1) + weight + HEAVIEST) * TABLE, TABLE
                    )
                    sizes[position] += abs(weight)
                store(tables, (position * nibbles + nibble) * TABLE, table)
        starts, halves, centre = (
            np.empty((sectors, shifts), np.uint8),
            np.empty(shifts, np.int64),
            0,
        )
        for sector in range(sectors):
            for shift in range(shifts):
                total = 0
                for sample in range(sector * each, (sector + 1) * each):
                    total += sizes[(sample * pitch + shift * step) // spacing]
                halves[shift] = total // 2
            most = halves.max()
            centre += most
            for shift in range(shifts):
                starts[sector, shift] = most - halves[shift]
        sampled = weights[first + reach : first + reach + sectors * each * pitch : pitch]
        deviation = np.sqrt(energy(sampled, ROW_LIKENESS)) / 2
        return _Prepared(tables, starts, centre, max(deviation, _LEAST_DEVIATION))

    return kernel_for(prepare, stage.size)


def _sector_summer(stage: Stage, first_shift: int, count: int) -> Callable[..., None]:
    spacing, nibbles = math.gcd(stage.pitch, stage.step), stage.bands // 4
    # How far apart the tables of two samples lie, and those of two shifts.
    pitch, step = (n // spacing * nibbles * TABLE for n in (stage.pitch, stage.step))
    each, shifts = stage.samples // stage.sectors, stage.shifts

    def sum_sector(
        blocks: Bytes, block: int, tables: Bytes, starts: Bytes, sector: int, sums: Bytes
    ) -> None:
        """Sum a block's sector at `count` shifts, a register each.

        A sum could pass 255 only if nearly all signs were opposite, and would then wrap round.
        """
        low, four = splat(np.uint8(15), REGISTER_BYTES), splat(np.uint8(4), REGISTER_BYTES)
        totals = registers(count, low)
        for k in range(count):
            totals[k] = splat(starts[sector, first_shift + k], REGISTER_BYTES)
        for part in range(each // _GROUP * nibbles):
            sample, nibble = sector * each + part // nibbles * _GROUP, part % nibbles
            at, apart = block + (sample * nibbles + nibble >> 1) * BLOCK, nibbles // 2 * BLOCK
            a, b = load(blocks, at, REGISTER_BYTES), load(blocks, at + apart, REGISTER_BYTES)
            c = load(blocks, at + 2 * apart, REGISTER_BYTES)
            if nibble & 1:
                a, b, c = a >> four, b >> four, c >> four
            a, b, c = a & low, b & low, c & low
            start = sample * pitch + first_shift * step + nibble * TABLE
            for k in range(count):
                table = start + k * step
                totals[k] += lookup(tables, table, a)
                totals[k] += lookup(tables, table + pitch, b)
                totals[k] += lookup(tables, table + 2 * pitch, c)
        for k in range(count):
            store(sums, (sector * shifts + first_shift + k) * REGISTER_BYTES, totals[k])

    return kernel_for(sum_sector, stage.size, first_shift)


_prepare_coarse, _prepare_fine = _preparer(COARSE), _preparer(FINE)
_sum_coarse = _sector_summer(COARSE, 0, COARSE.shifts)
# All the fine shifts at once would take more registers than there are.
_sum_fine = _sector_summer(FINE, 0, FINE.shifts // 2)
_sum_fine_rest = _sector_summer(FINE, FINE.shifts // 2, FINE.shifts - FINE.shifts // 2)
_COARSE_SECTORS, _COARSE_SHIFTS = COARSE.sectors, COARSE.shifts
_FINE_SECTORS, _FINE_SHIFTS = FINE.sectors, FINE.shifts


@inlined
def _least_total(sums: Bytes, sectors: int, shifts: int, most: Array, lanes: type) -> Array:
    """Over the middle shifts, with each sector at the best of three. A total stops at `most`."""
    least = most
    for shift in range(shifts - 2):
        total = most - most
        for sector in range(sectors):
            at = (sector * shifts + shift) * REGISTER_BYTES
            sides = minimum(
                load(sums, at, REGISTER_BYTES), load(sums, at + 2 * REGISTER_BYTES, REGISTER_BYTES)
            )
            total = add_up_to_most(
                total,
                convert(minimum(sides, load(sums, at + REGISTER_BYTES, REGISTER_BYTES)), lanes),
            )
        least = minimum(least, total)
    return least


@kernel
def scan(coarse: Bytes, rest: Bytes, blocks: Integers, views: Array, refined: bool) -> Integers:
    """The hits among these blocks of a `Sketches`: a line of rows, and one of scores with views.

    `views` holds the probe's weights at each turn. Unless `refined`, every row is a hit.
    """
    hits = _scan_view(coarse.ravel(), rest, blocks, views[0], 0, refined)
    for view in range(1, len(views)):
        hits = _best_of(hits, _scan_view(coarse.ravel(), rest, blocks, views[view], view, refined))
    return hits


@kernel
def _best_of(a: Integers, b: Integers) -> Integers:
    """Two views' hits, which are in the order of their rows, with each row once."""
    hits = np.empty((2, a.shape[1] + b.shape[1]), np.int32)
    i = j = count = 0
    while i < a.shape[1] or j < b.shape[1]:
        row_a = a[0, i] if i < a.shape[1] else _NONE
        row_b = b[0, j] if j < b.shape[1] else _NONE
        in_a, in_b = row_a <= row_b, row_b <= row_a
        hits[0, count] = min(row_a, row_b)
        hits[1, count] = min(a[1, i] if in_a else _NONE, b[1, j] if in_b else _NONE)
        i, j, count = i + in_a, j + in_b, count + 1
    return hits[:, :count].copy()


@kernel
def _scan_view(
    flat: Bytes, rest: Bytes, blocks: Integers, weights: Array, view: int, refined: bool
) -> Integers:
    coarse = _prepare_coarse(weights[:, :_COARSE_BANDS])
    beyond = int(PROMISING * coarse.deviation * UNIT_GAIN) if refined else -_NONE
    rows, distances = _find_promising(flat, blocks, coarse, beyond)
    # The lanes that pad the last block are no eyes.
    rows = rows[: np.searchsorted(rows, len(rest))]
    hits = np.empty((2, len(rows)), np.int32)
    if not len(rows):
        return hits
    # With a plain 0, numba would compile a copy for that value.
    fine, coarse_gains = _fine_leads(rest, rows, weights, np.int64(0))
    leads, scale = np.empty(len(rows), np.int64), round(_UNIT * COARSE_WEIGHT / coarse.deviation)
    again, count = np.empty(len(rows), np.int32), 0
    for hit in range(len(rows)):
        leads[hit] = (
            (coarse.centre - np.int64(distances[hit])) * scale * np.int64(coarse_gains[hit])
        )
        again[count] = hit
        count += leads[hit] + fine[hit] > _WORTH_RISING
    for rise in range(_RISES if count else 0):
        risen, _ = _fine_leads(rest, rows[again[:count]], weights, 1 + rise)
        for at in range(count):
            fine[again[at]] = max(fine[again[at]], risen[at])
    for hit, row in enumerate(rows):
        score = _CHANCE - (leads[hit] + fine[hit] >> 16)
        hits[0, hit], hits[1, hit] = row, (score << VIEW_BITS) + view
    return hits


@kernel
def _fine_leads(
    rest: Bytes, rows: Integers, weights: Array, group: int | np.integer
) -> tuple[Integers, Bytes]:
    """By one of the probe's groups of fine bands. The rows' coarse gains come with them."""
    first = _COARSE_BANDS + group * _FINE_BANDS
    fine = _prepare_fine(weights[:, first : first + _FINE_BANDS])
    distances, gains = _fine_distances(rest, rows, fine)
    leads, scale = np.empty(len(rows), np.int64), round(_UNIT / fine.deviation)
    for hit in range(len(rows)):
        leads[hit] = (fine.centre - np.int64(distances[hit])) * scale * np.int64(gains[1, hit])
    return leads, gains[0]


@kernel
def _find_promising(
    flat: Bytes, blocks: Integers, coarse: _Prepared, beyond: int
) -> tuple[Integers, Bytes]:
    """The rows of the blocks whose lead times their gain passes `beyond`, and their distances."""
    least, gains = aligned(len(blocks) * BLOCK, np.uint8), aligned(len(blocks) * BLOCK, np.uint8)
    sums = aligned(_COARSE_SECTORS * _COARSE_SHIFTS * REGISTER_BYTES, np.uint8)
    tables, starts, most = coarse.tables, coarse.starts, splat(np.uint8(255), REGISTER_BYTES)
    for at, block in enumerate(blocks):
        start, each = block * _BLOCK_BYTES, _COARSE_BYTES // _COARSE_SECTORS * BLOCK
        for sector in range(_COARSE_SECTORS):
            for line in range(0, each, 64):
                prefetch(flat, start + 2 * _BLOCK_BYTES + sector * each + line)
            _sum_coarse(flat, start, tables, starts, sector, sums)
        store(
            least, at * BLOCK, _least_total(sums, _COARSE_SECTORS, _COARSE_SHIFTS, most, np.uint8)
        )
        store(gains, at * BLOCK, load(flat, start + _COARSE_BYTES * BLOCK, BLOCK))
    # This is apart from the loop above, which its unforeseeable branches would hold up.
    rows, count = np.empty(len(least), np.int32), 0
    centre, limit = splat(np.int32(coarse.centre), BLOCK), splat(np.int32(beyond), BLOCK)
    for at, block in enumerate(blocks):
        lead = centre - convert(load(least, at * BLOCK, BLOCK), np.int32)
        promising = lanes_below(limit, lead * convert(load(gains, at * BLOCK, BLOCK), np.int32))
        while promising:
            lane, promising = trailing_zeros(promising), promising & (promising - 1)
            rows[count], least[count] = block * BLOCK + lane, least[at * BLOCK + lane]
            count += 1
    return rows[:count], least[:count]


@kernel
def _fine_distances(rest: Bytes, rows: Integers, fine: _Prepared) -> tuple[Integers, Bytes]:
    """And the gains. Rows are gathered into a block, while the next block's are fetched."""
    words, block = rest.ravel().view(np.uint32), aligned(_REST_BYTES * BLOCK, np.uint8)
    sums, tables, starts = (
        aligned(_FINE_SECTORS * _FINE_SHIFTS * REGISTER_BYTES, np.uint8),
        fine.tables,
        fine.starts,
    )
    room = len(rows) + BLOCK
    distances, gains = np.empty(room, np.uint16), np.empty((2, room), np.uint8)
    for start in range(0, len(rows), BLOCK):
        for row in rows[start + BLOCK : start + 2 * BLOCK]:
            for byte in (0, _REST_BYTES // 2, _REST_BYTES - 1):
                prefetch(rest, row * _REST_BYTES + byte)
        _gather(words, rows[start : start + BLOCK], block)
        for stage in range(2):
            store(gains, stage * room + start, load(block, (_FINE_BYTES + stage) * BLOCK, BLOCK))
        for sector in range(_FINE_SECTORS):
            _sum_fine(block, 0, tables, starts, sector, sums)
            _sum_fine_rest(block, 0, tables, starts, sector, sums)
        most = splat(np.uint16(2**16 - 1), REGISTER_BYTES)
        store(distances, start, _least_total(sums, _FINE_SECTORS, _FINE_SHIFTS, most, np.uint16))
    return distances, gains


@kernel
def _gather(words: Array, rows: Integers, block: Bytes) -> None:
    """Rows are copied four bytes at a time, and those are then parted for all eyes at once."""
    gathered = block.view(np.uint32)
    for lane in range(len(rows)):
        for word in range(_REST_BYTES // 4):
            store(
                gathered,
                word * BLOCK + lane,
                load(words, rows[lane] * (_REST_BYTES // 4) + word, 1),
            )
    for word in range(_REST_BYTES // 4):
        four = load(gathered, word * BLOCK, BLOCK)
        for byte in range(4):
            own = convert(four >> splat(np.uint32(8 * byte), BLOCK), np.uint8)
            store(block, (4 * word + byte) * BLOCK, own)
