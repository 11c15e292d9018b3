"""A run: some of a shard's records, sorted by their first measurement and laid out for the scan."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cluster.records import Entries
from workers.arrays import Bytes, Floats, Integers
from workers.scan import BLOCK, deinterleave, interleave


@dataclass(eq=False)
class Run:
    """Records without m_1 come last. A deleted record keeps its place, with the number 0."""

    records: Integers
    people: Integers
    measurements: Floats
    blocks: Bytes
    #: m_1 of the records that have it.
    keys: Floats
    living_count: int
    #: The sum of the living records' numbers, for the store's tally.
    living_total: int

    @classmethod
    def of(cls, parts: Sequence[Entries]) -> "Run":
        columns = max(part.measurements.shape[1] for part in parts)
        widened = [part._replace(measurements=_widen(part.measurements, columns)) for part in parts]
        rows = Entries(*map(np.concatenate, zip(*widened, strict=True))) if parts[1:] else parts[0]
        first = rows.measurements[:, 0] if columns else np.full(len(rows.records), np.nan)
        order = np.argsort(first, kind="stable")
        return cls(
            rows.records[order],
            rows.people[order],
            rows.measurements[order],
            interleave(rows.sketches, order),
            first[order[: np.count_nonzero(~np.isnan(first))]],
            len(order),
            int(rows.records.sum()),
        )

    def __len__(self) -> int:
        return len(self.records)

    def living(self) -> Entries:
        sketches = deinterleave(self.blocks, len(self))
        columns = (self.records, self.people, self.measurements, sketches)
        return Entries(*(column[self.records > 0] for column in columns))

    def erase(self, records: Integers) -> None:
        """Blank these records in place, so that searches under way drop them too."""
        rows = np.flatnonzero(np.isin(self.records, records))
        self.living_count -= len(rows)
        self.living_total -= int(self.records[rows].sum())
        self.records[rows] = self.people[rows] = 0
        self.measurements[rows] = np.nan
        self.blocks[rows // BLOCK, :, rows % BLOCK] = 0
        # The key before takes an erased one's place, so the keys are in order at every moment.
        for row in rows[rows < len(self.keys)].tolist():
            self.keys[row] = self.keys[row - 1] if row else -np.inf

    def blocks_within(self, low: float, high: float) -> list[range]:
        """The blocks that hold every record with m_1 in this interval, or without m_1."""
        start, stop = self.keys.searchsorted(low), self.keys.searchsorted(high, "right")
        spans = [(int(start), int(stop)), (len(self.keys), len(self))]
        found = [range(a // BLOCK, -(-b // BLOCK)) for a, b in spans if a < b]
        touching = len(found) == 2 and found[0].stop >= found[1].start
        return [range(found[0].start, found[1].stop)] if touching else found


def _widen(measurements: Floats, columns: int) -> Floats:
    more = columns - measurements.shape[1]
    return np.pad(measurements, ((0, 0), (0, more)), constant_values=np.nan)
