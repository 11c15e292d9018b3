"""How two strips line up under the smooth field."""

from dataclasses import dataclass

import numpy as np

from workers.arrays import Bytes, Floats, Integers
from workers.oracles.features import features
from workers.oracles.smooth_field import FIELD_SECTORS, estimate_fields
from workers.strip import COLUMNS


@dataclass(frozen=True)
class Alignment:
    """The second strip turned back by the mean rotation, and each sector's motion about that."""

    second: Bytes
    x: Floats
    dx: Integers
    dy: Integers


def align(first: Bytes, second: Bytes, any_rotation: bool = False) -> Alignment:
    found = estimate_fields(features([second])[0], features([first]), any_rotation, symmetric=False)
    turn = round(-found.rotation_deg[0] * COLUMNS / 360)
    dx = (2 * found.columns[0] - turn + COLUMNS // 2) % COLUMNS - COLUMNS // 2
    centres = (np.arange(FIELD_SECTORS) + 0.5) * COLUMNS / FIELD_SECTORS
    return Alignment(np.roll(second, -turn, axis=1), centres, dx, 2 * found.rows[0])
