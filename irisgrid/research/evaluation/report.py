"""The report of an evaluation: one self-contained page."""

import html
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from irisgrid.drawing.markup import html_table
from irisgrid.drawing.plots import data_url, draw_segmentation
from irisgrid.inputs.captures import read_captures
from irisgrid.inputs.samples import Sample
from irisgrid.research.evaluation import curves
from irisgrid.research.evaluation.pairs import Pairs
from irisgrid.research.evaluation.rates import Searches, Tradeoff, verification
from irisgrid.research.evaluation.score_files import create_text, write_scores
from irisgrid.research.evaluation.summary import Summary
from workers.template.file import is_template_file
from workers.template.template import Template

WORST_PAIRS = 12
_STYLE = """
body { font: 16px/1.45 system-ui, sans-serif; max-width: 64em; margin: 1.5em auto; padding: 0 1em;
  color: #1b2330; overflow-wrap: break-word }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .35em 1em .35em 0;
  border-bottom: 1px solid #d9dee7 }
.files td { overflow-wrap: anywhere } .files td:last-child { min-width: 4em }
dt { font-weight: 600 } dd { margin: 0 0 .5em }
.grid { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 24em), 1fr));
  gap: 1.5em }
figure { margin: 0; min-width: 0 } img { width: 100% } figcaption { font-size: .9em }
"""
_TERMS = {
    "Mated pair": "Two images of the same eye. An unrelated pair is of two different eyes.",
    "Score": "How alike two eyes are. Unrelated ones reach 30 once in a thousand pairs, and 60 "
    "once in a million.",
    "FMR": "False match rate: the share of unrelated pairs that are accepted.",
    "FNMR": "False non-match rate: the share of mated pairs that are missed.",
    "EER": "Equal error rate: the FMR and FNMR at the score where the two are equal.",
    "Rank-1": "The share of searches in which the person's own enrolled eye scores highest.",
    "FPIR": "False positive identification rate: the share of strangers matched to someone.",
    "FNIR": "False negative identification rate: the share of enrolled people who are not found.",
    "Missed among N templates": "The share of mated pairs under the score that a search of so "
    "large a gallery needs.",
    "Oracle calls": "The full comparisons that a search makes, after a quick scan of all.",
}


def write_report(
    directory: Path, pairs: Pairs, summary: Summary, rivals: Mapping[str, Tradeoff]
) -> Path:
    suspects = [
        (suspect.kind.replace("_", " "), " and ".join(suspect.images), f"{suspect.score:.0f}")
        for suspect in summary.suspected_label_errors
    ]
    terms = "".join(f"<dt>{term}</dt><dd>{meaning}</dd>" for term, meaning in _TERMS.items())
    sections = {
        "Figures": html_table(("Measure", "Result"), summary.rows()),
        "What the terms mean": f"<dl>{terms}</dl>",
        "Curves": _grid(_curves(pairs, rivals)),
        "The mated pairs with the worst scores": _grid(_worst_pairs(pairs)),
        "Suspected label errors": html_table(("Suspicion", "Images", "Score"), suspects, "files"),
        "Rejected images": html_table(("Image", "Reason"), [*summary.rejected.items()], "files"),
    }
    if not pairs.oracle.calibrated:
        del sections["Suspected label errors"]
    with create_text(directory / "index.html") as page:
        page.write('<!doctype html><html lang="en"><meta charset="utf-8">')
        page.write('<meta name="viewport" content="width=device-width, initial-scale=1">')
        page.write(f"<title>irisgrid evaluation</title><style>{_STYLE}</style>")
        page.write(f"<h1>irisgrid evaluation</h1>{_introduction(summary)}")
        page.writelines(f"<h2>{title}</h2>{body}" for title, body in sections.items())
    write_scores(directory, pairs)
    return directory / "index.html"


def _introduction(summary: Summary) -> str:
    searches = ""
    if summary.identified is not None:
        searches = (
            f"<strong>With each eye's first image enrolled, {summary.identified:.1%} of the other "
            f"images found the correct person, and {summary.misidentified:.1%} a wrong one."
            "</strong> "
        )
    return (
        f"<p>Made on {datetime.now(UTC):%Y-%m-%d at %H:%M} UTC by irisgrid {version('irisgrid')}, "
        f"from {summary.images:,} images of {summary.eyes:,} eyes.</p><p>{searches}"
        f"With {summary.unrelated_pairs:,} unrelated pairs, this set cannot show a false match "
        f"rate under 1 in {summary.unrelated_pairs:,}.</p>"
    )


def _grid(figures: Iterable[str]) -> str:
    return f'<div class="grid">{"".join(figures)}</div>'


def _figure(figure: Figure, description: str, caption: str) -> str:
    picture = f'<img alt="{description}" src="{data_url(figure, dpi=150)}">'
    return f"<figure>{picture}<figcaption>{html.escape(caption)}</figcaption></figure>"


def _curves(pairs: Pairs, rivals: Mapping[str, Tradeoff]) -> Iterable[str]:
    """Each is a picture of its own, so that a narrow screen can stack them."""
    tradeoff, ranks = verification(pairs), Searches.of(pairs).ranks
    drawings = [
        partial(curves.draw_det, rivals or {None: tradeoff}),
        partial(curves.draw_ranks, ranks),
    ]
    drawings.append(partial(curves.draw_spread, pairs))
    if pairs.oracle.calibrated:
        drawings.append(partial(curves.draw_calibration, tradeoff))
    for draw in drawings:
        figure = curves.new_figure()
        caption = draw(axes := figure.subplots())
        yield _figure(figure, axes.get_title(), caption)


def _worst_pairs(pairs: Pairs) -> Iterable[str]:
    """Each image is shown once, so that one bad picture does not fill the list."""
    mated = np.argwhere(pairs.mated & pairs.usable & pairs.usable[:, None])
    shown: set[int] = set()
    for pair in mated[np.argsort(pairs.merits(tuple(mated.T)))].tolist():
        if len(shown) == 2 * WORST_PAIRS:
            return
        if shown.isdisjoint(pair):
            shown.update(pair)
            figure = Figure((3.6, 1.8), layout="constrained")
            for axes, n in zip(figure.subplots(1, 2), pair, strict=True):
                _draw_sample(axes, pairs.samples[n], cast(Template, pairs.templates[n]))
            names = " and ".join(pairs.samples[n].name for n in pair)
            score = f"{pairs.scores[*pair]:.{0 if pairs.oracle.calibrated else 2}f}"
            yield _figure(figure, "Two eyes, segmented", f"Score {score}: {names}")


def _draw_sample(axes: Axes, sample: Sample, template: Template) -> None:
    """Its segmentation or, if it came as a template, its strip."""
    image = sample.image
    if isinstance(image, Template) or (isinstance(image, Path) and is_template_file(image)):
        axes.imshow(template.strip, cmap="gray", aspect=2)
        axes.set_axis_off()
        return
    for capture in read_captures(image):
        if capture.stages and capture.outcome == template:
            draw_segmentation(axes, capture.stages)
