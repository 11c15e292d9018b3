"""Commands that need no gallery: `verify` and `inspect`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import irisgrid
from irisgrid.cli.common import output
from irisgrid.cli.common.options import (
    example,
    json_option,
    oracle_options,
    plot_option,
    pop_oracle,
    rotation_option,
)
from irisgrid.results import failure_of
from scheduler.options import DEFAULT_FMR, SearchOptions
from workers.errors import IrisgridError

if TYPE_CHECKING:
    from workers.extraction import Extraction


@click.command(epilog=example("verify first.png second.png --plot motion.png"))
@click.argument("images", metavar="IMAGE IMAGE", nargs=2)
@click.option(
    "--fmr", default=DEFAULT_FMR, show_default=True, help="The false match rate to allow."
)
@click.option("--threshold", type=float, help="A score or paper's value, in place of --fmr.")
@rotation_option
@oracle_options
@plot_option
@json_option
def verify(
    images: tuple[str, str], fmr: float, plot: Path | None, as_json: bool, **options: Any
) -> None:
    """Say whether two images show the same eye."""
    from irisgrid.inputs.extraction import extract_sample, usable
    from irisgrid.matching import compare_sets, verdict

    oracle = pop_oracle(options)
    rule = SearchOptions(fpir=fmr, oracle=oracle, **options)
    templates = []
    for image in images:
        with _reporting(image, as_json):
            templates.append(usable(extract_sample(irisgrid.Sample(image))))
    found, a, b = compare_sets(templates[0], templates[1], rule.any_rotation, oracle)
    result = verdict(found, rule)
    summary = (
        f"{result.status.replace('_', ' ')}: {oracle.classifier if oracle else 'score'} "
        f"{found.score:.1f} (threshold {result.threshold:g}), "
        f"rotation {found.rotation_deg:+.1f} degrees"
    )
    if plot:
        from irisgrid.plots import comparison_figure, save

        first, second = templates[0][a].strip, templates[1][b].strip
        save(comparison_figure(first, second, oracle, rule.any_rotation, summary), plot)
    if as_json:
        output.print_json({**asdict(result), "reason": None})
    else:
        click.echo(summary)


@click.command(epilog=example("inspect eye.png --plot stages.png"))
@click.argument("image")
@plot_option
@json_option
def inspect(image: str, plot: Path | None, as_json: bool) -> None:
    """Show where the iris is in an image, or in each of a record's, and how good it is."""
    from irisgrid.inputs.extraction import suffixes
    from workers.extraction import analyse
    from workers.reading.pictures import read_pictures

    with _reporting(image, as_json):
        pictures = read_pictures(image)
    shown = 0
    for picture, suffix in zip(pictures, suffixes(pictures), strict=True):
        with suppress(click.exceptions.Exit):
            with _reporting(image + suffix, as_json):
                eye = analyse(picture.pixels)
            drawing = plot and plot.with_stem(plot.stem + suffix.replace("#", "-"))
            _show(image + suffix, eye, drawing, as_json)
            shown += 1
    output.finish(failed=shown < len(pictures))


def _show(name: str, eye: "Extraction", plot: Path | None, as_json: bool) -> None:
    from irisgrid.inspection import inspect_eye

    facts = asdict(inspect_eye(eye))
    if plot:
        from irisgrid.plots import save, stages_figure

        save(stages_figure(eye), plot)
    if as_json:
        return output.print_json({"image": name, "status": "usable", "reason": None, **facts})
    circle = "centre ({x:.1f}, {y:.1f}), radius {radius:.1f}"
    rows = [
        ("image", "{}, {width}x{height}".format(name, **facts)),
        *((boundary, circle.format(**facts[boundary])) for boundary in ("pupil", "limbus")),
        *((what.replace("_", " "), f"{value:.1f}") for what, value in facts["quality"].items()),
    ]
    return output.print_table((), rows)


@contextmanager
def _reporting(image: str, as_json: bool) -> Iterator[None]:
    """Say why an image cannot be used, and exit."""
    try:
        yield
    except IrisgridError as error:
        if as_json:
            output.print_json({"image": image, "status": failure_of(error), "reason": str(error)})
        else:
            output.warn(image, f"{failure_of(error)}: {error}")
        raise click.exceptions.Exit(1) from None
