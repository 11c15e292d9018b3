"""A reviewer's commands: `cases`, `resolve` and `reopen`."""

from collections.abc import Sequence
from typing import Any

import click

import irisgrid
from irisgrid.cli.common import output
from irisgrid.cli.common.options import example, gallery_argument, json_option, limit_option


@click.command(epilog=example("cases gallery", "cases gallery --settled --json"))
@gallery_argument
@click.option("--settled", is_flag=True, help="List the settled cases, with their decisions.")
@click.option("--after", type=click.IntRange(0), default=0, help="Begin after this case.")
@limit_option
@json_option
def cases(location: str, settled: bool, after: int, limit: int | None, as_json: bool) -> None:
    """List the open cases of suspected duplicates, oldest first."""
    with irisgrid.open(location) as gallery:
        page, more = output.page(lambda most: gallery.cases(after, most, settled), limit, as_json)
    if page:
        print_cases(page)
    elif not as_json:
        click.echo(f"There are no {'settled' if settled else 'open'} cases.")
    if more:
        click.echo(f"There are more: go on with --after {more.case - 1}", err=True)


def print_cases(listed: Sequence["irisgrid.Case"]) -> None:
    header = ["Case", "Subject", "May be", "Score", "Opened"]
    rows: list[list[object]] = []
    for case in listed:
        first, *others = case.subjects
        first += " (applicant)" if case.applicant else ""
        rows.append([case.case, first, ", ".join(others), f"{case.score:.1f}", case.opened])
    if any(case.outcome for case in listed):
        header += ["Outcome", "By", "Settled", "Note"]
        for row, case in zip(rows, listed, strict=True):
            row += [_outcome(case), case.settled_by, case.settled, case.note]
    if any(case.reopened_because for case in listed):
        header.append("Reopened because")
        for row, case in zip(rows, listed, strict=True):
            row.append(case.reopened_because)
    output.print_table(header, rows)


def _outcome(case: "irisgrid.Case") -> str:
    words = f"merged into {case.merged_into}" if case.merged_into else case.outcome or "open"
    if case.reopened_as:
        return f"{words}, and reopened as case {case.reopened_as}"
    return f"{words}: see case {case.next_case}" if case.next_case else words


@click.command(
    epilog=example('resolve gallery 12 --merge-into 007 --note "Same passport"'),
)
@gallery_argument
@click.argument("case", type=int)
@click.option("--merge-into", metavar="SUBJECT", help="They are one person, under this name.")
@click.option("--distinct", is_flag=True, help="They are different people. It enrols an applicant.")
@click.option("--refuse", is_flag=True, help="Turn the applicant down, and erase their captures.")
@click.option("--note", default="", metavar="TEXT", help="Why, for the record.")
@click.option(
    "--leave-out",
    type=int,
    multiple=True,
    metavar="N",
    help="Erase this capture, and do not take it over; repeatable.",
)
@click.option(
    "--force", is_flag=True, help="Take over captures that do not match the subject's eyes."
)
@json_option
def resolve(location: str, case: int, as_json: bool, **decision: Any) -> None:
    """Settle a case. `reopen` undoes a merge, or a decision of distinct."""
    with irisgrid.open(location) as gallery:
        settled = gallery.resolve(case, **decision)
    if as_json:
        return output.print_json(settled)
    print_cases([settled])
    if settled.next_case:
        click.echo(
            f"The applicant also matches someone new, and waits in case {settled.next_case}."
        )
    return None


@click.command(epilog=example('reopen gallery 12 --note "They are twins"'))
@gallery_argument
@click.argument("case", type=int)
@click.option("--note", default="", metavar="TEXT", help="Why, for the record.")
@json_option
def reopen(location: str, case: int, note: str, as_json: bool) -> None:
    """Undo a merge, or a decision of distinct, and open a new case that asks again."""
    with irisgrid.open(location) as gallery:
        following = gallery.reopen(case, note)
    return output.print_json(following) if as_json else print_cases([following])
