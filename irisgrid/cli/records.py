"""Commands on subjects' records: `list`, `show`, `correct` and `delete`."""

import shlex
from collections.abc import Sequence

import click

import irisgrid
from irisgrid.cli.cases import print_cases
from irisgrid.cli.common import output
from irisgrid.cli.common.options import (
    allow_erased_option,
    assignments,
    example,
    gallery_argument,
    json_option,
    limit_option,
)
from workers.label import EYES, Eye


@click.command("list", epilog=example("list gallery", "list gallery --start m --limit 20"))
@gallery_argument
@click.option("--start", default="", metavar="NAME", help="Begin at this name, or the next.")
@click.option("--recapture", is_flag=True, help="Only those who should be captured again, and why.")
@limit_option
@json_option
def list_subjects(
    location: str, start: str, recapture: bool, limit: int | None, as_json: bool
) -> None:
    """List the subjects in the order of their names."""
    with irisgrid.open(location) as gallery:
        listed = gallery.to_recapture if recapture else gallery.list
        page, more = output.page(lambda most: listed(start, most), limit, as_json)
    if not as_json:
        header = ("Subject", "Templates", "Why")[: 3 if recapture else 2]
        output.print_table(header, [list(vars(one).values()) for one in page])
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
    facts = [("Other names", ", ".join(record.other_names)), ("Exception", record.exception)]
    output.print_table((), [("Subject", record.subject), *(f for f in facts if f[1]), *measured])
    click.echo()
    rows = [
        (
            c.capture,
            c.eye,
            c.standing,
            c.quality,
            c.time,
            c.source,
            ", ".join(c.problems).replace("_", " "),
        )
        for c in record.captures
    ]
    if rows:
        output.print_table(
            ("Capture", "Eye", "Standing", "Quality", "Enrolled", "Source", "Problems"), rows
        )
    if record.cases:
        click.echo()
        print_cases(record.cases)
    return None


@click.command(
    epilog=example(
        "correct gallery 007 --replace 2 right.png",
        "correct gallery 007 --label 1=right --label 2=left",
        "correct gallery 007 --move 3 008",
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
@click.option("--rename", metavar="NAME", help="Give the subject another name.")
@click.option("--move", type=(int, str), metavar="N OTHER", help="Give capture N to its owner.")
@click.option("--force", is_flag=True, help="Even if the eyes do not bear it out.")
@allow_erased_option
@json_option
def correct(
    location: str,
    subject: str,
    replace: tuple[int, str] | None,
    eye: Eye | None,
    label: tuple[str, ...],
    values: tuple[str, ...],
    rename: str | None,
    move: tuple[int, str] | None,
    force: bool,
    allow_erased: bool,
    as_json: bool,
) -> None:
    """Correct a subject's captures, measurements or name. `show` gives the captures' numbers."""
    if eye and not replace:
        raise click.UsageError("--eye goes with --replace; --label N=EYE relabels a capture")
    if sum(map(bool, (replace, label, values, rename is not None, move))) != 1:
        raise click.UsageError("give one of --replace, --label, --set, --rename and --move")
    with irisgrid.open(location) as gallery:
        if replace:
            record = gallery.replace_capture(subject, *replace, eye=eye, force=force)
        elif rename is not None:
            record = gallery.rename(subject, rename, allow_erased)
        elif move:
            record = gallery.move_capture(subject, *move, force)
        elif label:
            kinds = click.Choice([*EYES, "none"], case_sensitive=False)
            labels = {click.INT(n): EYES.get(kinds(text)) for n, text in assignments(label)}
            record = gallery.relabel(subject, labels, force)
        else:
            numbers = {
                name: click.FLOAT(text) if text else None for name, text in assignments(values)
            }
            record = gallery.remeasure(subject, numbers)
    _print_record(record, as_json)


@click.command(epilog=example("delete gallery 007 008", "delete gallery 007 --capture 2"))
@gallery_argument
@click.argument("subjects", metavar="SUBJECT...", nargs=-1, required=True)
@click.option("--capture", type=int, metavar="N", help="Only this capture of one subject.")
@click.option(
    "--forget", is_flag=True, help="Take all their names out of the events and cases too."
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
            erasures: Sequence[irisgrid.Erasure] = [irisgrid.Erasure(subjects[0], 1, found=True)]
        else:
            erasures = gallery.forget(*subjects) if forget else gallery.delete(*subjects).erasures
    if as_json:
        for erasure in erasures:
            output.print_json(erasure)
    else:
        header = ("Subject", "Templates deleted", *["Events changed"] * forget)
        rows = [
            (e.subject, e.deleted, getattr(e, "audit_entries", 0))[: len(header)] for e in erasures
        ]
        output.print_table(header, rows)
        for erasure in erasures:
            _print_consequences(erasure)
    for reason in (unknown := [erasure.reason for erasure in erasures if not erasure.found]):
        output.warn("error", reason)
    output.finish(failed=bool(unknown))


def _print_consequences(erasure: "irisgrid.Erasure") -> None:
    for names, what in (
        (erasure.other_names, "the same person's other names are erased too"),
        (erasure.applicants, "the captures that waited under these names are erased too"),
        (erasure.may_remain, "these subjects stay, and may be the same person"),
    ):
        if names:
            click.echo(output.printable(f"{erasure.subject}: {what}: {', '.join(names)}"))
