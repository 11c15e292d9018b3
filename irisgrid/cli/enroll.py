"""Commands that keep a gallery: `enroll` and `measure`."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

import irisgrid
from irisgrid.cli.common import output
from irisgrid.cli.common.options import (
    Command,
    allow_erased_option,
    comma_separated,
    example,
    gallery_argument,
    json_option,
    sources_argument,
)
from workers.template.problems import ADVICE

_noise_option = click.option(
    "--noise", metavar="NUMBERS", help="How far two records of a person differ in each."
)


def measure_options(command: Command) -> Command:
    """`--measure` and `--noise`, which `samples_to_enrol` reads."""
    names = click.option(
        "--measure", metavar="NAMES", help="Manifest columns to keep, the best first."
    )
    return names(_noise_option(command))


@click.command(
    epilog=example(
        "enroll gallery people/", "enroll gallery census.csv --measure birth_year --noise 1"
    )
)
@gallery_argument
@sources_argument
@click.option("--subject", help="Enrol every image under this name.")
@measure_options
@click.option("--force", is_flag=True, help="Add images that do not match the subject's eyes.")
@allow_erased_option
@json_option
def enroll(
    location: str,
    sources: tuple[str, ...],
    subject: str | None,
    measure: str | None,
    noise: str | None,
    as_json: bool,
    **terms: bool,
) -> None:
    """Add images to a gallery, creating it if need be.

    A picture that its subject already has is passed over, so an interrupted run can be repeated.
    """
    counts, camera = Counter[str](), Counter[str]()
    with irisgrid.open(location) as gallery:
        samples, measures = samples_to_enrol(gallery, sources, subject, measure, noise)
        results = gallery.enroll_many(samples, **{**measures, **terms})
        for result in output.progress(results, len(samples), "Enrolling"):
            counts[result.status] += 1
            camera.update(result.camera)
            if as_json:
                output.print_json(result)
            elif result.reason:
                output.warn(result.source, f"{result.status}: {result.reason}")
            elif result.problems:
                output.warn(result.source, " ".join(ADVICE[name] for name in result.problems))
    if not as_json:
        output.print_counts(counts)
        output.print_camera(camera, counts.total())
    output.finish(failed=counts["rejected"] + counts["error"] > 0)


def samples_to_enrol(
    gallery: "irisgrid.Gallery",
    sources: Sequence[str],
    subject: str | None,
    measure: str | None,
    noise: str | None,
) -> "tuple[list[irisgrid.Sample], dict[str, Any]]":
    """The samples with their measurements, and the arguments `measures` and `noise`."""
    names = comma_separated(measure)
    deviations = [click.FLOAT(text) for text in comma_separated(noise)]
    kept = gallery.status().measures if gallery.exists() else ()
    samples = irisgrid.read_samples(
        *sources, measures=(*kept, *names), required=names, subject=subject
    )
    _require_numbers(samples, [name for name in names if name not in kept])
    return samples, {"measures": names, "noise": deviations}


def _require_numbers(samples: "Sequence[irisgrid.Sample]", new_measures: Sequence[str]) -> None:
    """A column of text with the odd number in it must not become one that the gallery keeps."""
    problems = [sample.problem for sample in samples if sample.problem]
    for name in new_measures:
        wrong = [problem for problem in problems if f": {name} is " in problem]
        if len(wrong) > sum(name in sample.measurements for sample in samples):
            raise click.UsageError(
                output.printable(f"{name} is not a column of numbers: {wrong[0]}")
            )


@click.command(epilog=example("measure gallery height --noise 2", "measure gallery height --drop"))
@gallery_argument
@click.argument("names", nargs=-1, required=True)
@_noise_option
@click.option("--drop", is_flag=True, help="Stop keeping them, and erase their values.")
def measure(location: str, names: tuple[str, ...], noise: str | None, drop: bool) -> None:
    """Add measurements to those that a gallery keeps, or drop them."""
    with irisgrid.open(location, timeout=math.inf) as gallery:
        # Only an enrolment creates a gallery, and this raises if there is none.
        gallery.status()
        if not drop:
            gallery.measure(names, [click.FLOAT(text) for text in comma_separated(noise)])
        for name in names if drop else ():
            gallery.drop_measure(name)
        kept = ", ".join(gallery.status().measures) or "no measurements"
    click.echo(output.printable(f"The gallery keeps {kept}."))
