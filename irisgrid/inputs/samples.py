"""Images with what is known about them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from workers.label import Eye
from workers.reading.pictures import ImageSource
from workers.template.template import Template

Image = ImageSource | Template


@dataclass(frozen=True)
class Sample:
    """One image. `name` is how results refer to it."""

    image: Image = field(repr=False)
    subject: str | None = None
    eye: Eye | None = None
    measurements: Mapping[str, float] = field(default_factory=dict)
    name: str = ""
    #: Why it cannot be used, if its row or its place in a folder was at fault.
    problem: str | None = None


@dataclass(frozen=True)
class Probe:
    """The images of one search: one person's eye or eyes."""

    name: str
    samples: tuple[Sample, ...]

    @property
    def measurements(self) -> dict[str, float]:
        """Each measurement from the first sample that has it."""
        return {k: v for sample in reversed(self.samples) for k, v in sample.measurements.items()}


def as_numbers(measurements: Mapping[str, float | None] | None) -> dict[str, float]:
    return {name: float(value) for name, value in (measurements or {}).items() if value is not None}
