"""The oracle's filters, in plain NumPy."""

import numpy as np

EDGE, WIDE_EDGE, RIDGE = (-1, -2, 0, 2, 1), (-1, -2, -2, 0, 2, 2, 1), (-1, 0, 2, 0, -1)


def along_angle(image, taps):
    return sum(tap * np.roll(image, len(taps) // 2 - n, axis=1) for n, tap in enumerate(taps))


def along_radius(image, taps):
    padded = np.pad(image, ((len(taps) // 2,) * 2, (0, 0)), mode="edge")
    return sum(tap * padded[n : n + len(image)] for n, tap in enumerate(taps))


def stated_responses(strip):
    """What is visible, and four channels of responses, as [channel, row, column]."""
    cells = np.vstack([strip[:48], strip[48:].repeat(2, axis=0)]).astype(int).reshape(32, 2, 256, 2)
    half = np.where(cells > 0, cells - 128, 0).sum(axis=(1, 3))
    band = (63 * along_angle(half, (1, 2, 1)) - 4 * along_angle(half, (1,) * 63)) >> 6
    responses = np.array(
        [along_radius(along_angle(half, taps), (1, 1, 1)) for taps in (WIDE_EDGE, RIDGE)]
        + [along_radius(band, EDGE), along_radius(along_angle(half, EDGE), RIDGE)]
    )
    return cells.all(axis=(1, 3)), responses
