"""The sketch: 1,024 bits of an eye's texture, and the tables that a probe compares them through.

A sketch holds, at 64 columns, the signs of an odd and an even filter along the angle on 8 rows.
Byte 2c has column c's odd signs and byte 2c + 1 its even ones, a bit a row.
"""

import math
import zlib
from dataclasses import dataclass

import cv2
import numpy as np

from workers.arrays import Bytes, Floats, Mask
from workers.oracles.features import WIDTH, WRAP, halve

SKETCH_BYTES = 128
COLUMNS = 64
#: A probe is sampled twice as densely as a sketch, so it turns in steps of 2.8 degrees.
POSITIONS = 2 * COLUMNS
NIBBLES = 4
#: The rows of the half-resolution strip that are sampled.
ROWS = slice(2, 24, 3)
_FILTERS = np.array([[0, -1, -2, -2, 0, 2, 2, 1, 0], [-1, -2, -1, 2, 4, 2, -1, -2, -1]], np.float32)
_SOFT = np.array([1, 2, 1], np.float32)
#: A table entry is at most this, so that a sector's 32 lookups add up within a byte.
MOST = 7
_BITS = (np.arange(16)[:, None] >> np.arange(4) & 1).astype(np.float32)

#: Unrelated eyes fall this many deviations of independent bits below the mean distance, because
#: the scan takes the best alignment, and spread by this many.
CHANCE_MEAN, CHANCE_SPREAD = 4.6, 0.6
#: A sketch score counts deviations of unrelated eyes in these steps. Mates lie far below zero.
STEPS = 128


@dataclass(frozen=True)
class ProbeTables:
    """`tables[position, nibble, value]` weighs the probe's signs that `value` contradicts.

    A distance d has the sketch score `(d - centre) * gain >> 8`.
    """

    tables: Bytes
    centre: int
    gain: int
    #: What each position adds to the mean and to the variance of a random sketch's distance.
    chance: Floats


def chance_score(share: float) -> int:
    """The sketch score that about this share of unrelated eyes reach. The tail is exponential."""
    return round(STEPS * (1.05 * math.log10(share) - 0.4))


def make_sketch(strip: Bytes) -> bytes:
    responses, visible = _respond(strip, WIDTH // COLUMNS)
    # Random bits under the mask agree with nobody, which spares the scan a mask.
    filler = np.random.default_rng(zlib.crc32(strip.data)).random(responses.shape) < 0.5
    return np.packbits(np.where(visible, responses > 0, filler), bitorder="little").tobytes()


def make_tables(strip: Bytes) -> ProbeTables:
    responses, visible = _respond(strip, WIDTH // POSITIONS)
    flat = responses.reshape(POSITIONS, -1)
    local = cv2.blur(cv2.copyMakeBorder(flat * flat, 6, 6, 0, 0, cv2.BORDER_WRAP), (1, 13))[6:-6]
    signed = (flat / np.sqrt(local + 1)).clip(-1, 1).reshape(responses.shape) * visible
    weights = signed.reshape(-1, 4) * np.float32(MOST / 4)
    costs = np.maximum(weights, 0).sum(axis=1, keepdims=True) - weights @ _BITS.T
    tables = np.rint(costs).astype(np.uint8).reshape(POSITIONS, NIBBLES, 16)
    # One alignment meets every second position, and a random bit costs its weight or nothing.
    squares = np.square(weights).reshape(POSITIONS, -1)
    chance = np.array([tables.sum(axis=(1, 2)) / 32, squares.sum(axis=1) / 8])
    mean, variance = chance.sum(axis=1)
    deviation = max(float(np.sqrt(variance)), 4.0)
    gain = round(256 * STEPS / (CHANCE_SPREAD * deviation))
    return ProbeTables(tables, round(mean - CHANCE_MEAN * deviation), gain, chance)


def _respond(strip: Bytes, stride: int) -> tuple[Floats, Mask]:
    """The filters' responses at every `stride`th column, as [column, filter, row]."""
    half, visible = halve(strip)
    rows = cv2.filter2D(half, cv2.CV_32F, _SOFT[:, None])[ROWS]
    responses = np.array([cv2.filter2D(rows, -1, taps[None]) for taps in _FILTERS])
    seen = visible[::stride, None, None] >> np.arange(32)[ROWS] & 1
    return np.ascontiguousarray(responses[..., WRAP:-WRAP:stride].transpose(2, 0, 1)), seen > 0
