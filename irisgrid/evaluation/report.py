"""The report of an evaluation: one self-contained page, and the scores as CSV."""

import csv
import html
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TextIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cluster.private import private
from irisgrid.evaluation.pairs import Pairs
from irisgrid.evaluation.rates import Searches, Tradeoff, verification
from irisgrid.evaluation.summary import Summary
from irisgrid.inputs.extraction import suffixes
from irisgrid.plots import data_url, draw_segmentation
from workers.arrays import Floats
from workers.extraction import analyse
from workers.reading.pictures import read_pictures
from workers.template import Template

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
    "Oracle calls": "The full comparisons that a search makes, after a quick scan of all.",
}


def write_report(directory: Path, pairs: Pairs, summary: Summary) -> Path:
    suspects = [
        (suspect.kind.replace("_", " "), " and ".join(suspect.images), f"{suspect.score:.0f}")
        for suspect in summary.suspected_label_errors
    ]
    terms = "".join(f"<dt>{term}</dt><dd>{meaning}</dd>" for term, meaning in _TERMS.items())
    sections = {
        "Figures": _table(("Measure", "Result"), summary.rows()),
        "What the terms mean": f"<dl>{terms}</dl>",
        "Curves": _grid(_curves(pairs)),
        "The mated pairs with the lowest scores": _grid(_worst_pairs(pairs)),
        "Suspected label errors": _table(("Suspicion", "Images", "Score"), suspects, "files"),
        "Rejected images": _table(("Image", "Reason"), [*summary.rejected.items()], "files"),
    }
    with _create(directory / "index.html") as page:
        page.write('<!doctype html><html lang="en"><meta charset="utf-8">')
        page.write('<meta name="viewport" content="width=device-width, initial-scale=1">')
        page.write(f"<title>irisgrid evaluation</title><style>{_STYLE}</style>")
        page.write(f"<h1>irisgrid evaluation</h1>{_introduction(summary)}")
        page.writelines(f"<h2>{title}</h2>{body}" for title, body in sections.items())
    _write_scores(directory, pairs)
    return directory / "index.html"


def _create(path: Path) -> TextIO:
    return open(path, "w", encoding="utf-8", errors="replace", newline="", opener=private)


def _introduction(summary: Summary) -> str:
    return (
        f"<p>Made on {datetime.now(UTC):%Y-%m-%d at %H:%M} UTC by irisgrid {version('irisgrid')}, "
        f"from {summary.images:,} images of {summary.eyes:,} eyes.</p>"
        f"<p><strong>With each eye's first image enrolled, {summary.identified:.1%} of the other "
        f"images found the correct person, and {summary.misidentified:.1%} a wrong one.</strong> "
        f"With {summary.unrelated_pairs:,} unrelated pairs, this set cannot show a false match "
        f"rate under 1 in {summary.unrelated_pairs:,}.</p>"
    )


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], kind: str = "") -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return f'<table class="{kind}">{line("th", header)}{body}</table>' if rows else "<p>None.</p>"


def _grid(figures: Iterable[str]) -> str:
    return f'<div class="grid">{"".join(figures)}</div>'


def _figure(figure: Figure, description: str, caption: str) -> str:
    picture = f'<img alt="{description}" src="{data_url(figure, dpi=150)}">'
    return f"<figure>{picture}<figcaption>{html.escape(caption)}</figcaption></figure>"


def _curves(pairs: Pairs) -> Iterable[str]:
    """Each is a picture of its own, so that a narrow screen can stack them."""
    tradeoff, ranks = verification(pairs), Searches.of(pairs).ranks
    for title, draw in {
        "Misses against false matches": partial(_draw_tradeoff, tradeoff),
        "Where a person's own eye ranks": partial(_draw_ranks, ranks),
        "How scores are spread": partial(_draw_spread, tradeoff),
        "Whether scores mean what they say": partial(_draw_calibration, tradeoff),
    }.items():
        figure = Figure((4.6, 3.4), layout="constrained")
        caption = draw(axes := figure.subplots())
        axes.set_title(title)
        yield _figure(figure, title, caption)


