"""A registry's front desk: `register` and `authenticate`."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import click

import irisgrid
from cluster.defaults import DEFAULT_TIMEOUT
from irisgrid.cli.common import output
from irisgrid.cli.common.options import (
    allow_erased_option,
    example,
    gallery_argument,
    json_option,
    rotation_option,
)
from irisgrid.cli.enroll import measure_options, samples_to_enrol
from workers.template.problems import ADVICE


@click.command(
    epilog=example("register gallery left.png right.png --subject 007", "register gallery people/")
)
@gallery_argument
@click.argument("sources", metavar="SOURCE...", nargs=-1)
@click.option("--subject", help="Register all the images under this name.")
@click.option("--exception", metavar="REASON", help="Why --subject cannot give an iris, or both.")
@measure_options
@allow_erased_option
@click.option("--fpir", type=float, help="The share of newcomers who may get a false case [1e-4].")
@rotation_option
@click.option(
    "--timeout", default=DEFAULT_TIMEOUT, show_default=True, help="Seconds to wait for a cluster."
)
@json_option
def register(
    location: str,
    sources: tuple[str, ...],
    subject: str | None,
    measure: str | None,
    noise: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Enrol each person who is not there already, and open a case for each who seems to be.

    All of a subject's images are one registration. An interrupted run can be repeated.
    """
    from irisgrid.gallery.desk import by_person

    if options["exception"] is not None and not subject:
        raise click.UsageError("--exception is for one person, whom --subject names")
    if not sources and options["exception"] is None:
        raise click.UsageError("give a SOURCE, or --subject with an --exception")
    counts, camera = Counter[str](), Counter[str]()
    failed = False
    with irisgrid.open(location, options.pop("timeout")) as gallery:
        samples, measures = samples_to_enrol(gallery, sources, subject, measure, noise)
        results: Iterable[irisgrid.Registration] = (
            gallery.register_many(samples, **measures, **options)
            if sources
            else [gallery.register(subject or "", **measures, **options)]
        )
        for result in output.progress(results, len(by_person(samples)), "Registering"):
            counts[result.status] += 1
            camera.update(result.camera)
            failed |= result.status in ("rejected", "error")
            if as_json:
                output.print_json(result)
            elif remarks := _remarks(result):
                click.echo(output.printable(f"{result.subject or 'no subject'}: {remarks}"))
    if not as_json:
        output.print_counts(counts)
        output.print_camera(camera, counts.total())
    output.finish(failed)


def _remarks(result: "irisgrid.Registration") -> str:
    """Nothing, for someone who was enrolled without incident."""
    words = result.status.replace("_", " ")
    if result.candidates:
        found = (f"{match.subject} (score {match.score:.1f})" for match in result.candidates)
        words += f" of {' and '.join(found)}, {_case_and_reason(result)}"
    elif result.reason:
        words += f": {result.reason}"
    elif result.spare:
        words += f", from the best frames: {result.spare} others were passed over"
    else:
        return ""
    # Someone who is enrolled can be found again, so advice is only for an eye that was left out.
    is_done = result.status != "rejected" and not result.reason
    return " ".join([f"{words}.", *(ADVICE[name] for name in result.problems if not is_done)])


def _case_and_reason(result: "irisgrid.Registration") -> str:
    reason, place = result.reason or "", f"in case {result.case}"
    return reason if place in reason else "; ".join(filter(None, (place, reason)))


@click.command(epilog=example("authenticate gallery 007 left.png right.png"))
@gallery_argument
@click.argument("subject")
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@click.option("--fmr", type=float, help="The share of impostors who may be accepted [1e-6].")
@rotation_option
@json_option
def authenticate(
    location: str,
    subject: str,
    images: tuple[str, ...],
    fmr: float | None,
    any_rotation: bool,
    as_json: bool,
) -> None:
    """Say whether the images show the subject who is claimed."""
    from cluster.model.names import check_name
    from irisgrid.gallery import desk

    check_name(subject)
    with irisgrid.open(location) as gallery:
        samples = irisgrid.read_samples(*images, subject=subject)
        result = desk.authenticate(gallery.connection, samples, fmr, any_rotation)
    if as_json:
        output.print_json(result)
    else:
        rows = [("Subject", result.subject), ("Result", result.status.replace("_", " "))]
        if result.score is not None:
            rows.append(("Score", f"{result.score:.1f}, and a match needs {result.threshold:.1f}"))
        for eye in result.eyes:
            name = f"{eye.eye or ''} eye".strip().capitalize()
            rows.append((name, f"{eye.score:.1f}, against capture {eye.capture}"))
        output.print_table((), [*rows, *([("Reason", result.reason)] if result.reason else [])])
    output.finish(failed=result.status not in ("match", "no_match"))
