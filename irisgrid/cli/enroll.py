"""Commands that keep a gallery: `enroll` and `delete`."""

from collections import Counter

import click

import irisgrid
from irisgrid.cli.common import output
from irisgrid.cli.common.options import (
    comma_separated,
    example,
    gallery_argument,
    json_option,
    sources_argument,
)


@click.command(
    epilog=example(
        "enroll gallery people/", "enroll gallery census.csv --measure birth_year --noise 1"
    )
)
@gallery_argument
@sources_argument
@click.option("--subject", help="Enrol every image under this name.")
@click.option("--measure", metavar="NAMES", help="Manifest columns to keep, the best first.")
@click.option("--noise", metavar="NUMBERS", help="How far two records of a person differ in each.")
@json_option
def enroll(
    location: str,
    sources: tuple[str, ...],
    subject: str | None,
    measure: str | None,
    noise: str | None,
    as_json: bool,
) -> None:
    """Add images to a gallery, creating it if need be.

    A picture that its subject already has is passed over, so an interrupted run can be repeated.
    """
    names = comma_separated(measure)
    deviations = [click.FLOAT(text) for text in comma_separated(noise)]
    counts: Counter[str] = Counter()
    with irisgrid.open(location) as gallery:
        kept = gallery.status().measures if gallery.exists() else ()
        samples = irisgrid.read_samples(
            *sources, measures=(*kept, *names), required=names, subject=subject
        )
        gallery.measure(names, deviations)
        for result in gallery.enroll_many(output.progress(samples, len(samples), "Enrolling")):
            counts[result.status] += 1
            if as_json:
                output.print_json(result)
            elif result.reason:
                output.warn(result.source, f"{result.status}: {result.reason}")
    if not as_json:
        click.echo(", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.items()))
    output.finish(failed=counts["rejected"] + counts["error"] > 0)


@click.command(epilog=example("delete gallery 007 008"))
@gallery_argument
@click.argument("subjects", metavar="SUBJECT...", nargs=-1, required=True)
@json_option
def delete(location: str, subjects: tuple[str, ...], as_json: bool) -> None:
    """Remove subjects and all their templates."""
    with irisgrid.open(location) as gallery:
        deleted = gallery.delete(*subjects)
    if as_json:
        for subject, count in deleted.items():
            output.print_json({"subject": subject, "deleted": count})
    else:
        rows = [(subject, count or "none: not enrolled") for subject, count in deleted.items()]
        output.print_table(("Subject", "Templates deleted"), rows)
