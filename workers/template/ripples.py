"""Taking out moiré whose lines bend. It is a plain wave only within a small block of pixels."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from workers.arrays import Floats

#: The side of a block. Blocks overlap by half, so that the squares of their windows add up to 1.
BLOCK = 32
#: The evidence for a ripple is how far the typical block's highest peak stands out, plus this much
#: times the share of neighbouring blocks that have it in the same place.
AGREEMENT_COUNTS = 5
#: There is one from the first value on, and of a known one something remains from the second. A few
#: real pictures in a hundred have that by nature. Chosen on the development halves.
PLAIN, REMAINING = 4.1, 3.8
#: All frequencies within this distance of a block's peak are taken for the ripple.
PEAK_WIDTH = 2.3

_HOP = BLOCK // 2
_SINE = np.sin(np.pi * (np.arange(BLOCK, dtype=np.float32) + 0.5) / BLOCK)
_WINDOW = np.outer(_SINE, _SINE)
_DOWN, _ACROSS = (
    grid.ravel()
    for grid in np.meshgrid(np.fft.fftfreq(BLOCK, 1 / BLOCK), range(_HOP + 1), indexing="ij")
)
_FREQUENCIES, _RADII = _ACROSS + 1j * _DOWN, np.hypot(_DOWN, _ACROSS)
#: Each row marks the frequencies of one size. Lower ones are the eye's shape.
_RINGS = np.equal.outer(np.arange(3, _HOP - 1), np.rint(_RADII)).astype(np.float32)


def ripple_in(detail: Floats, is_known: bool) -> Floats | None:
    """`detail` is a picture without its lighting. None if it has no ripple, or no more of one."""
    if min(detail.shape) < 2 * BLOCK:
        return None
    if _evidence(detail) < (REMAINING if is_known else PLAIN):
        return None
    padded = cv2.copyMakeBorder(detail, _HOP, BLOCK, _HOP, BLOCK, cv2.BORDER_CONSTANT)
    blocks = sliding_window_view(padded, (BLOCK, BLOCK))[::_HOP, ::_HOP]
    peaks = _peaks(spectra := _spectra(blocks))[0][:, None]
    kept = spectra * (_distance(_FREQUENCIES, _FREQUENCIES[peaks]) <= PEAK_WIDTH)
    waves = np.fft.irfft2(kept.reshape(*blocks.shape[:2], BLOCK, -1)) * _WINDOW
    ripple = np.zeros_like(padded)
    for row, column in np.ndindex(blocks.shape[:2]):
        ripple[row * _HOP :, column * _HOP :][:BLOCK, :BLOCK] += waves[row, column]
    return ripple[_HOP:-BLOCK, _HOP:-BLOCK]


def _evidence(detail: Floats) -> float:
    """A small picture's blocks overlap, so that there are enough, and are neighbours two apart."""
    apart = 1 if min(detail.shape) >= 4 * BLOCK else 2
    blocks = sliding_window_view(detail, (BLOCK, BLOCK))[:: BLOCK // apart, :: BLOCK // apart]
    peaks, prominence = _peaks(_spectra(blocks * _WINDOW))
    grid = _FREQUENCIES[peaks].reshape(blocks.shape[:2])
    steps = np.concatenate([_distance(g[apart:], g[:-apart]).ravel() for g in (grid, grid.T)])
    return prominence + AGREEMENT_COUNTS * float(np.mean(steps <= 1.5))


def _distance(a: Floats, b: Floats) -> Floats:
    """A frequency and its opposite are one wave, and only one of them is listed."""
    distance: Floats = np.minimum(np.abs(a - b), np.abs(a + b))
    return distance


def _spectra(blocks: Floats) -> Floats:
    return np.fft.rfft2(blocks * _WINDOW).reshape(-1, len(_RADII))


def _peaks(spectra: Floats) -> tuple[Floats, float]:
    """Each block's highest peak over its ring, and how far the typical one stands out.

    A lid or a lash is a line in the spectrum, so a peak must also stand above what lies beyond it.
    """
    sizes = np.abs(spectra) + 1e-3
    usual = np.exp(np.einsum("bf,rf->br", np.log(sizes), _RINGS) / _RINGS.sum(axis=1))
    heights = sizes * np.einsum("br,rf->bf", 0.9 / usual, _RINGS)
    peaks, blocks = heights.argmax(axis=1), np.arange(len(heights))
    further = 1 + 2.5 / _RADII[peaks]
    down, across = (np.rint(axis[peaks] * further).astype(int) for axis in (_DOWN, _ACROSS))
    beyond = heights[blocks, down % BLOCK * (_HOP + 1) + across.clip(max=_HOP)]
    return peaks, float(np.median(heights[blocks, peaks] / beyond.clip(1)))
