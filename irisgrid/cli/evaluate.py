"""The `evaluate` command."""

from pathlib import Path
from typing import Any

import click

import irisgrid
from irisgrid.cli.common import output
from irisgrid.cli.common.options import example, json_option, oracle_options, pop_oracle
from irisgrid.research.evaluation.defaults import DEFAULT_GALLERY_SIZE
from scheduler.options import DEFAULT_FPIR


@click.command(
    epilog=example("evaluate people/ --report report/", "evaluate MMU2/ --gallery-size 50000000")
)
@click.argument("source")
@click.option(
    "--report",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write a page of plots, and the scores as CSV, to this directory.",
)
@click.option(
    "--gallery-size",
    default=DEFAULT_GALLERY_SIZE,
    show_default=True,
    help="Give the miss rate for a gallery of this many templates.",
)
@click.option(
    "--fpir",
    default=DEFAULT_FPIR,
    show_default=True,
    help="The share of strangers that that gallery may match.",
)
@click.option(
    "--other-scores",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Show another matcher beside ours: a CSV file of `probe`, `enrolled` and `score`.",
)
@oracle_options
@click.option("--threshold", type=float, help="A score or paper's value, for the real searches.")
@json_option
def evaluate(source: str, report: Path | None, as_json: bool, **options: Any) -> None:
    """Measure error rates on a folder or manifest of labelled images, and recommend a policy.

    Each subject's left and right eye are identities of their own, and a rejected image counts as
    an error. CASIA, IITD and MMU folders are read as they are published.
    """
    from irisgrid.research.evaluation.score_files import make_report_folder

    oracle, samples = pop_oracle(options), irisgrid.read_dataset(source)
    if report:
        # A folder that cannot be made should fail now, and not after every pair is compared.
        make_report_folder(report, options["other_scores"])
    summary = irisgrid.evaluate(samples, oracle=oracle, progress=output.progress, **options)
    if as_json:
        output.print_json(summary.figures())
    else:
        for image, reason in summary.rejected.items():
            output.warn(image, reason)
        output.print_table((), summary.rows())
        for suspect in summary.suspected_label_errors:
            line = f"{suspect.kind.replace('_', ' ')}: {' and '.join(suspect.images)}"
            click.echo(f"  {output.printable(line)} (score {suspect.score:.0f})")
    if report:
        click.echo(f"Wrote {summary.write_report(report)}", err=True)
    output.finish(failed=bool(summary.rejected))
