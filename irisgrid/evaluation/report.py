"""The report of an evaluation: one self-contained page, and the scores as CSV."""

import csv
import html
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np
from matplotlib.figure import Figure

from cluster.private import private
from irisgrid.evaluation.pairs import Pairs
from irisgrid.evaluation.rates import Searches, verification
from irisgrid.evaluation.summary import Summary
from irisgrid.inputs.extraction import suffixes
from irisgrid.plots import data_url, draw_segmentation
from workers.extraction import analyse
from workers.reading.pictures import read_pictures
from workers.template import Template

WORST_PAIRS = 12
_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; max-width: 70em; margin: 2em auto; padding: 0 1em }
td { padding: .1em 1.5em .1em 0 } img { max-width: 100% }
figure { display: inline-block; width: 22em; margin: .4em; vertical-align: top }
figcaption { font-size: 13px; overflow-wrap: anywhere }
"""


def write_report(directory: Path, pairs: Pairs, summary: Summary) -> Path:
    suspects = [
        (suspect.kind.replace("_", " "), " and ".join(suspect.images), f"{suspect.score:.0f}")
        for suspect in summary.suspected_label_errors
    ]
    sections = {
        "Figures": _table(summary.rows()),
        "Curves": _picture(_curves(pairs), "DET and CMC curves, and score distributions"),
        "Worst mated pairs": "".join(_worst_pairs(pairs)),
        "Suspected label errors": _table(suspects),
        "Rejected images": _table(list(summary.rejected.items())),
    }
    with _create(directory / "index.html") as page:
        page.write('<!doctype html><html lang="en"><meta charset="utf-8">')
        page.write(f"<title>irisgrid evaluation</title><style>{_STYLE}</style>")
        page.write("<h1>irisgrid evaluation</h1>")
        page.writelines(f"<h2>{title}</h2>{body}" for title, body in sections.items())
    _write_scores(directory, pairs)
    return directory / "index.html"


def _create(path: Path) -> TextIO:
    return open(path, "w", encoding="utf-8", errors="replace", newline="", opener=private)


def _table(rows: Sequence[Sequence[str]]) -> str:
    cells = ("".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in rows)
    return f"<table><tr>{'</tr><tr>'.join(cells)}</tr></table>" if rows else "<p>None.</p>"


def _picture(figure: Figure, description: str) -> str:
    return f'<img alt="{description}" src="{data_url(figure)}">'


def _curves(pairs: Pairs) -> Figure:
    figure = Figure((11, 7), layout="constrained")
    (det, cmc), (spread, honesty) = figure.subplots(2, 2)
    tradeoff, ranks = verification(pairs), Searches.of(pairs).ranks
    scores = np.linspace(0, 100, 401)
    fmr = tradeoff.false_accepts(scores)
    seen = fmr > 0
    det.semilogx(fmr[seen], 100 * tradeoff.misses(scores[seen]))
    det.set(title="DET", xlabel="FMR", ylabel="FNMR (%)", ylim=(0, None))
    cmc.plot(range(1, 21), [100 * np.mean(ranks <= rank) for rank in range(1, 21)], ".-")
    cmc.set(title="CMC", xlabel="Rank", ylabel="Mates found (%)", xticks=[1, 5, 10, 15, 20])
    bins = np.arange(-10, max(tradeoff.genuine[-1], tradeoff.impostor[-1]) + 11, 10).tolist()
    for label, values in (("unrelated", tradeoff.impostor), ("mated", tradeoff.genuine)):
        spread.stairs(*np.histogram(values, bins), label=label, fill=True, alpha=0.6)
    spread.set(title="Scores", xlabel="Score", ylabel="Pairs", yscale="log")
    honesty.semilogy(scores[seen], fmr[seen], label="measured")
    honesty.semilogy(scores[seen], 10 ** (-scores[seen] / 10), "--", label="claimed by the score")
    honesty.set(title="Calibration", xlabel="Score", ylabel="FMR")
    for axes in (spread, honesty):
        axes.legend()
    return figure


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
            names = html.escape(" and ".join(pairs.samples[n].name for n in pair))
            caption = f"<figcaption>Score {pairs.scores[*pair]:.0f}: {names}</figcaption>"
            yield f"<figure>{_picture(figure, 'Two eyes, segmented')}{caption}</figure>"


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
