"""An operator's commands: `status`, `reshard`, `copy`, `check`, `audit` and `token`."""

import math
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

import irisgrid
from irisgrid.cli.common import output
from irisgrid.cli.common.options import (
    allow_erased_option,
    comma_separated,
    example,
    gallery_argument,
    json_option,
)

if TYPE_CHECKING:
    from cluster.model.records import Damage


@click.command(epilog=example("status gallery --json"))
@gallery_argument
@json_option
def status(location: str, as_json: bool) -> None:
    """Count a gallery's subjects and templates, and show a cluster's health."""
    with irisgrid.open(location) as gallery:
        facts = asdict(gallery.status())
    if as_json:
        return output.print_json(facts)
    cluster = facts.pop("cluster") or {}
    shards = cluster.pop("shards", ())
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
@click.option("--decrypt", is_flag=True, help="Make a plain copy, though a key is set.")
def copy(
    source: str,
    target: str,
    skip_damaged: bool,
    subjects: Path | None,
    append: bool,
    allow_erased: bool,
    decrypt: bool,
) -> None:
    """Copy a gallery to a new directory or PostgreSQL database: to move, back up or restore it.

    With --subjects or --append, it copies only subjects, with their captures and measurements.
    While IRISGRID_GALLERY_KEY_FILE is set, a new gallery is encrypted.
    """
    from cluster.store import Store

    if subjects or append:
        if skip_damaged or decrypt:
            raise click.UsageError("--skip-damaged and --decrypt are for the whole gallery")
        return _copy_subjects(source, target, subjects, append, allow_erased)
    with output.progress_bar("Copying") as advance:
        copied, damage = Store.copy(source, target, advance, skip_damaged, decrypt)
    _show_damage(damage)
    click.echo(f"Copied {copied} templates{', and left out what is listed' if damage else ''}.")
    return None


def _copy_subjects(
    source: str, target: str, subjects: Path | None, append: bool, allow_erased: bool
) -> None:
    from irisgrid.inputs.subject_lists import read_subjects

    names, counts = read_subjects(subjects) if subjects else None, Counter[str]()
    with irisgrid.open(source) as gallery, irisgrid.open(target) as other:
        total = gallery.status().subjects
        if other.exists() and not append:
            raise click.ClickException("the target is a gallery already: --append adds to it")
        results = gallery.copy_to(other, names, allow_erased)
        for result in output.progress(results, len(names) if names else total, "Copying"):
            counts[result.status] += 1
            if result.reason:
                output.warn(result.subject, result.reason)
    output.print_counts(counts)
    output.finish(failed=counts["error"] > 0)


@click.command(epilog=example("rekey gallery"))
@gallery_argument
def rekey(location: str) -> None:
    """Change an encrypted gallery's key, without rewriting its records.

    The file that IRISGRID_GALLERY_KEY_FILE names must hold the new key, and then the old.
    """
    from cluster.model.records import Receipt
    from cluster.requests import this_user
    from cluster.store import Store

    with closing(Store(location)) as store:
        store.rekey(Receipt(uuid.uuid4().hex, this_user(), "rekey"))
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


@click.command(epilog=example("audit gallery --since 2027-01-01 --json"))
@gallery_argument
@click.option("--since", type=click.DateTime(), help="Begin at this time, in UTC.")
@click.option("--subject", help="Only the entries that name this subject.")
@json_option
def audit(location: str, since: datetime | None, subject: str | None, as_json: bool) -> None:
    """Show who enrolled, searched for or deleted whom, and when."""
    with irisgrid.open(location) as gallery:
        for entry in gallery.audit(since, subject):
            if as_json:
                output.print_json(entry)
            else:
                cells = (entry.time, entry.caller, entry.action, ", ".join(entry.subjects))
                click.echo("  ".join(map(output.printable, cells)))


@click.command(epilog=example("token gallery kiosk-7 --rights search", "token gallery"))
@gallery_argument
@click.argument("name", required=False)
@click.option("--rights", default="", help="With commas, such as register,authenticate.")
@click.option("--revoke", is_flag=True, help="Withdraw the token.")
def token(location: str, name: str | None, rights: str, revoke: bool) -> None:
    """Print a new HTTP token for NAME, in place of any it had, or list those issued."""
    from cluster.store import Store

    with closing(Store(location)) as store:
        if name is None:
            rows = [(holder.name, ",".join(holder.rights)) for holder in store.tokens.holders()]
            output.print_table(("Name", "Rights"), rows)
        elif revoke:
            store.tokens.revoke(name)
        else:
            click.echo(store.tokens.issue(name, comma_separated(rights)))
