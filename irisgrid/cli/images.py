"""Commands that need no gallery: `verify` and `inspect`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import irisgrid
from irisgrid.cli import output
from irisgrid.cli.options import (
    example,
    json_option,
    oracle_options,
    plot_option,
    pop_oracle,
    rotation_option,
)
from irisgrid.results import failure_of
from scheduler.options import SearchOptions
from workers.errors import IrisgridError

if TYPE_CHECKING:
    from workers.extraction import Extraction


@click.command(epilog=example("verify first.png second.png --plot motion.png"))
@click.argument("images", metavar="IMAGE IMAGE", nargs=2)
@click.option("--fmr", default=1e-6, show_default=True, help="The false match rate to allow.")
@click.option("--threshold", type=float, help="A score or paper's value, in place of --fmr.")
@rotation_option
@oracle_options
@plot_option
@json_option
def verify(
    images: tuple[str, str], fmr: float, plot: Path | None, as_json: bool, **options: Any
) -> None:
    """Say whether two images show the same eye."""
    oracle = pop_oracle(options)
    rule = SearchOptions(fpir=fmr, oracle=oracle, **options)
    first, second = (_analyse(image, as_json).template for image in images)
    found = irisgrid.compare(first, second, any_rotation=rule.any_rotation, oracle=oracle)
    threshold = rule.threshold_for(1)
    status = "match" if rule.merit(found.score) >= rule.merit(threshold) else "no_match"
    summary = (
        f"{status.replace('_', ' ')}: {oracle.classifier if oracle else 'score'} "
        f"{found.score:.1f} (threshold {threshold:g}), rotation {found.rotation_deg:+.1f} degrees"
    )
    if plot:
        from irisgrid.plots import comparison_figure, save

        save(comparison_figure(first.strip, second.strip, oracle, rule.any_rotation, summary), plot)
    if as_json:
        output.print_json(
            {"status": status, "reason": None, **asdict(found), "threshold": threshold}
        )
    else:
        click.echo(summary)


@click.command(epilog=example("inspect eye.png --plot stages.png"))
@click.argument("image")
@plot_option
@json_option
def inspect(image: str, plot: Path | None, as_json: bool) -> None:
    """Show where the iris is in an image, and how good it is."""
    from workers.quality import measure_quality

    eye = _analyse(image, as_json)
    height, width = eye.image.shape
    geometry = {
        name: {"x": circle.x, "y": circle.y, "radius": circle.radius}
        for name, circle in (("pupil", eye.pupil), ("limbus", eye.limbus))
    }
    quality = asdict(measure_quality(eye))
    if plot:
        from irisgrid.plots import save, stages_figure

        save(stages_figure(eye), plot)
    if as_json:
        facts = {"width": width, "height": height, **geometry, "quality": quality}
        return output.print_json({"image": image, "status": "usable", "reason": None, **facts})
    circle = "centre ({x:.1f}, {y:.1f}), radius {radius:.1f}"
    rows = [
        ("image", f"{width}x{height}"),
        *((name, circle.format(**values)) for name, values in geometry.items()),
        *((name.replace("_", " "), f"{value:.1f}") for name, value in quality.items()),
    ]
    return output.print_table((), rows)


def _analyse(image: str, as_json: bool) -> "Extraction":
    """Extract, or report why not and exit."""
    from workers.extraction import analyse
    from workers.reading import read_image

    try:
        return analyse(read_image(image))
    except IrisgridError as error:
        if as_json:
            output.print_json({"image": image, "status": failure_of(error), "reason": str(error)})
        else:
            output.warn(image, f"{failure_of(error)}: {error}")
        raise click.exceptions.Exit(1) from None
