"""Commands for those who answer for a registry: `events`, `audit`, `policy` and `token`."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime

import click

import irisgrid
from irisgrid.cli.common import output
from irisgrid.cli.common.options import (
    assignments,
    comma_separated,
    example,
    gallery_argument,
    json_option,
)


@click.command(epilog=example("events gallery --after 1200", "events gallery --follow --json"))
@gallery_argument
@click.option("--after", type=click.IntRange(0), default=0, help="Begin after this event.")
@click.option("--follow", is_flag=True, help="Go on waiting for more, until interrupted.")
@json_option
def events(location: str, after: int, follow: bool, as_json: bool) -> None:
    """Show what has happened, in order."""
    from cluster.registry.auditing import MAX_WAIT

    with irisgrid.open(location) as gallery:
        after = _print_events(gallery.events(after), as_json) or after
        while follow:
            after = _print_events(gallery.events(after, wait=MAX_WAIT), as_json) or after


@click.command(epilog=example("audit gallery --since 2027-01-01 --json"))
@gallery_argument
@click.option("--since", type=click.DateTime(), help="Begin at this time, in UTC.")
@click.option("--subject", help="Only this person's events, under any of their names.")
@json_option
def audit(location: str, since: datetime | None, subject: str | None, as_json: bool) -> None:
    """Show who asked what, and what came of it."""
    with irisgrid.open(location) as gallery:
        _print_events(gallery.audit(since, subject), as_json)


def _print_events(found: "Iterable[irisgrid.Event]", as_json: bool) -> int | None:
    """Return the last one's number."""
    number = None
    for event in found:
        number = event.number
        if as_json:
            output.print_json(event)
        else:
            others = [name for name in event.subjects if name not in event.text]
            cells = (event.number, event.time, event.caller, event.text, ", ".join(others))
            click.echo("  ".join(map(output.printable, cells)).rstrip())
    return number


@click.command(epilog=example("policy gallery", "policy gallery --set both_eyes=true"))
@gallery_argument
@click.option("--set", "changes", multiple=True, metavar="KEY=VALUE", help="Repeatable.")
@json_option
def policy(location: str, changes: tuple[str, ...], as_json: bool) -> None:
    """Show the limits that a registry sets, or change them."""
    words = {"on": True, "yes": True, "off": False, "no": False, "none": None, "": None}
    values = {key: words.get(text.lower(), text) for key, text in assignments(changes)}
    with irisgrid.open(location) as gallery:
        found = gallery.policy(**values)
    if as_json:
        return output.print_json(found)
    return output.print_table(
        (), [(key, str(value).lower()) for key, value in asdict(found).items()]
    )


@click.command(epilog=example("token gallery kiosk-7 --rights search", "token gallery"))
@gallery_argument
@click.argument("name", required=False)
@click.option("--rights", default="", help="With commas, such as register,authenticate.")
@click.option("--revoke", is_flag=True, help="Withdraw the token.")
def token(location: str, name: str | None, rights: str, revoke: bool) -> None:
    """Print a new HTTP token for NAME, in place of any it had, or list those issued."""
    from cluster.registry.administering import ListTokens, RevokeToken
    from irisgrid.gallery.tokens import issue_token

    if name is None and (rights or revoke):
        raise click.UsageError("--rights and --revoke need the token's NAME")
    with irisgrid.open(location) as gallery:
        run = gallery.connection.run
        if name is None:
            rows = [(holder.name, ",".join(holder.rights)) for holder in run(ListTokens())]
            output.print_table(("Name", "Rights"), rows)
        elif revoke:
            run(RevokeToken(name))
        else:
            click.echo(issue_token(run, name, comma_separated(rights)))
