"""The `dedupe` command."""

import click

import irisgrid
from irisgrid.cli.common import output
from irisgrid.cli.common.options import example, gallery_argument, json_option
from scheduler.options import DEFAULT_FALSE_PAIRS


@click.command(epilog=example("dedupe gallery --false-pairs 0.001"))
@gallery_argument
@click.option(
    "--false-pairs",
    default=DEFAULT_FALSE_PAIRS,
    show_default=True,
    help="How many wrong pairs to expect over the whole run.",
)
@json_option
def dedupe(location: str, false_pairs: float, as_json: bool) -> None:
    """List the pairs of subjects who are one person.

    An interrupted run goes on where it stopped, and a later one compares only what is new.
    """
    with irisgrid.open(location, timeout=float("inf")) as gallery:
        pairs = gallery.dedupe(false_pairs, output.progress)
    if as_json:
        for pair in pairs:
            output.print_json(pair)
    elif pairs:
        rows = [(*pair.subjects, f"{pair.score:.1f}") for pair in pairs]
        output.print_table(("Subject", "Same person as", "Score"), rows)
    else:
        click.echo("No one is enrolled twice.")
