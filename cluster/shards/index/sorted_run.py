"""A run: some of a shard's records, sorted by their first measurement and laid out for the scan."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cluster.model.buckets import Entries
from workers.arrays import Floats, Integers
from workers.ranking.scan import BLOCK, Sketches


@dataclass(eq=False)
class SortedRun:
    """Records without m_1 come last. A deleted record keeps its place, with the number 0."""

    records: Integers
    people: Integers
    measurements: Floats
    sketches: Sketches
    #: All its records have this one, so that all are scanned at the same turns.
    footing: int
    #: m_1 of the records that have it.
    keys: Floats
    living_count: int
    #: The sum of the living records' numbers, for the store's tally.
    living_total: int
    #: The lowest record number that each block began with, and the run's highest.
    oldest: Integers
    newest: int

    @classmethod
    def of(cls, parts: Sequence[Entries]) -> "SortedRun":
        columns = max(part.measurements.shape[1] for part in parts)
        widened = [part._replace(measurements=_widen(part.measurements, columns)) for part in parts]
        rows = Entries(*map(np.concatenate, zip(*widened, strict=True))) if parts[1:] else parts[0]
        first = rows.measurements[:, 0] if columns else np.full(len(rows.records), np.nan)
        order = np.argsort(first, kind="stable")
        return cls(
            records := rows.records[order],
            rows.people[order],
            rows.measurements[order],
            Sketches.of(rows.sketches, order),
            int(rows.footings[0]),
            first[order[: np.count_nonzero(~np.isnan(first))]],
            len(order),
            int(records.sum()),
            np.minimum.reduceat(records, np.arange(0, len(records), BLOCK)),
            int(records.max()),
        )

    def __len__(self) -> int:
        return len(self.records)

    def living(self) -> Entries:
        columns = (self.records, self.people, self.measurements, self.sketches.rows())
        living = self.records > 0
        footings = np.full(np.count_nonzero(living), self.footing, np.uint8)
        return Entries._make([*(column[living] for column in columns), footings])

    def erase(self, records: Integers) -> None:
        """Blank these records in place, so that searches under way drop them too."""
        if not len(records := records[(self.oldest.min() <= records) & (records <= self.newest)]):
            return
        rows = np.flatnonzero(np.isin(self.records, records))
        self.living_count -= len(rows)
        self.living_total -= int(self.records[rows].sum())
        self.records[rows] = self.people[rows] = 0
        self.measurements[rows] = np.nan
        self.sketches.blank(rows)
        # The key before takes an erased one's place, so the keys are in order at every moment.
        for row in rows[rows < len(self.keys)].tolist():
            self.keys[row] = self.keys[row - 1] if row else -np.inf

    def blocks_up_to(self, newest: int) -> Integers:
        """The blocks that may hold a record with this number or a lower one."""
        return self._every_block if newest >= self.newest else np.flatnonzero(self.oldest <= newest)

    def part_blocks(self, blocks: Integers, low: float, high: float) -> tuple[Integers, Integers]:
        """Those that may hold a record with m_1 in this interval or without m_1, and the others."""
        if math.isinf(low) or not len(blocks):
            return blocks, blocks[:0]
        first, stop = self.keys.searchsorted(low), self.keys.searchsorted(high, "right")
        without = len(self.keys) // BLOCK if len(self.keys) < len(self) else len(self.oldest)
        edges = (first // BLOCK, -(-stop // BLOCK)) if first < stop else (0, 0)
        start, end, tail = blocks.searchsorted((*edges, without)).tolist()
        start, end = min(start, tail), min(end, tail)
        return np.concatenate((blocks[start:end], blocks[tail:])), np.concatenate(
            (blocks[:start], blocks[end:tail])
        )

    @cached_property
    def _every_block(self) -> Integers:
        return np.arange(len(self.oldest))


def _widen(measurements: Floats, columns: int) -> Floats:
    more = columns - measurements.shape[1]
    return np.pad(measurements, ((0, 0), (0, more)), constant_values=np.nan)
