"""The template: all that is kept of an eye image."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import msgspec
import numpy as np
from numpy.typing import ArrayLike

from workers.arrays import Array, Bytes
from workers.errors import InvalidRequest, IrisgridError, RejectedImage
from workers.pose import Pose, Posed
from workers.strip import COLUMNS, MASKED, SHAPE
from workers.template.file import damaged, read_fields, write_fields
from workers.template.problems import ADVICE

DIGEST_BYTES = 16
#: The least share of the strip that must show iris.
LEAST_VISIBLE = 0.2


@dataclass(frozen=True)
class Template:
    """One eye's strip, and a digest by which the same picture is known again."""

    pixels: bytes = field(repr=False)
    digest: bytes = field(repr=False)
    #: What was wrong with the capture: keys of `workers.template.problems.ADVICE`.
    problems: tuple[str, ...] = field(default=(), compare=False)
    #: How its picture lay. None if the strip came without its picture.
    pose: Pose | None = field(default=None, compare=False, kw_only=True)
    #: The share of the strip's ideal reach that the picture's flaws leave it.
    clarity: float = field(default=1.0, compare=False, kw_only=True)
    #: Like `problems`, but true of the whole camera. Galleries do not keep these.
    camera: tuple[str, ...] = field(default=(), compare=False, kw_only=True)

    def __post_init__(self) -> None:
        if len(self.pixels) != SHAPE[0] * SHAPE[1] or len(self.digest) != DIGEST_BYTES:
            raise InvalidRequest("this is not a template: its size is wrong")
        if len(named := (*self.problems, *self.camera)) > len(ADVICE) or set(named) - ADVICE.keys():
            raise InvalidRequest("this template names a problem that is not known")
        if not 0 <= self.clarity <= 1 or (self.pose and abs(self.pose.turn) > COLUMNS):
            raise InvalidRequest("this template's clarity or turn is out of range")
        strip = self.strip
        textured = (strip[:, 4:] != MASKED) & (strip[:, 4:] != strip[:, :-4])
        if (share := np.count_nonzero(textured) / textured.size) < LEAST_VISIBLE:
            raise RejectedImage(
                f"too little iris texture is visible: {share:.0%}, below {LEAST_VISIBLE:.0%}"
            )

    @property
    def strip(self) -> Bytes:
        """The unwrapped iris, read-only: see `workers.strip`."""
        return as_strip(self.pixels)

    @property
    def posed(self) -> Posed:
        return Posed(self.strip, self.pose or Pose.presumed_of(self.strip))

    @classmethod
    def from_strip(cls, array: ArrayLike) -> "Template":
        """The template of an array laid out as `strip` is. A masked array's mask is kept."""
        values: Array = np.ma.filled(np.ma.asarray(array), MASKED)
        if values.shape != SHAPE:
            raise InvalidRequest(f"a strip has shape {SHAPE}, and this has {values.shape}")
        if values.dtype.kind not in "uif" or not np.isin(values, range(256)).all():
            raise InvalidRequest(
                "a strip holds whole numbers: 0 where it is masked, and else from 1 to 255"
            )
        strip = np.ascontiguousarray(values, np.uint8)
        return cls(strip.tobytes(), digest_of(strip))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `load`. A new file is its owner's alone."""
        write_fields(Path(path), vars(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Template":
        """Read a file that `save` wrote, or raise UnreadableInput."""
        fields = read_fields(Path(path))
        try:
            return msgspec.convert(fields, cls, builtin_types=(bytes,))
        except (IrisgridError, msgspec.ValidationError) as error:
            own = error if isinstance(error, IrisgridError) else error.__cause__
            raise damaged(Path(path), str(own or "it lacks a template's fields")) from None

    def _repr_png_(self) -> bytes:
        return cv2.imencode(".png", self.strip)[1].tobytes()


def digest_of(picture: Bytes) -> bytes:
    return hashlib.sha256(picture.data).digest()[:DIGEST_BYTES]


def as_strip(pixels: bytes) -> Bytes:
    return np.frombuffer(pixels, np.uint8).reshape(SHAPE)
