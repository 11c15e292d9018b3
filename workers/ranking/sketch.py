"""The sketch: 128 bytes of an eye's texture, and the weights that a probe compares them through.

It has a coarse stage of 36 bytes, which is scanned for every eye, and a fine one of 90. A stage
samples columns of the half-resolution strip, and leaves out the top, which lids mostly cover. At
each it keeps a bit for each band: the signs of an odd filter on some rows, then those of an even
one. The last two bytes are the stages' gains.

`python -m benchmarks.sketch` derives the constants here, and tries other layouts.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workers.arrays import Array, Bytes, Integers
from workers.kernels.jit import kernel
from workers.oracles.features import FEATURE_COLUMNS, FEATURE_ROWS, WRAPPED_COLUMNS, halve
from workers.template.orientation import Orientation

#: Columns of the half-resolution strip, from twelve o'clock clockwise.
CIRCLE = FEATURE_COLUMNS
#: A probe's weight is a whole number up to this, which stands for this many local deviations.
HEAVIEST, HEAVIEST_DEVIATIONS = 3, 1.6
#: The local deviation is taken over this many columns on each side.
_NEARBY = 12
#: How alike neighbouring rows are in most eyes. An eye whose rows are more alike has fewer
#: independent bits, and would come near to everyone by chance, but for its lower gain.
ROW_LIKENESS = 0.3
#: The gain of an eye whose bits are independent, and the most that its byte holds. Signs under the
#: mask add nothing by chance, so a covered eye's gain is higher.
UNIT_GAIN, MOST_GAIN = 128, 255

#: The two stages' leads, each in its own deviations, are added with this weight on the coarse one.
COARSE_WEIGHT = 0.5
#: The mean and deviation of that sum for unrelated eyes, whose best alignment is taken too.
CHANCE_MEAN, CHANCE_SPREAD = 4.51, 0.68
#: In a large gallery, only this share of unrelated eyes is passed on to the fine stage: those whose
#: coarse lead, with their gain, passes this.
PASSED, PROMISING = 0.02, 3.96
#: A mate's texture may sit higher or lower. So where that sum passes the second value, as it does
#: for few, the fine stage is tried again with the probe's rows moved by each of the first.
RISES, WORTH_RISING = (-1, 1), 6.4
#: Of unrelated eyes, a share p passes a lead of `TAIL_START - TAIL_SLOPE log10(p)` deviations.
TAIL_START, TAIL_SLOPE = 0.42, 1.19
#: A sketch score counts deviations of unrelated eyes in these steps. Mates lie far below zero.
STEPS = 128


@dataclass(frozen=True)
class Stage:
    """Lengths are in pixels of the half-resolution strip."""

    rows: tuple[int, ...]
    #: Each row is smoothed with this many on either side.
    smoothing: int
    #: Of the Gabor filters along the angle.
    wavelength: float
    deviation: float
    #: How many columns are sampled, and how far apart.
    samples: int
    pitch: int
    #: Each sector may slip one shift against the others.
    sectors: int
    #: The probe is tried at this many shifts, this far apart.
    shifts: int
    step: int

    @property
    def bands(self) -> int:
        return 2 * len(self.rows)

    @property
    def size(self) -> int:
        """In bytes."""
        return self.samples * self.bands // 8

    @cached_property
    def columns(self) -> Integers:
        """They are centred on six o'clock."""
        return (CIRCLE - (self.samples - 1) * self.pitch) // 2 + self.pitch * np.arange(
            self.samples
        )

    @cached_property
    def filters(self) -> Integers:
        """Whole numbers, so that every processor gives the same signs."""
        x = np.arange(-(reach := int(2.3 * self.deviation)), reach + 1)
        window = 16 * np.exp(-0.5 * (x / self.deviation) ** 2)
        wave = window * np.exp(2j * np.pi * x / self.wavelength)
        odd, even = np.rint([wave.imag, wave.real - window * wave.real.sum() / window.sum()])
        even[reach] -= even.sum()
        return np.array([odd, even], np.int32)

    def respond(self, half: Integers, visible: Integers, rise: int = 0) -> Integers:
        """Each band's response round the circle, which is 0 under the mask."""
        rows = tuple(row + rise for row in self.rows)
        return _respond(half, visible, rows, self.smoothing, self.filters)


COARSE = Stage((2, 8, 14, 20), 3, 14, 3.0, samples=36, pitch=6, sectors=3, shifts=11, step=3)
FINE = Stage((1, 4, 8, 11, 15, 18, 22, 26), 2, 10, 2.1, 45, pitch=5, sectors=5, shifts=17, step=2)
STAGES = (COARSE, FINE)
SKETCH_BYTES = COARSE.size + FINE.size + len(STAGES)
#: The stage and the rise of each group of a probe's bands.
WEIGHED = ((COARSE, 0), (FINE, 0), *((FINE, rise) for rise in RISES))
_ODD_BANDS = np.concatenate([np.arange(stage.bands) < len(stage.rows) for stage, _ in WEIGHED])
_MIRRORED_SIGNS = np.where(_ODD_BANDS, -1, 1).astype(np.int8)
PROBE_BANDS = len(_ODD_BANDS)


