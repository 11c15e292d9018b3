"""Commands on subjects' records: `list`, `show`, `correct` and `delete`."""

import shlex
from collections.abc import Sequence

import click

import irisgrid
from irisgrid.cli.cases import print_cases
from irisgrid.cli.common import output
from irisgrid.cli.common.options import example, gallery_argument, json_option, limit_option
from workers.errors import UnknownSubject
from workers.eyes import EYES, Eye


@click.command("list", epilog=example("list gallery", "list gallery --start m --limit 20"))
@gallery_argument
@click.option("--start", default="", metavar="NAME", help="Begin at this name, or the next.")
@limit_option
@json_option
def list_subjects(location: str, start: str, limit: int | None, as_json: bool) -> None:
    """List the subjects in the order of their names."""
    with irisgrid.open(location) as gallery:
        page, more = output.page(lambda most: gallery.list(start, most), limit, as_json)
    if not as_json:
        output.print_table(("Subject", "Templates"), [(one.subject, one.templates) for one in page])
    if more:
        hint = f"There are more: go on with --start={shlex.quote(more.subject)}"
        click.echo(output.printable(hint), err=True)


@click.command(epilog=example("show gallery 007"))
@gallery_argument
@click.argument("subject")
@json_option
def show(location: str, subject: str, as_json: bool) -> None:
    """Show a subject's captures, measurements and cases."""
    with irisgrid.open(location) as gallery:
        _print_record(gallery.show(subject), as_json)


def _print_record(record: "irisgrid.SubjectRecord", as_json: bool) -> None:
    if as_json:
        return output.print_json(record)
    measured = ((name, f"{value:.15g}") for name, value in record.measurements.items())
    output.print_table((), [("Subject", record.subject), *measured])
    click.echo()
    rows = [
        (c.capture, c.eye, c.quality, c.time, c.source, ", ".join(c.problems).replace("_", " "))
        for c in record.captures
    ]
    output.print_table(("Capture", "Eye", "Quality", "Enrolled", "Source", "Problems"), rows)
    if record.cases:
        click.echo()
        print_cases(record.cases)
    return None


@click.command(
    epilog=example(
        "correct gallery 007 --replace 2 right.png",
        "correct gallery 007 --label 1=right --label 2=left",
        "correct gallery 007 --set birth_year=1970",
    )
)
@gallery_argument
@click.argument("subject")
@click.option("--replace", type=(int, str), metavar="N IMAGE", help="Put an image in N's place.")
@click.option("--eye", type=click.Choice(["left", "right"]), help="Which eye that image shows.")
@click.option("--label", multiple=True, metavar="N=EYE", help="Left, right or none; repeatable.")
@click.option(
    "--set", "values", multiple=True, metavar="NAME=VALUE", help="Blank erases it; repeatable."
)
@click.option("--force", is_flag=True, help="Even if the eyes plainly contradict it.")
@json_option
def correct(
    location: str,
    subject: str,
    replace: tuple[int, str] | None,
    eye: Eye | None,
    label: tuple[str, ...],
    values: tuple[str, ...],
    force: bool,
    as_json: bool,
) -> None:
    """Replace a capture, relabel captures, or correct measurements. `show` gives the numbers."""
    if sum(map(bool, (replace, label, values))) != 1 or (eye and not replace):
        raise click.UsageError("give one of --replace, --label and --set")
    with irisgrid.open(location) as gallery:
        if replace:
            record = gallery.replace_capture(subject, *replace, eye=eye, force=force)
        elif label:
            kinds = click.Choice([*EYES, "none"], case_sensitive=False)
            labels = {click.INT(n): EYES.get(kinds(text)) for n, text in _pairs(label)}
            record = gallery.relabel(subject, labels, force)
        else:
            numbers = {name: click.FLOAT(text) if text else None for name, text in _pairs(values)}
            record = gallery.remeasure(subject, numbers)
    _print_record(record, as_json)


def _pairs(assignments: Sequence[str]) -> list[tuple[str, str]]:
    if wrong := [text for text in assignments if "=" not in text]:
        raise click.UsageError(f"{wrong[0]!r} needs an equals sign")
    split = (text.rpartition("=") for text in assignments)
    return [(name.strip(), value.strip()) for name, _, value in split]


@click.command(epilog=example("delete gallery 007 008", "delete gallery 007 --capture 2"))
@gallery_argument
@click.argument("subjects", metavar="SUBJECT...", nargs=-1, required=True)
@click.option("--capture", type=int, metavar="N", help="Only this capture of one subject.")
@click.option(
    "--forget", is_flag=True, help="Take the names out of the audit record and cases too."
)
@json_option
def delete(
    location: str, subjects: tuple[str, ...], capture: int | None, forget: bool, as_json: bool
) -> None:
    """Remove subjects and all their templates, or one capture."""
    if capture is not None and (forget or len(subjects) > 1):
        raise click.UsageError("--capture goes with one subject, and without --forget")
    with irisgrid.open(location) as gallery:
        if capture is not None:
            gallery.delete_capture(subjects[0], capture)
            rows: list[tuple[str, *tuple[int, ...]]] = [(subjects[0], 1)]
        elif forget:
            rows = [(f.subject, f.deleted, f.audit_entries) for f in gallery.forget(*subjects)]
        else:
            rows = [*gallery.delete(*subjects).items()]
    if as_json:
        for row in rows:
            output.print_json(dict(zip(("subject", "deleted", "audit_entries"), row, strict=False)))
    else:
        header = ("Subject", "Templates deleted", "Audit entries changed")
        output.print_table(header[: len(rows[0])], rows)
    for subject in (unknown := [subject for subject, *counts in rows if not any(counts)]):
        output.warn("error", UnknownSubject.named(subject))
    output.finish(failed=bool(unknown))
