"""The `identify` command."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import click

import irisgrid
from cluster.defaults import DEFAULT_TIMEOUT
from irisgrid.cli.common import output
from irisgrid.cli.common.options import (
    comma_separated,
    example,
    gallery_argument,
    json_option,
    oracle_options,
    pop_oracle,
    rotation_option,
    sources_argument,
)
from irisgrid.gallery.results import Identification
from scheduler.found import Match
from scheduler.options import COVARIANCES
from workers.template.orientation import in_words
from workers.template.problems import ADVICE


@click.command(
    epilog=example("identify gallery unknown.png", "identify gallery applicants.csv --all --json")
)
@gallery_argument
@sources_argument
@click.option("--all", is_flag=True, help="List every matching subject, not only the first.")
@click.option(
    "--fpir",
    type=float,
    help="The share of strangers that may be matched to someone [1e-4; 1e-6 with --among].",
)
@click.option(
    "--shortlist",
    metavar="N|all",
    type=lambda text: text if text == "all" else int(text),
    help="Candidates to try before answering 'no match' [1 in 100,000, and at least 10].",
)
@click.option("--exclude", metavar="SUBJECT", multiple=True, help="Ignore a subject; repeatable.")
@click.option("--among", metavar="SUBJECT", multiple=True, help="Search only these; repeatable.")
@rotation_option
@click.option("--upright", is_flag=True, help="Do not try it mirrored, or at other turns.")
@click.option("--measure", metavar="NAMES", help="Use only these of the gallery's measurements.")
@click.option(
    "--covariance",
    type=click.Choice(COVARIANCES),
    default="auto",
    help="Rank by equation 1, equation 2 or the within-person covariance [within, if known].",
)
@click.option("--threshold", type=float, help="A score or paper's value, in place of --fpir.")
@click.option(
    "--timeout", default=DEFAULT_TIMEOUT, show_default=True, help="Seconds to wait for a cluster."
)
@oracle_options
@json_option
def identify(
    location: str, sources: tuple[str, ...], measure: str | None, as_json: bool, **options: Any
) -> None:
    """Search a gallery for each image, or each `probe` of a manifest."""
    oracle = pop_oracle(options)
    options["among"] = options["among"] or None
    with irisgrid.open(location, options.pop("timeout")) as gallery:
        kept = gallery.status().measures
        names = kept if measure is None else comma_separated(measure)
        if unknown := set(names) - set(kept):
            raise click.UsageError(f"the gallery keeps {list(kept)}, and not {sorted(unknown)}")
        probes = irisgrid.read_probes(*sources, measures=names)
        searches = gallery.identify_many(probes, oracle=oracle, **options)
        results = show(output.progress(searches, len(probes), "Searching"), as_json)
    output.finish(failed=any(result.reason for result in results))


def show(searches: Iterable[Identification], as_json: bool) -> list[Identification]:
    """Print JSON as each result comes, or a table at the end."""
    results = []
    for result in searches:
        results.append(result)
        if as_json:
            output.print_json(result)
    if not as_json:
        header = ("Probe", "Result", "Subject", "Eye", "Score", "Rotation", "Oracle calls", "")
        output.print_table(header, (row for result in results for row in _rows(result)))
        unfound = [result for result in results if not result.candidates]
        output.print_camera(Counter(name for one in unfound for name in one.camera), len(unfound))
    return results


def _rows(result: Identification) -> Iterator[tuple[object, ...]]:
    matches = [
        (match.subject, match.eye, f"{match.score:.1f}", _rotation(match))
        for match in result.candidates
    ]
    for match in matches or [("", None, "", "")]:
        status = result.status.replace("_", " ")
        yield result.probe, status, *match, result.oracle_calls, _remarks(result)


def _rotation(match: Match) -> str:
    way_round = "" if match.orientation == "upright" else f" ({in_words(match.orientation)})"
    return f"{match.rotation_deg:+.1f}{way_round}"


def _remarks(result: Identification) -> str:
    """Advice is given where another capture might change the answer."""
    advice = () if result.candidates else (ADVICE[problem] for problem in result.problems)
    return " ".join([f"{result.reason}." if result.reason else "", *advice]).strip()