def make_sketch(strip: Bytes) -> bytes:
    halved = halve(strip)
    stages = [(stage.respond(*halved), stage.columns) for stage in STAGES]
    bits = (np.packbits(signs_of(*stage) > 0, bitorder="little").tobytes() for stage in stages)
    return b"".join(bits) + bytes(gain_of(*stage, ROW_LIKENESS) for stage in stages)


def make_weights(strip: Bytes) -> Array:
    """A probe's signed weights, as [column, band], in the order of `WEIGHED`."""
    halved = halve(strip)
    weights = [weigh(stage.respond(*halved, rise), HEAVIEST_DEVIATIONS) for stage, rise in WEIGHED]
    return np.concatenate(weights, axis=1)


def turn_weights(weights: Array, orientation: Orientation, columns: int = 0) -> Array:
    """The weights of the strip that way round, and then turned by some more columns."""
    if orientation.startswith("mirrored"):
        weights = weights[::-1] * _MIRRORED_SIGNS
    columns += CIRCLE // 2 * orientation.endswith("upside_down")
    return np.concatenate((weights[columns % CIRCLE :], weights[: columns % CIRCLE]))


def chance_score(share: float) -> int:
    """The sketch score that about this share of unrelated eyes reach."""
    return round(STEPS * (TAIL_SLOPE * math.log10(share) - TAIL_START))


@kernel
def signs_of(responses: Integers, columns: Integers) -> Array:
    """As [sample, band]. Under the mask they alternate by row, which agrees with no one's eye."""
    signs = np.empty((len(columns), len(responses)), np.int8)
    for sample, column in enumerate(columns):
        for band in range(len(responses)):
            response = responses[band, column]
            signs[sample, band] = 1 if response > 0 or (response == 0 and band % 2) else -1
    return signs


@kernel
def gain_of(responses: Integers, columns: Integers, row_likeness: float) -> int:
    """What brings an eye's leads against strangers to the size that all others' have."""
    shown = signs_of(responses, columns)
    for sample, column in enumerate(columns):
        for band in range(len(responses)):
            shown[sample, band] *= responses[band, column] != 0
    gain = UNIT_GAIN * math.sqrt(shown.size / max(energy(shown, row_likeness), 1))
    return min(round(gain), MOST_GAIN)


@kernel
def weigh(responses: Integers, heaviest_deviations: float) -> Array:
    """As [column, band]. Faint texture counts as much as strong, and weak responses less."""
    bands = len(responses)
    squares = np.zeros(CIRCLE, np.int64)
    for band in range(bands):
        for column in range(CIRCLE):
            squares[column] += np.int64(responses[band, column]) ** 2
    scales = np.empty(CIRCLE, np.float32)
    nearby = squares[-_NEARBY - 1 :].sum() + squares[:_NEARBY].sum()
    for column in range(CIRCLE):
        nearby += squares[(column + _NEARBY) % CIRCLE] - squares[column - _NEARBY - 1]
        deviation = np.sqrt(1 + nearby / (bands * (2 * _NEARBY + 1)))
        scales[column] = HEAVIEST / (heaviest_deviations * deviation)
    weights = np.empty((bands, CIRCLE), np.int8)
    for band in range(bands):
        for column in range(CIRCLE):
            weight = np.rint(np.float32(responses[band, column]) * scales[column])
            weights[band, column] = min(max(weight, -HEAVIEST), HEAVIEST)
    return weights.T.copy()


@kernel
def energy(values: Array, row_likeness: float) -> float:
    """The variance of the product of these, as [sample, band], with an unrelated eye's signs."""
    squares = neighbours = 0
    rows = values.shape[1] // 2
    for sample in values:
        for band in range(2 * rows):
            squares += sample[band] * sample[band]
        for row in range(rows - 1):
            neighbours += (
                sample[row] * sample[row + 1] + sample[rows + row] * sample[rows + row + 1]
            )
    return squares + 2 * row_likeness * neighbours


@kernel
def _respond(
    half: Integers, visible: Integers, rows: tuple[int, ...], smoothing: int, filters: Integers
) -> Integers:
    responses = np.zeros((2 * len(rows), CIRCLE), np.int32)
    line, taps = np.empty(half.shape[1], np.int32), filters.shape[1]
    for at, row in enumerate(rows):
        line[:] = 0
        for rise in range(-smoothing, smoothing + 1):
            other = half[min(max(row + rise, 0), FEATURE_ROWS - 1)]
            times = np.int32(1 if abs(rise) == smoothing else 2)
            for column in range(len(line)):
                line[column] += times * other[column]
        for kind in range(2):
            response = responses[kind * len(rows) + at]
            for tap in range(taps):
                shifted, times = line[WRAPPED_COLUMNS - taps // 2 + tap :], filters[kind, tap]
                for column in range(CIRCLE):
                    response[column] += times * shifted[column]
            for column in range(CIRCLE):
                response[column] *= visible[column] >> row & 1
    return responses
