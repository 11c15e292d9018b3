"""An operator's commands: `status`, `reshard`, `copy`, `check`, `audit` and `token`."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

import irisgrid
from irisgrid.cli.common import output
from irisgrid.cli.common.options import comma_separated, example, gallery_argument, json_option

if TYPE_CHECKING:
    from cluster.records import Damage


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


@click.command(epilog=example("copy gallery backup", "copy backup postgresql://db.example/iris"))
@click.argument("source")
@click.argument("target")
@click.option("--skip-damaged", is_flag=True, help="Leave out what is damaged, and list it.")
def copy(source: str, target: str, skip_damaged: bool) -> None:
    """Copy a gallery to a new directory or PostgreSQL database: to move, back up or restore it."""
    from cluster.store import Store

    with output.progress_bar("Copying") as advance:
        copied, damage = Store.copy(source, target, advance, skip_damaged)
    _show_damage(damage)
    click.echo(f"Copied {copied} templates{', and left out what is listed' if damage else ''}.")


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
@json_option
def audit(location: str, since: datetime | None, as_json: bool) -> None:
    """Show who enrolled, searched for or deleted whom, and when."""
    from cluster.store import Store

    with closing(Store(location)) as store:
        for entry in store.audit(since and since.replace(tzinfo=UTC)):
            if as_json:
                output.print_json(entry)
            else:
                cells = (entry.time, entry.caller, entry.action, ", ".join(entry.subjects))
                click.echo("  ".join(map(output.printable, cells)))


@click.command(epilog=example("token gallery kiosk-7 --rights search", "token gallery"))
@gallery_argument
@click.argument("name", required=False)
@click.option("--rights", default="", help="Any of search, enroll, review and admin, with commas.")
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
