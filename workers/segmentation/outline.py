"""From a region's map to a smooth curve round it."""

from dataclasses import replace

import numpy as np

from workers.arrays import Floats
from workers.segmentation.contour import Contour, even_angles, harmonics
from workers.segmentation.network import RegionMap
from workers.segmentation.regions import Region

_ANGLES = even_angles(64)
#: Where each ray is sampled, in radii of the circle that it starts from.
_STEPS = np.linspace(0.55, 1.45, 46)
#: How firmly harmonics 2, 3... of each outline are held to a circle, against a mean weight of 1.
STIFFNESS = {Region.PUPIL: (0.02, 0.2, 0.6, 2.0), Region.IRIS: (0.02,)}
#: The weight of a ray whose edge lies under a lid, where the network can only guess.
HIDDEN_WEIGHT = 0.2
#: Lids and shading make a round limbus seem about this elongated, so such bends count by half.
LIMBUS_NOISE = 0.1


def trace_outline(regions: RegionMap, region: Region) -> Contour | None:
    """The outline of the pupil or the iris, or None if the map has none."""
    if not (outline := regions.largest(region)):
        return None
    stiffness = np.r_[0, 0, 0, np.repeat(STIFFNESS[region], 2)]
    basis = harmonics(_ANGLES, len(stiffness) // 2)
    # The first harmonic moves the centre, so the rays are cast again from there.
    for _ in range(2):
        radii, weights = _find_edge(regions, region, outline)
        weighted = basis.T * weights / len(weights)
        fit = np.linalg.solve(weighted @ basis + np.diag(stiffness), weighted @ radii)
        radius, dx, dy, *bends = fit.tolist()
        outline = Contour(outline.x + dx, outline.y + dy, radius, tuple(bends))
    return _discount_small_bends(outline) if region is Region.IRIS else outline


def doubt_round(regions: RegionMap, region: Region, outline: Contour, unit: float) -> float:
    """The mean width of the band in which the map disagrees with the outline, in `unit`s."""
    step, steps = 0.02, np.arange(-12, 13)
    within = regions.chance(region, *outline.points(_ANGLES[:, None], step * unit * steps))
    return step * float(np.abs(within - (0.5 - steps).clip(0, 1)).sum(axis=1).mean())


def _discount_small_bends(limbus: Contour) -> Contour:
    size = abs(limbus.elongation)
    kept = size**2 / (size**2 + LIMBUS_NOISE**2)
    return replace(limbus, bends=tuple(kept * bend for bend in limbus.bends))


def _find_edge(regions: RegionMap, region: Region, around: Contour) -> tuple[Floats, Floats]:
    """How far along each ray the region ends, and how much that can be trusted."""
    steps, cos, sin = around.radius * _STEPS, np.cos(_ANGLES), np.sin(_ANGLES)
    within = regions.chance(
        region, around.x + np.outer(cos, steps), around.y + np.outer(sin, steps)
    )
    radii = steps[0] + (within.sum(axis=1) - 0.5) * (steps[1] - steps[0])
    seen = regions.chance(Region.OPENING, around.x + radii * cos, around.y + radii * sin).ravel()
    return radii, HIDDEN_WEIGHT + (1 - HIDDEN_WEIGHT) * seen
