"""Pictures of each stage of extraction, and of a comparison."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cluster.private import private
from workers.arrays import Array, Bytes, GrayImage
from workers.errors import InvalidRequest
from workers.oracles import paper
from workers.oracles.alignment import Alignment, align
from workers.oracles.block_matching import BlockMatcher
from workers.oracles.features import FEATURE_ROWS, features
from workers.oracles.protocol import Oracle
from workers.oracles.settings import PaperSettings
from workers.segmentation.contour import Crop
from workers.strip import COLUMNS, FINE_ROWS, visible_samples
from workers.template.extraction import Extraction
from workers.template.rubber_sheet import sampling_grid


def save(figure: Figure, path: Path) -> None:
    kind = path.suffix[1:].lower() or "png"
    if kind not in ("png", "svg", "pdf", "jpg", "jpeg"):
        raise InvalidRequest(f"cannot draw {path}: name a .png, .svg, .pdf or .jpg file")
    with open(path, "wb", opener=private) as file:
        figure.savefig(file, format=kind, dpi=110)


def png(figure: Figure, dpi: int = 90) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=dpi)
    return file.getvalue()


def data_url(figure: Figure, dpi: int = 90) -> str:
    return f"data:image/png;base64,{base64.b64encode(png(figure, dpi)).decode()}"


def segmentation_figure(eye: Extraction) -> Figure:
    figure = Figure((3.4, 3.4), layout="constrained")
    draw_segmentation(figure.subplots(), eye)
    return figure


def draw_segmentation(axes: Axes, eye: Extraction) -> None:
    """The iris and its surroundings, with both boundaries, and the masked part in red."""
    _show(axes, eye.image, "")
    x, y = sampling_grid(eye.pupil, eye.limbus)
    masked = ~visible_samples(eye.strip)
    axes.plot(x[masked], y[masked], ",", color="red", alpha=0.5, rasterized=True)
    for contour in (eye.pupil, eye.limbus):
        axes.fill(*contour.outline().T, fill=False, color="lime", linewidth=1)
    limbus, reach = eye.limbus, 1.3 * eye.limbus.radius
    axes.set(xlim=(limbus.x - reach, limbus.x + reach), ylim=(limbus.y + reach, limbus.y - reach))


def extraction_figure(image: GrayImage, stages: Extraction | None, reason: str | None) -> Figure:
    """Each stage that the image got through, under the reason if it is rejected."""
    if stages:
        figure = stages_figure(stages)
    else:
        figure = Figure((6, 5), layout="constrained")
        _show(figure.subplots(), image, "")
    if reason:
        figure.suptitle(f"Rejected: {reason}", color="red", wrap=True)
    return figure


def stages_figure(eye: Extraction) -> Figure:
    layout = [["image", "found"], ["unwrapped"] * 2, ["strip"] * 2, ["features"] * 2]
    figure, axes = _mosaic(layout, (9, 9), [3.5, 1, 1, 1])
    _show(axes["image"], eye.image, "Image")
    draw_segmentation(axes["found"], eye)
    axes["found"].set_title("Pupil, limbus and mask")
    unwrapped = Crop(eye.image, 0, 0, 1).sample(*sampling_grid(eye.pupil, eye.limbus))
    _show(axes["unwrapped"], unwrapped, "Unwrapped clockwise from twelve o'clock, pupil at the top")
    _show(axes["strip"], eye.strip, "Strip: evenly lit, and black where masked")
    mask, signs = features([eye.strip])[0, :2, None] >> np.arange(FEATURE_ROWS)[:, None] & 1
    _show(axes["features"], np.where(mask, signs, 0.5), "Signs of the oracle's first filter")
    return figure


def comparison_figure(
    first: Bytes, second: Bytes, oracle: Oracle, any_rotation: bool, title: str
) -> Figure:
    layout = [["first"] * 2, ["second"] * 2, ["blocks"] * 2, ["x", "y"]]
    figure, axes = _mosaic(layout, (10, 7.5), [1, 1, 1, 2])
    figure.suptitle(title)
    _show(axes["first"], first, "First strip")
    _show(axes["second"], second, "Second strip")
    if not oracle.settings:
        second = _draw_field(axes["first"], align(first, second, any_rotation))
        _show(axes["second"], second, "Second strip, turned back by the mean rotation")
    setting = oracle.settings or PaperSettings()
    dx, dy = BlockMatcher(second, setting.block, setting.search).vectors(first)
    rows, columns = (np.indices(dx.shape) + 1) * (setting.block // 2)
    _show(axes["blocks"], np.full((FINE_ROWS, COLUMNS), np.nan), "Block motion vectors")
    axes["blocks"].quiver(columns, rows, dx, dy, angles="xy", scale_units="xy", scale=2, width=1e-3)
    for name, shares in zip("xy", paper.histograms(second, [first], setting)[0], strict=True):
        axes[name].bar(np.arange(-setting.search, setting.search + 1), shares)
        axes[name].set(xlabel=f"{name} displacement (pixels)", ylabel="share of blocks")
    return figure


def _draw_field(axes: Axes, field: Alignment) -> Bytes:
    scaled: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 0.33, "width": 3e-3}
    axes.quiver(
        field.x, np.full(len(field.x), FINE_ROWS / 2), field.dx, field.dy, color="red", **scaled
    )
    axes.set_title("First strip, with the smooth field about the mean rotation (arrows x3)")
    return field.second


def _mosaic(
    layout: Any, size: tuple[float, float], heights: list[float]
) -> tuple[Figure, dict[str, Axes]]:
    figure = Figure(size, layout="constrained")
    return figure, figure.subplot_mosaic(layout, height_ratios=heights)


def _show(axes: Axes, pixels: Array, title: str) -> None:
    axes.imshow(pixels, cmap="gray")
    axes.set(title=title, xticks=[], yticks=[])
