"""The ways round that a probe's images are tried."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scheduler.options import SearchOptions
from workers.arrays import Array
from workers.ranking.sketch import CIRCLE, make_weights, turn_weights
from workers.template.orientation import ORIENTATIONS, Orientation
from workers.template.template import Template

#: The scan reaches 21 degrees either way, so it takes this many turns to go round the circle.
TURNS = 9


class View(NamedTuple):
    #: Its place among the probe's images.
    image: int
    orientation: Orientation


def views_of(templates: Sequence[Template], options: SearchOptions) -> tuple[View, ...]:
    return tuple(
        View(image, orientation)
        for image, template in enumerate(templates)
        for orientation in _orientations(template, options)
    )


def turns_of(options: SearchOptions) -> int:
    """How many scans each view takes."""
    return TURNS if options.any_rotation else 1


def weights_of(templates: Sequence[Template], views: Sequence[View], turns: int) -> Array:
    """What the shards scan with: each view's turns, one after the other."""
    weights = [make_weights(template.strip) for template in templates]
    return np.array(
        [
            turn_weights(weights[image], orientation, CIRCLE * turn // turns)
            for image, orientation in views
            for turn in range(turns)
        ]
    )


def _orientations(template: Template, options: SearchOptions) -> tuple[Orientation, ...]:
    """A check for duplicates must allow for either picture being wrong, and perhaps on purpose."""
    if options.upright or not options.oracle.turns:
        return ("upright",)
    if options.any_rotation:
        return ("upright", "mirrored") if options.all else ("upright",)
    if options.all:
        return ORIENTATIONS
    return ("upright",) if template.surely_upright else ("upright", "upside_down")
