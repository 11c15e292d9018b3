"""Interlaced video takes a frame's even rows, and a moment later its odd ones. Each is a field."""

import cv2
import numpy as np

from workers.arrays import GrayImage

#: No interlaced video has more pixels than this.
LARGEST_FRAME = 1920 * 1200
#: The fields disagree if, in some part of the picture, neighbouring rows differ this many times as
#: much as the next but one. Less than that makes no strangers alike, and is better left.
COMBED = 2
#: The picture is cut into this many parts each way, and every so many columns are looked at.
_PARTS, _STEP = 4, 8


def without_combing(image: GrayImage) -> GrayImage:
    """If the eye moved between the fields, one of them alone. The picture may lie on its side."""
    if image.size <= LARGEST_FRAME:
        if _is_combed(image[:, ::_STEP]):
            return from_field(image[::2])[: len(image)]
        if _is_combed(image[::_STEP].T):
            return np.ascontiguousarray(from_field(image.T[::2])[: image.shape[1]].T)
    return image


def may_be_field(image: GrayImage) -> bool:
    """One that was saved by itself is half as high as it should be."""
    height, width = image.shape
    return 1.9 * height <= width <= 3.7 * height and 2 * image.size <= LARGEST_FRAME


def from_field(field: GrayImage) -> GrayImage:
    return np.asarray(cv2.resize(field, None, fx=1, fy=2, interpolation=cv2.INTER_CUBIC), np.uint8)


def _is_combed(image: GrayImage) -> bool:
    height, width = (side // _PARTS * _PARTS for side in (len(image) - 2, image.shape[1]))
    if not (height and width):
        return False
    rows = image[: height + 2, :width].astype(np.float32)
    near, far = (
        np.abs(rows[:-2] - other).reshape(_PARTS, -1, _PARTS, width // _PARTS).sum(axis=1).mean(2)
        for other in (rows[1:-1], rows[2:])
    )
    return bool((near > COMBED * far + 0.5 * height / _PARTS).any())
