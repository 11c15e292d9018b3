"""Comparing without a gallery: one with one, or all with all."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import InitVar, dataclass
from itertools import accumulate, pairwise
from typing import Literal

import numpy as np

from irisgrid.inputs.extractor import Extractor, extract_sample, usable
from irisgrid.inputs.samples import Image, Sample
from irisgrid.research.tiles import score_tiles
from scheduler.likeness import group_eyes
from scheduler.options import SearchOptions
from scheduler.rule import as_a_whole
from scheduler.views import also_upright
from workers.arrays import Bytes, Floats
from workers.cores import core_count, map_in_order
from workers.errors import InvalidRequest, IrisgridError
from workers.oracles.choices import SMOOTH_FIELD, or_default
from workers.oracles.compare import compare_strips
from workers.oracles.protocol import Oracle, check_rotation
from workers.pose import UNUSUAL
from workers.template.template import Template

#: The most scores in one matrix. They take 4 GB.
MAX_SCORES = 500_000_000


@dataclass(frozen=True)
class Compared:
    """The best pair of strips of a comparison, as their pictures lay, and how to line them up."""

    first: Bytes
    second: Bytes
    oracle: Oracle
    any_rotation: bool


@dataclass(frozen=True)
class Comparison:
    #: -10 log10 of the false match rate or, from the paper's oracle, the classifier's value.
    score: float
    #: How far the second eye is turned counter-clockwise from the first.
    rotation_deg: float
    #: Kept for the picture. It is not a field, so that `asdict` gives numbers and no iris.
    compared: InitVar[Compared | None] = None

    def __post_init__(self, compared: Compared | None) -> None:
        vars(self)["_compared"] = compared

    def _repr_png_(self) -> bytes | None:
        # matplotlib is slow to import, and most runs draw nothing.
        from irisgrid.drawing import plots

        if not (pair := vars(self)["_compared"]):
            return None
        title = (
            f"{pair.oracle.value_name} {self.score:.1f}, rotation {self.rotation_deg:+.1f} degrees"
        )
        return plots.png(
            plots.comparison_figure(pair.first, pair.second, pair.oracle, pair.any_rotation, title)
        )


@dataclass(frozen=True)
class Verification:
    status: Literal["match", "no_match"]
    score: float
    rotation_deg: float
    threshold: float


def compare(
    a: Image, b: Image, *, any_rotation: bool = False, oracle: Oracle | None = None
) -> Comparison:
    """Compare two images, records or templates, by the smooth field or the paper's oracle."""
    first, second = (usable(extract_sample(Sample(image))) for image in (a, b))
    return compare_sets(first, second, any_rotation, or_default(oracle))[0]


def compare_sets(
    first: Sequence[Template],
    second: Sequence[Template],
    any_rotation: bool = False,
    oracle: Oracle = SMOOTH_FIELD,
) -> tuple[Comparison, Compared, int]:
    """One comparison of two people, their best pair, and the place of the first's in it."""
    probes, held = [one.posed for one in second], [one.posed for one in first]
    pictured = [one.as_pictured for one in probes], [one.as_pictured for one in held]
    found = compare_strips(*pictured, oracle, any_rotation)
    if oracle.turns and not any_rotation:
        found = also_upright(found, probes, held)
    score = as_a_whole(found.scores, group_eyes(_strips(second)), oracle)
    b, a = divmod(int((found.scores * oracle.sign).argmax()), len(held))
    rotation = float(found.rotations_deg[b, a])
    is_far = any_rotation or (oracle.turns and abs(rotation) > UNUSUAL)
    compared = Compared(pictured[1][a], pictured[0][b], oracle, is_far)
    return Comparison(score, rotation, compared), compared, a


def score_matrix(
    a: Iterable[Image],
    b: Iterable[Image] | None = None,
    *,
    any_rotation: bool = False,
    oracle: Oracle | None = None,
) -> Floats:
    """The array whose [i, j] is `compare(a[i], b[j]).score`. Without `b`, `a` meets itself."""
    oracle = or_default(oracle)
    check_rotation(oracle, any_rotation)
    rows = _listed(a, "a")
    columns = rows if b is None else _listed(b, "b")
    _require_room(len(rows), len(columns))
    firsts = _templates_of_each(rows, "a")
    seconds = firsts if b is None else _templates_of_each(columns, "b")
    strips, probes = ([t.posed for own in each for t in own] for each in (firsts, seconds))
    _require_room(len(strips), len(probes))
    scores = np.empty((len(strips), len(probes)))
    mirrored = b is None and oracle.symmetric
    for tile in score_tiles(probes, None if mirrored else strips, oracle, any_rotation):
        scores[tile.strips, tile.probes] = tile.scores.T
        if mirrored:
            scores[tile.probes, tile.strips] = tile.scores
    if scores.shape == (len(rows), len(columns)):
        return scores
    return _one_for_each_record(scores, firsts, seconds, oracle)


def _listed(images: Iterable[Image], name: str) -> list[Image]:
    one_array = isinstance(images, np.ndarray) and images.dtype != object and images.ndim < 3
    if one_array or isinstance(images, str | bytes | os.PathLike) or not np.iterable(images):
        raise InvalidRequest(f"{name} must be a list of templates or images; put one in brackets")
    listed = list(images)
    for index, image in enumerate(listed):
        if image is None:
            raise InvalidRequest(
                f"{name}[{index}] is None, as a rejected image's template is: leave it out"
            )
    return listed


def _require_room(rows: int, columns: int) -> None:
    if rows * columns > MAX_SCORES:
        raise InvalidRequest(
            f"{rows:,} by {columns:,} scores are too many; the limit is {MAX_SCORES:,}. "
            "Ask for some of the rows at a time"
        )


def _templates_of_each(images: Sequence[Image], name: str) -> list[list[Template]]:
    """An error says which image is at fault."""
    templates: list[list[Template]] = []
    for found in map_in_order(Extractor(), map(Sample, images), 2 * core_count()):
        try:
            templates.append(usable(found))
        except IrisgridError as error:
            error.args = (f"{name}[{len(templates)}]: {error}",)
            raise
    return templates


def _one_for_each_record(
    scores: Floats,
    firsts: Sequence[Sequence[Template]],
    seconds: Sequence[Sequence[Template]],
    oracle: Oracle,
) -> Floats:
    """From a score for each pair of templates, where a record may hold several."""
    rows, columns = (
        [slice(*ends) for ends in pairwise(accumulate(map(len, each), initial=0))]
        for each in (firsts, seconds)
    )
    whole = scores[np.ix_([row.start for row in rows], [column.start for column in columns])]
    several = [i for i, own in enumerate(firsts) if len(own) > 1]
    for j, own in enumerate(seconds):
        eyes = group_eyes(_strips(own))
        for i in range(len(rows)) if len(own) > 1 else several:
            whole[i, j] = as_a_whole(scores[rows[i], columns[j]].T, eyes, oracle)
    return whole


def _strips(templates: Iterable[Template]) -> list[Bytes]:
    return [template.strip for template in templates]


def verdict(found: Comparison, rule: SearchOptions) -> Verification:
    threshold = rule.threshold_for(1)
    same = rule.merit(found.score) >= rule.merit(threshold)
    return Verification("match" if same else "no_match", found.score, found.rotation_deg, threshold)
