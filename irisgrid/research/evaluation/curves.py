"""The plots of an evaluation. Each function draws one, and returns its caption."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from irisgrid.research.evaluation.pairs import UNUSABLE, Pairs
from irisgrid.research.evaluation.rates import Tradeoff
from workers.arrays import Floats


def new_figure() -> Figure:
    return Figure((4.6, 3.4), layout="constrained")


def draw_det(tradeoffs: Mapping[Any, Tradeoff], axes: Axes) -> str:
    """By their labels, or None for one without. Later curves can share the axes."""
    for label, tradeoff in tradeoffs.items():
        false_rates, misses = tradeoff.curve()
        # A logarithmic axis has no zero, so the curve starts at one false match.
        false_rates = false_rates.clip(1 / len(tradeoff.impostor))
        axes.semilogx(false_rates, 100 * misses, drawstyle="steps-post", linewidth=2.5, label=label)
    top = max(1, 1.1 * axes.dataLim.ymax)
    # With a margin, a curve that lies at zero is not hidden by the axis.
    axes.set(xlabel="False match rate", ylabel="Mated pairs missed (%)", ylim=(-0.05 * top, top))
    axes.set_title("Misses against false matches")
    if label:
        for text in axes.legend().get_texts():
            text.set_parse_math(False)
    elif not misses.any():
        note = "No mated pair is missed at any\nrate that this set can measure"
        axes.text(0.5, 0.5, note, transform=axes.transAxes, ha="center", va="center")
    return "The detection error trade-off (DET). Lower is better."


def draw_ranks(ranks: Floats, axes: Axes) -> str:
    found = [100 * np.mean(ranks <= rank) for rank in range(1, 21)]
    axes.plot(range(1, 21), found, ".-")
    axes.set(xlabel="Rank", ylabel="Found by this rank (%)", xticks=[1, 5, 10, 15, 20])
    axes.set_ylim(min(99, found[0] - 1), 100.2)
    axes.set_title("Where a person's own eye ranks")
    return "The cumulative match characteristic (CMC). Higher is better."


def draw_spread(pairs: Pairs, axes: Axes) -> str:
    unrelated, mated = pairs.scores[pairs.unrelated], pairs.scores[pairs.mated]
    if not pairs.oracle.calibrated:
        # Kurtosis has a long tail, which would leave all else in one bar.
        top = max(np.quantile(mated, 0.9), unrelated.max(), 1)
        bins, mated = np.linspace(UNUSABLE, top, 60), mated.clip(max=top)
    else:
        bins = np.arange(-10, max(mated.max(), unrelated.max()) + 11, 10)
    for label, values in (("unrelated", unrelated), ("mated", mated)):
        axes.stairs(*np.histogram(values, bins), label=label, fill=True, alpha=0.6)
    name = pairs.oracle.value_name.capitalize()
    axes.set(title="How scores are spread", xlabel=name, ylabel="Pairs", yscale="log")
    axes.legend()
    return "The further apart the two are, the better. A pair with a rejected image is below zero."


def draw_calibration(tradeoff: Tradeoff, axes: Axes) -> str:
    scores = np.linspace(0, min(100, tradeoff.impostor[-1]), 200)
    axes.semilogy(scores, tradeoff.false_accepts(scores), label="measured")
    axes.semilogy(scores, 10 ** (-scores / 10), "--", label="claimed by the score")
    axes.set(title="Whether scores mean what they say", xlabel="Score", ylabel="False match rate")
    axes.legend()
    return "The measured line should lie on the claimed one, or below it."
