"""Templates and one-to-one comparison."""

from dataclasses import dataclass

from irisgrid.samples import Image, Sample
from workers.errors import IrisgridError, UnreadableInput
from workers.extraction import analyse
from workers.oracles.compare import compare_strips
from workers.oracles.settings import PaperOracle
from workers.reading import read_image
from workers.template import Template


@dataclass(frozen=True)
class Comparison:
    #: -10 log10 of the false match rate or, from the paper's oracle, the classifier's value.
    score: float
    #: How far the second eye is turned counter-clockwise from the first.
    rotation_deg: float


def extract(image: Image) -> Template:
    """Make the template of a path, a file's bytes or an array, or raise RejectedImage."""
    return image if isinstance(image, Template) else analyse(read_image(image)).template


def try_extract(sample: Sample) -> Template | IrisgridError:
    try:
        return UnreadableInput(sample.problem) if sample.problem else extract(sample.image)
    except IrisgridError as error:
        return error.with_traceback(None)


def compare(
    a: Image, b: Image, *, any_rotation: bool = False, oracle: PaperOracle | None = None
) -> Comparison:
    """Compare two images or templates, by the smooth field unless the paper's oracle is given."""
    enrolled, probe = extract(a), extract(b)
    found = compare_strips([probe.strip], [enrolled.strip], oracle, any_rotation)
    return Comparison(found.scores.item(), found.rotations_deg.item())
