"""A user's own segmentation, from the forms in which people and other libraries write one."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from workers.arrays import Array, Floats, Mask
from workers.errors import InvalidRequest
from workers.reading.pictures import read_pictures
from workers.segmentation.contour import Contour

Boundary = Contour | Mapping[str, float] | ArrayLike | tuple[Any, ...]
MaskSource = ArrayLike | os.PathLike[str]

#: In pixels. Less is taken for a share of the image, given by mistake.
LEAST_RADIUS = 2
#: An ellipse's long axis over its short one. An eye that is turned 70 degrees away has less.
MOST_ELONGATED = 3
#: Resizing or a JPEG greys a mask's edges. With more grey than this share of the white, the values
#: must be labels or chances.
MOST_GREY = 0.1
_FORMS = (
    "(x, y, radius), (x, y, half axis, half axis, degrees), five or more (x, y) points, "
    "or a boundary from irisgrid.inspect"
)


@dataclass(frozen=True)
class Given:
    """The network finds whatever is None."""

    pupil: Contour | None = None
    limbus: Contour | None = None
    #: True at each pixel of the image that shows iris.
    mask: Mask | None = None


NOTHING_GIVEN = Given()


def read_given(
    shape: tuple[int, ...], pupil: Boundary | None, limbus: Boundary | None, mask: MaskSource | None
) -> Given:
    """Raises InvalidRequest for what cannot be a segmentation of an image of this shape."""
    inner = None if pupil is None else _boundary("pupil", pupil, shape)
    outer = None if limbus is None else _boundary("limbus", limbus, shape)
    if inner and outer and not outer.surrounds(inner):
        raise InvalidRequest(
            f"the pupil ({inner}) must lie well within the limbus ({outer}): are they swapped?"
        )
    return Given(inner, outer, None if mask is None else _mask(mask, shape))


def _boundary(name: str, value: Boundary, shape: tuple[int, ...]) -> Contour:
    try:
        contour = _contour(value)
    except InvalidRequest as error:
        raise InvalidRequest(f"the {name} {error}") from None
    except (TypeError, ValueError, KeyError, cv2.error):
        raise InvalidRequest(f"the {name} must be {_FORMS}") from None
    height, width = shape
    if not LEAST_RADIUS <= contour.radius <= max(shape):
        raise InvalidRequest(
            f"the {name}'s radius is {contour.radius:g}; give it in pixels, "
            f"from {LEAST_RADIUS} to {max(shape)}"
        )
    if not (0 <= contour.x < width and 0 <= contour.y < height):
        raise InvalidRequest(
            f"the {name} ({contour}) is centred outside the {width}x{height} image: "
            "x counts columns from the left, and y rows from the top"
        )
    return contour


def _contour(value: Any) -> Contour:
    match value:
        case Contour():
            _finite([value.x, value.y, value.radius, *value.bends])
            return value
        case Mapping():  # From `inspect --json`
            return _contour((value["x"], value["y"], value["radius"]))
        case ((x, y), (width, height), degrees) if np.ndim(degrees) == 0:  # cv2.fitEllipse
            return _contour((x, y, width / 2, height / 2, degrees))
        case ((x, y), radius) if np.ndim(radius) == 0:  # cv2.minEnclosingCircle
            return _contour((x, y, radius))
    numbers = _finite(value).squeeze()
    if numbers.shape == (3,):
        return Contour(*numbers.tolist())
    if numbers.shape == (5,):
        shorter, longer = sorted(numbers[2:4])
        if not 0 < longer <= MOST_ELONGATED * shorter:
            raise InvalidRequest(
                f"has half axes of {longer:g} and {shorter:g}; both must be above 0, and the "
                f"longer at most {MOST_ELONGATED} times the shorter"
            )
        return Contour.of_ellipse(*numbers.tolist())
    if numbers.ndim == 2 and numbers.shape[1] == 2:
        return _contour(cv2.fitEllipse(numbers.astype(np.float32)))
    raise ValueError


def _finite(value: Any) -> Floats:
    numbers = np.asarray(value, float)
    if not np.isfinite(numbers).all():
        raise InvalidRequest("holds a number that is not finite")
    return numbers


def _mask(source: MaskSource, shape: tuple[int, ...]) -> Mask:
    if isinstance(source, str | bytes | os.PathLike):
        source = read_pictures(source)[0].pixels
    values: Array = np.asarray(source)
    if values.shape != shape:
        raise InvalidRequest(
            f"the mask has shape {values.shape}, and must have the image's: {shape}"
        )
    if values.dtype.kind in "buif" and values.min() >= 0:
        if not values.any():
            raise InvalidRequest("the mask is empty: it must be true where the iris shows")
        shares = values / values.max()
        visible: Mask = shares > 0.5
        if np.count_nonzero((shares > 0.2) & (shares < 0.8)) <= MOST_GREY * visible.sum():
            return visible
    raise InvalidRequest(
        "the mask must have two values: true or white where the iris shows, and false or 0 "
        "elsewhere. From labels or chances, make one as `labels == 2` or `chances > 0.5`"
    )