def _draw_tradeoff(tradeoff: Tradeoff, axes: Axes) -> str:
    """Like the three below, it returns its caption."""
    rates = np.geomspace(1 / len(tradeoff.impostor), 0.999, 200)
    misses = [100 * (tradeoff.misses_at(rate) or 0) for rate in rates]
    top = max(1, 1.1 * max(misses))
    # With a margin, a curve that lies at zero is not hidden by the axis.
    axes.semilogx(rates, misses, linewidth=2.5)
    axes.set(xlabel="False match rate", ylabel="Mated pairs missed (%)", ylim=(-0.05 * top, top))
    if not any(misses):
        note = "No mated pair is missed at any\nrate that this set can measure"
        axes.text(0.5, 0.5, note, transform=axes.transAxes, ha="center", va="center")
    return "The detection error trade-off (DET). Lower is better."


def _draw_ranks(ranks: Floats, axes: Axes) -> str:
    found = [100 * np.mean(ranks <= rank) for rank in range(1, 21)]
    axes.plot(range(1, 21), found, ".-")
    axes.set(xlabel="Rank", ylabel="Found by this rank (%)", xticks=[1, 5, 10, 15, 20])
    axes.set_ylim(min(99, found[0] - 1), 100.2)
    return "The cumulative match characteristic (CMC). Higher is better."


def _draw_spread(tradeoff: Tradeoff, axes: Axes) -> str:
    bins = np.arange(-10, max(tradeoff.genuine[-1], tradeoff.impostor[-1]) + 11, 10).tolist()
    for label, values in (("unrelated", tradeoff.impostor), ("mated", tradeoff.genuine)):
        axes.stairs(*np.histogram(values, bins), label=label, fill=True, alpha=0.6)
    axes.set(xlabel="Score", ylabel="Pairs", yscale="log")
    axes.legend()
    return "The further apart the two are, the better. A pair with a rejected image is below zero."


def _draw_calibration(tradeoff: Tradeoff, axes: Axes) -> str:
    scores = np.linspace(0, min(100, tradeoff.impostor[-1]), 200)
    axes.semilogy(scores, tradeoff.false_accepts(scores), label="measured")
    axes.semilogy(scores, 10 ** (-scores / 10), "--", label="claimed by the score")
    axes.set(xlabel="Score", ylabel="False match rate")
    axes.legend()
    return "The measured line should lie on the claimed one, or below it."


def _worst_pairs(pairs: Pairs) -> Iterable[str]:
    """Each image is shown once, so that one bad picture does not fill the list."""
    mated = np.argwhere(pairs.mated & pairs.usable & pairs.usable[:, None])
    shown: set[int] = set()
    for pair in mated[np.argsort(pairs.scores[*mated.T])].tolist():
        if len(shown) == 2 * WORST_PAIRS:
            return
        if shown.isdisjoint(pair):
            shown.update(pair)
            figure = Figure((3.6, 1.8), layout="constrained")
            for axes, n in zip(figure.subplots(1, 2), pair, strict=True):
                if not isinstance(image := pairs.samples[n].image, Template):
                    pictures = read_pictures(image)
                    at = [*map(pairs.samples[n].name.endswith, suffixes(pictures))].index(True)
                    draw_segmentation(axes, analyse(pictures[at].pixels))
            names = " and ".join(pairs.samples[n].name for n in pair)
            yield _figure(
                figure, "Two eyes, segmented", f"Score {pairs.scores[*pair]:.0f}: {names}"
            )


def _write_scores(directory: Path, pairs: Pairs) -> None:
    with _create(directory / "images.csv") as file:
        rows = csv.writer(file)
        rows.writerow(("image", "path", "subject", "eye", "usable"))
        for n, sample in enumerate(pairs.samples):
            texts = map(_as_text, (sample.name, sample.subject, sample.eye))
            rows.writerow((n, *texts, int(pairs.usable[n])))
    with _create(directory / "scores.csv") as file:
        file.write("probe,enrolled,mated,score\r\n")
        for a, (mated, scores) in enumerate(zip(pairs.mated, pairs.scores, strict=True)):
            at = np.flatnonzero(mated | pairs.unrelated[a])
            columns = zip(at.tolist(), mated[at].tolist(), scores[at].tolist(), strict=True)
            file.writelines(f"{a},{b},{same:d},{score:.2f}\r\n" for b, same, score in columns)


def _as_text(cell: str | None) -> str | None:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{cell}" if cell and cell[0] in "=+-@\t\r" else cell
