"""What the smooth-field oracle compares: the responses of four band-pass filters to a strip."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workers.arrays import Array, Bytes, Integers
from workers.kernels.jit import inlined, kernel
from workers.strip import COLUMNS, FINE_ROWS, MASKED, MID

#: The filters run on the strip at half resolution, so a column's rows fill one 32-bit word.
FEATURE_ROWS, FEATURE_COLUMNS = 32, COLUMNS // 2
CHANNELS = 4
#: Plane 0 is the mask, and the others hold a channel each.
PLANES_SHAPE = (1 + CHANNELS, FEATURE_COLUMNS)
#: How far the filters may read past the ends of a row, and past the first and last rows.
WRAPPED_COLUMNS, _REPEATED_ROWS = 32, 2


@kernel
def halve(strip: Bytes) -> tuple[Integers, Integers]:
    """Sums of 2x2 pixels about MID, masked ones as 0, and a word a column of wholly visible rows.

    The sums have `WRAPPED_COLUMNS` more columns on each side, from the other end of the strip.
    """
    half = np.empty((FEATURE_ROWS, FEATURE_COLUMNS + 2 * WRAPPED_COLUMNS), np.int16)
    visible = np.zeros(FEATURE_COLUMNS, np.uint32)
    for row in range(FEATURE_ROWS):
        fine = 2 * row < FINE_ROWS
        upper = strip[2 * row if fine else row + FINE_ROWS // 2].view(np.uint16)
        lower = strip[2 * row + 1 if fine else row + FINE_ROWS // 2].view(np.uint16)
        sums, bit = half[row, WRAPPED_COLUMNS:], np.uint32(1 << row)
        for column in range(FEATURE_COLUMNS):
            a, b = np.uint8(upper[column]), np.uint8(upper[column] >> 8)
            c, d = np.uint8(lower[column]), np.uint8(lower[column] >> 8)
            sums[column] = _centred(a) + _centred(b) + _centred(c) + _centred(d)
            visible[column] |= bit if min(a, b, c, d) != MASKED else np.uint32(0)
        for column in range(WRAPPED_COLUMNS):
            half[row, column] = half[row, column + FEATURE_COLUMNS]
            half[row, WRAPPED_COLUMNS + FEATURE_COLUMNS + column] = half[
                row, WRAPPED_COLUMNS + column
            ]
    return half, visible


@kernel
def _centred(pixel: np.uint8) -> np.int16:
    return np.int16(0) if pixel == MASKED else np.int16(pixel - MID)


@kernel
def filter_along_angle(half: Integers) -> Integers:
    """As [channel, row, column], with the end rows repeated. `filter_along_radius` finishes it.

    With edge = (-1 -2 0 2 1), wide edge = (-1 -2 -2 0 2 2 1) and ridge = (-1 0 2 0 -1):

        channel   along the angle                         along the radius
        0         wide edge                               (1 1 1)
        1         ridge                                   (1 1 1)
        2         (1 2 1) less the mean of 63 columns     edge
        3         edge                                    ridge

    They pass different bands, so that each adds evidence, and none passes the rings that all eyes
    share. They were chosen on the development half of the real sets.
    """
    across = np.empty((CHANNELS, FEATURE_ROWS + 2 * _REPEATED_ROWS, FEATURE_COLUMNS), np.int16)
    threes, nines = np.empty((2, half.shape[1]), np.int16)
    for row in range(FEATURE_ROWS + 2 * _REPEATED_ROWS):
        line = half[min(max(row - _REPEATED_ROWS, 0), FEATURE_ROWS - 1)]
        for c in range(len(line) - 2):
            threes[c] = line[c] + line[c + 1] + line[c + 2]
        for c in range(len(line) - 8):
            nines[c] = threes[c] + threes[c + 3] + threes[c + 6]
        p, n = line[WRAPPED_COLUMNS - 3 :], nines[WRAPPED_COLUMNS - 31 :]
        wide_edges, ridges = across[0, row], across[1, row]
        bands, edges = across[2, row], across[3, row]
        for c in range(FEATURE_COLUMNS):
            wide_edges[c] = p[c + 6] - p[c] + 2 * (p[c + 4] + p[c + 5] - p[c + 1] - p[c + 2])
        for c in range(FEATURE_COLUMNS):
            ridges[c] = _ridge(p[c + 1], p[c + 3], p[c + 5])
        for c in range(FEATURE_COLUMNS):
            bands[c] = n[c] + n[c + 9] + n[c + 18] + n[c + 27] + n[c + 36] + n[c + 45] + n[c + 54]
        for c in range(FEATURE_COLUMNS):
            bands[c] = (63 * (p[c + 2] + 2 * p[c + 3] + p[c + 4]) - 4 * bands[c]) >> 6
        for c in range(FEATURE_COLUMNS):
            edges[c] = _edge(p[c + 1], p[c + 2], p[c + 4], p[c + 5])
    return across


@inlined
def filter_along_radius(across: Integers, row: int, responses: Integers) -> None:
    """Fill `responses`, as [channel, column], for one row."""
    for channel in range(2):
        v = across[channel, row + _REPEATED_ROWS - 1 :]
        for c in range(FEATURE_COLUMNS):
            responses[channel, c] = v[0, c] + v[1, c] + v[2, c]
    v = across[2, row:]
    for c in range(FEATURE_COLUMNS):
        responses[2, c] = _edge(v[0, c], v[1, c], v[3, c], v[4, c])
    v = across[3, row:]
    for c in range(FEATURE_COLUMNS):
        responses[3, c] = _ridge(v[0, c], v[2, c], v[4, c])


@kernel
def derive_features(strip: Bytes, planes: Integers) -> None:
    """Fill `planes`: bit r of word c says whether a filter is positive at row r, column c."""
    half, visible = halve(strip)
    across = filter_along_angle(half)
    planes[0] = visible
    planes[1:] = 0
    responses = np.empty((CHANNELS, FEATURE_COLUMNS), np.int16)
    for row in range(FEATURE_ROWS):
        filter_along_radius(across, row, responses)
        bit = np.uint32(1 << row)
        for channel in range(CHANNELS):
            for c in range(FEATURE_COLUMNS):
                planes[1 + channel, c] |= bit if responses[channel, c] > 0 else np.uint32(0)
        # Where nothing varies, the signs are the same in every strip and say nothing.
        for c in range(FEATURE_COLUMNS):
            flat = (responses[0, c] | responses[1, c]) == 0
            planes[0, c] &= ~bit if flat else ~np.uint32(0)


@kernel
def _edge(a: int, b: int, d: int, e: int) -> int:
    return e - a + 2 * (d - b)


@kernel
def _ridge(a: int, c: int, e: int) -> int:
    return 2 * c - a - e


def features(strips: Sequence[Bytes]) -> Array:
    """The planes of each strip, in one array."""
    planes = np.empty((len(strips), *PLANES_SHAPE), np.uint32)
    for strip, out in zip(strips, planes, strict=True):
        derive_features(strip, out)
    return planes


@dataclass(frozen=True)
class Featured:
    """Strips with their planes. A slice or a list of places picks some of them."""

    strips: Sequence[Bytes]
    planes: Array

    @classmethod
    def of(cls, strips: Sequence[Bytes]) -> "Featured":
        return cls(strips, features(strips))

    def __len__(self) -> int:
        return len(self.strips)

    def __getitem__(self, at: slice | list[int]) -> "Featured":
        strips = self.strips[at] if isinstance(at, slice) else [self.strips[n] for n in at]
        return Featured(strips, self.planes[at])
