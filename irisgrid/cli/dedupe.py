"""The `dedupe` command."""

import math
from contextlib import nullcontext

import click

import irisgrid
from irisgrid.cli.common import output
from irisgrid.cli.common.options import example, gallery_argument, json_option
from scheduler.options import DEFAULT_FALSE_PAIRS
from workers.template.orientation import in_words


@click.command(
    epilog=example("dedupe gallery --false-pairs 0.001", "dedupe applicants --against registry")
)
@gallery_argument
@click.option(
    "--false-pairs",
    default=DEFAULT_FALSE_PAIRS,
    show_default=True,
    help="How many wrong pairs to expect over the whole run.",
)
@click.option("--against", metavar="OTHER", help="List who is also in this other gallery.")
@json_option
def dedupe(location: str, false_pairs: float, against: str | None, as_json: bool) -> None:
    """List the pairs of subjects who are one person.

    An interrupted run goes on where it stopped, and a later one compares only what is new.
    """
    with (
        irisgrid.open(location, math.inf) as gallery,
        irisgrid.open(against, math.inf) if against else nullcontext() as other,
    ):
        pairs = gallery.dedupe(false_pairs, output.progress, other)
        output.warn_of_strangers((other or gallery).status().strangers)
    if as_json:
        for pair in pairs:
            output.print_json(pair)
    elif pairs:
        rows = [(*pair.subjects, f"{pair.score:.1f}", in_words(pair.orientation)) for pair in pairs]
        output.print_table(("Subject", "Same person as", "Score", "Pictures"), rows)
    else:
        click.echo("No one is in both." if against else "No one is enrolled twice.")
