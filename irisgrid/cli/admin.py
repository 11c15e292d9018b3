"""An operator's commands: `status`, `reshard`, `copy`, `restore`, `rekey` and `check`."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

import irisgrid
from irisgrid.cli.common import output
from irisgrid.cli.common.options import (
    allow_erased_option,
    example,
    gallery_argument,
    json_option,
)

if TYPE_CHECKING:
    from cluster.model.status import Damage

_DOUBTS = {
    "stray": "it is a third eye, or has the wrong label: move, relabel or delete it",
    "unconfirmed": "it matches neither eye, but is too poor to tell whose it is",
}


@click.command(epilog=example("status gallery --json"))
@gallery_argument
@json_option
def status(location: str, as_json: bool) -> None:
    """Count a gallery's subjects and templates, and show a cluster's health."""
    with irisgrid.open(location) as gallery:
        facts = asdict(found := gallery.status())
    output.warn_of_strangers(found.strangers)
    if as_json:
        return output.print_json(facts)
    cluster = facts.pop("cluster") or {}
    shards = cluster.pop("shards", ())
    facts["strangers"] = "; ".join(map(str, found.strangers.tallies)) or "none scored this week"
    rows = [
        (name.replace("_", " "), ", ".join(map(str, v)) or "none" if isinstance(v, tuple) else v)
        for name, v in {**facts, **cluster}.items()
    ]
    output.print_table((), rows)
    if shards:
        click.echo()
        lines = [
            (
                "{}-{}".format(*s["buckets"]),
                s["node"] or "silent",
                s["state"],
                s["templates"],
                s["lag"],
            )
            for s in shards
        ]
        output.print_table(("Buckets", "Node", "State", "Templates", "Lag"), lines)
    return None


@click.command(epilog=example("reshard redis://queue.example:6379 16"))
@click.argument("url")
@click.argument("count", type=int)
def reshard(url: str, count: int) -> None:
    """Change the number of shards of the cluster at URL, while it serves."""
    with irisgrid.open(url) as gallery:
        gallery.reshard(count)
    click.echo(f"Serving from {count} shards.")


@click.command(
    epilog=example(
        "copy gallery backup",
        "copy backup postgresql://db.example/iris",
        "copy region national --subjects moved.txt --append",
    )
)
@click.argument("source")
@click.argument("target")
@click.option("--skip-damaged", is_flag=True, help="Leave out what is damaged, and list it.")
@click.option(
    "--subjects",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Only those in this file: a name a line, or a table with the column `subject`.",
)
@click.option("--append", is_flag=True, help="Add subjects to a gallery that may exist already.")
@allow_erased_option
@click.option("--decrypt", is_flag=True, help="Let the copy be plain, though a key is set.")
def copy(
    source: str,
    target: str,
    skip_damaged: bool,
    subjects: Path | None,
    append: bool,
    allow_erased: bool,
    decrypt: bool,
) -> None:
    """Copy a gallery to a new directory or PostgreSQL database: to move it or back it up.

    With --subjects or --append, it copies only subjects, with their captures and measurements.
    While IRISGRID_GALLERY_KEY_FILE is set, a new gallery is encrypted.
    """
    from irisgrid.gallery.transfers import copy_gallery

    if subjects or append:
        if skip_damaged:
            raise click.UsageError("--skip-damaged is for the whole gallery")
        return _copy_subjects(source, target, subjects, append, allow_erased, decrypt)
    with output.progress_bar("Copying") as advance:
        copied = copy_gallery(source, target, advance, skip_damaged, decrypt)
    _show_damage(copied.damage)
    left_out = ", and left out what is listed" if copied.damage else ""
    return click.echo(f"Copied {copied.intact} templates{left_out}.")


def _copy_subjects(
    source: str, target: str, subjects: Path | None, append: bool, allow_erased: bool, decrypt: bool
) -> None:
    from irisgrid.inputs.subject_lists import read_subjects

    names, counts = read_subjects(subjects) if subjects else None, Counter[str]()
    with irisgrid.open(source) as gallery, irisgrid.open(target) as other:
        total = gallery.status().subjects
        if other.exists() and not append:
            raise click.ClickException("the target is a gallery already: --append adds to it")
        if decrypt and not other.exists():
            raise click.UsageError(
                "with --subjects or --append, --decrypt is for a plain gallery that exists"
            )
        results = gallery.copy_to(other, names, allow_erased, decrypt)
        for result in output.progress(results, len(names) if names else total, "Copying"):
            counts[result.status] += 1
            if result.reason:
                output.warn(result.subject, result.reason)
    output.print_counts(counts)
    output.finish(failed=counts["error"] > 0)


@click.command(epilog=example("restore backup gallery"))
@click.argument("backup")
@gallery_argument
@click.option(
    "--erasures",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False),
    help="The record of erasures from where the gallery was before; repeatable.",
)
@json_option
def restore(backup: str, location: str, erasures: tuple[str, ...], as_json: bool) -> None:
    """Put a backup in a gallery's place. Those erased since stay erased, and tokens revoked."""
    with irisgrid.open(location) as gallery, output.progress_bar("Restoring") as advance:
        restored = gallery.restore(backup, erasures, advance)
    if as_json:
        return output.print_json(restored)
    return output.print_table((), [(k.replace("_", " "), v) for k, v in asdict(restored).items()])


@click.command(epilog=example("rekey gallery"))
@gallery_argument
def rekey(location: str) -> None:
    """Change an encrypted gallery's key, without rewriting its records.

    The file that IRISGRID_GALLERY_KEY_FILE names must hold the new key, and then the old.
    """
    from cluster.local import open_local
    from cluster.registry.administering import Rekey

    with closing(open_local(location)) as engine:
        engine.run(Rekey())
    click.echo("The gallery now opens with the file's first key alone.")


@click.command(epilog=example("check gallery", "check gallery --repair"))
@gallery_argument
@click.option("--repair", is_flag=True, help="Remove what is damaged, so that the rest can serve.")
@json_option
def check(location: str, repair: bool, as_json: bool) -> None:
    """Verify every record, and name the damaged ones."""
    with irisgrid.open(location, math.inf) as gallery, output.progress_bar("Checking") as advance:
        checkup = gallery.check(repair, advance)
    if as_json:
        output.print_json(checkup)
    else:
        _show_damage(checkup.damage)
        if checkup.to_review:
            rows = [(one.subject, one.capture, _DOUBTS[one.standing]) for one in checkup.to_review]
            output.print_table(("Subject", "Capture", "For a reviewer"), rows)
        click.echo(f"{checkup.intact} templates are intact.")
        if checkup.repaired:
            click.echo("What was damaged has been removed. Enrol those subjects again.")
        elif checkup.damage:
            click.echo("Restore a backup, or remove what is damaged with `check --repair`.")
    output.finish(failed=bool(checkup.damage) and not checkup.repaired)


def _show_damage(damage: "Sequence[Damage]") -> None:
    if damage:
        rows = [(one.subject, one.capture, one.record, one.problem) for one in damage]
        output.print_table(("Subject", "Capture", "Record", "Damage"), rows)
