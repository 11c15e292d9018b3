"""`irisgrid.evaluate`, and what it returns.

The modules that draw are imported only when they are needed, as matplotlib is slow to load.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from irisgrid.drawing.markup import html_table
from irisgrid.inputs.datasets import read_dataset
from irisgrid.inputs.pair_scores import PairScores
from irisgrid.inputs.samples import Sample
from irisgrid.inputs.sources import Source
from irisgrid.progress import Progress, silently
from irisgrid.research.evaluation.defaults import DEFAULT_GALLERY_SIZE
from irisgrid.research.evaluation.other_matcher import OtherScores
from irisgrid.research.evaluation.pairs import Pairs, fill_scores, unscored_pairs
from irisgrid.research.evaluation.rates import Tradeoff, verification
from irisgrid.research.evaluation.score_files import make_report_folder
from irisgrid.research.evaluation.summary import Settings, Summary, summarize
from scheduler.options import DEFAULT_FPIR
from workers.arrays import Floats
from workers.errors import InvalidRequest
from workers.oracles.choices import as_plain_data, or_default
from workers.oracles.protocol import Oracle

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Evaluation(Summary):
    """The figures, with the scores that they come from."""

    pairs: Pairs = field(repr=False, compare=False)
    #: With another matcher's scores, our curve and its, by their labels.
    rivals: dict[str, Tradeoff] = field(repr=False, compare=False)
    other_scores: Path | None

    @property
    def samples(self) -> Sequence[Sample]:
        """One for each row of `scores`."""
        return self.pairs.samples

    @property
    def scores(self) -> Floats:
        """Of each image with each other. It is -1 on the diagonal, and for a rejected image."""
        return self.pairs.scores

    @cached_property
    def _tradeoff(self) -> Tradeoff:
        return verification(self.pairs)

    def figures(self) -> dict[str, Any]:
        """What `irisgrid evaluate --json` prints."""
        figures = asdict(Summary(**{one.name: getattr(self, one.name) for one in fields(Summary)}))
        figures["settings"]["oracle"] = as_plain_data(self.settings.oracle)
        return figures

    def miss_rate(self, gallery_size: int, fpir: float | None = None) -> float | None:
        """`gallery_miss_rate` for another gallery, without comparing anything again."""
        fpir = self.settings.fpir if fpir is None else fpir
        settings = replace(self.settings, gallery_size=gallery_size, fpir=fpir)
        return settings.miss_rate(self._tradeoff)

    def det(self) -> tuple[Floats, Floats]:
        """The detection error trade-off: rising false match rates, and the miss rate at each."""
        return self._tradeoff.curve()

    def plot_det(self, axes: "Axes", label: str | None = None) -> None:
        """With another matcher's scores, it draws both, from the pairs that both have."""
        from irisgrid.research.evaluation.curves import draw_det

        labels = [label or next(iter(self.rivals), None), *list(self.rivals)[1:]]
        draw_det(dict(zip(labels, self.rivals.values() or [self._tradeoff], strict=True)), axes)

    def write_report(self, directory: str | os.PathLike[str]) -> Path:
        """Write the page and the scores, and return the page's path."""
        from irisgrid.research.evaluation.report import write_report

        make_report_folder(Path(directory), self.other_scores)
        return write_report(Path(directory), self.pairs, self, self.rivals)

    def _repr_html_(self) -> str:
        from irisgrid.drawing.plots import data_url
        from irisgrid.research.evaluation.curves import new_figure

        figure = new_figure()
        self.plot_det(figure.subplots())
        picture = f'<img alt="The detection error trade-off" src="{data_url(figure, dpi=110)}">'
        return picture + html_table(("Measure", "Result"), self.rows())


def evaluate(
    source: Source | Iterable[Sample],
    *,
    oracle: Oracle | None = None,
    gallery_size: int = DEFAULT_GALLERY_SIZE,
    fpir: float = DEFAULT_FPIR,
    threshold: float | None = None,
    other_scores: str | os.PathLike[str] | None = None,
    progress: Progress = silently,
) -> Evaluation:
    """Measure error rates on a folder, a manifest, or samples of images or templates.

    `gallery_size` and `fpir` describe the gallery for which the miss rate is given. `threshold` is
    for the real searches. `other_scores` is a CSV file of another matcher's scores, with the
    columns `probe`, `enrolled` and `score`. `progress` wraps each long loop: see `Progress`.
    """
    settings = Settings(or_default(oracle), gallery_size, fpir, threshold)
    if isinstance(source, str | os.PathLike):
        source = read_dataset(source)
    file = PairScores(Path(other_scores)) if other_scores else None
    pairs = unscored_pairs([*map(_labelled, source, count())], progress, settings.oracle)
    if not pairs.mated.any() or not pairs.unrelated.any():
        raise InvalidRequest("evaluation needs usable images of two eyes, and two images of one")
    other = OtherScores.read(file, pairs) if file else None
    fill_scores(pairs, progress)
    rivals = other.tradeoffs(pairs) if other else {}
    summary = summarize(
        pairs, progress, settings, other.beside(*rivals.values()) if other else None
    )
    path = file.path if file else None
    return Evaluation(**vars(summary), pairs=pairs, rivals=rivals, other_scores=path)


def _labelled(sample: Sample, index: int) -> Sample:
    """Results refer to a sample by its name, and galleries take only text for a subject."""
    if not isinstance(sample, Sample) or (sample.subject in (None, "") and not sample.problem):
        raise InvalidRequest(f"item {index} must be an irisgrid.Sample(image, subject, eye)")
    subject = None if sample.subject is None else str(sample.subject)
    return replace(sample, subject=subject, name=sample.name or f"sample {index}")
