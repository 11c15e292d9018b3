"""Commands that need no gallery: `verify` and `inspect`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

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
    sources_argument,
)
from irisgrid.gallery.results import failure_of
from scheduler.options import DEFAULT_FMR, SearchOptions
from workers.errors import IrisgridError, UnreadableInput
from workers.template.problems import ADVICE

if TYPE_CHECKING:
    from irisgrid.research.inspection import Inspection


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
    from irisgrid.inputs.extractor import extract_sample, usable
    from irisgrid.research.matching import compare_sets, verdict

    oracle = pop_oracle(options)
    rule = SearchOptions(fpir=fmr, oracle=oracle, **options)
    templates = []
    for image in images:
        with _reporting(image, as_json):
            templates.append(usable(extract_sample(irisgrid.Sample(image))))
    found, best, _ = compare_sets(templates[0], templates[1], rule.any_rotation, oracle)
    result = verdict(found, rule)
    summary = (
        f"{result.status.replace('_', ' ')}: {oracle.value_name} "
        f"{found.score:.1f} (threshold {result.threshold:g}), "
        f"rotation {found.rotation_deg:+.1f} degrees"
    )
    if plot:
        from irisgrid.drawing.plots import comparison_figure, save

        save(comparison_figure(best.first, best.second, oracle, best.any_rotation, summary), plot)
    if as_json:
        output.print_json({**asdict(result), "reason": None})
    else:
        click.echo(summary)


@click.command(
    epilog=example("inspect eye.png --plot stages.png", "inspect captures/ people.csv --json")
)
@sources_argument
@plot_option
@json_option
def inspect(sources: tuple[str, ...], plot: Path | None, as_json: bool) -> None:
    """Show where the iris is in each image, how good it is, and what to put right.

    With several images, --plot numbers its files in their order.
    """
    from irisgrid.inputs.captures import read_captures
    from irisgrid.research.inspection import Inspection

    samples = [sample for probe in irisgrid.read_probes(*sources) for sample in probe.samples]
    failed = False
    for number, sample in enumerate(samples, 1):
        try:
            with _reporting(sample.name, as_json, problems=[]):
                if sample.problem:
                    raise UnreadableInput(sample.problem)
                captures = read_captures(cast(Path, sample.image))
        except click.exceptions.Exit:
            failed = True
            continue
        for capture in captures:
            inspected, suffix = Inspection.of(capture), capture.suffix
            failed |= inspected.reason is not None
            if plot:
                from irisgrid.drawing.plots import save
                from irisgrid.research.inspection import inspection_figure

                ending = (f"-{number}" if len(samples) > 1 else "") + suffix.replace("#", "-")
                save(inspection_figure(inspected), plot.with_stem(plot.stem + ending))
            _show(sample.name + suffix, inspected, as_json)
    output.finish(failed)


def _show(name: str, inspected: "Inspection", as_json: bool) -> None:
    from irisgrid.research.inspection import facts_of

    eye, reason, problems = inspected.stages, inspected.reason, inspected.problems
    facts = asdict(facts_of(eye)) if eye else {}
    if as_json:
        verdict = {"status": "rejected" if reason else "usable", "reason": reason}
        named = {"problems": problems, "camera": inspected.camera}
        return output.print_json({"image": name, **verdict, **named, **facts})
    rows = [("image", "{}, {}x{}".format(name, *inspected.image.shape[::-1]))]
    if eye:
        rows += [("pupil", str(eye.pupil)), ("limbus", str(eye.limbus))]
        notes = {one.figure: f"  out of range: the limit is {one.limit:g}" for one in eye.findings}
        for figure, value in facts["quality"].items():
            rows.append((figure.replace("_", " "), f"{value:.1f}{notes.get(figure, '')}"))
    rows += [(problem.replace("_", " "), ADVICE[problem]) for problem in problems]
    rows += [(f"camera: {name.replace('_', ' ')}", ADVICE[name]) for name in inspected.camera]
    output.print_table((), rows)
    if reason:
        output.warn(name, f"rejected: {reason}")
    return click.echo()


@contextmanager
def _reporting(image: str, as_json: bool, **fields: object) -> Iterator[None]:
    """Say why an image cannot be used, and exit."""
    try:
        yield
    except IrisgridError as error:
        if as_json:
            verdict = {"status": failure_of(error), "reason": str(error)}
            output.print_json({"image": image, **verdict, **fields})
        else:
            output.warn(image, f"{failure_of(error)}: {error}")
        raise click.exceptions.Exit(1) from None
