"""The `evaluate` command."""

from pathlib import Path

import click

import irisgrid
from irisgrid.cli.common import output
from irisgrid.cli.common.options import example, json_option


@click.command(epilog=example("evaluate people/ --report report/"))
@click.argument("source")
@click.option(
    "--report",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write a page of plots, and the scores as CSV, to this directory.",
)
@json_option
def evaluate(source: str, report: Path | None, as_json: bool) -> None:
    """Measure error rates on a folder or manifest of labelled images.

    Each subject's left and right eye are identities of their own, and a rejected image counts as
    an error.
    """
    from irisgrid.evaluation.pairs import score_pairs
    from irisgrid.evaluation.summary import summarize

    samples = irisgrid.read_samples(source)
    if report:
        report.mkdir(mode=0o700, parents=True, exist_ok=True)
    pairs = score_pairs(samples, output.progress)
    summary = summarize(pairs, output.progress)
    if as_json:
        output.print_json(summary)
    else:
        for image, reason in summary.rejected.items():
            output.warn(image, reason)
        output.print_table((), summary.rows())
        for suspect in summary.suspected_label_errors:
            line = f"{suspect.kind.replace('_', ' ')}: {' and '.join(suspect.images)}"
            click.echo(f"  {output.printable(line)} (score {suspect.score:.0f})")
    if report:
        from irisgrid.evaluation.report import write_report

        click.echo(f"Wrote {write_report(report, pairs, summary)}", err=True)
    output.finish(failed=bool(summary.rejected))
