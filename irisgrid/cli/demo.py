"""The `demo` command: the whole system at work on synthetic eyes."""

import tempfile
from pathlib import Path

import click

import irisgrid
from irisgrid.cli.common import output
from irisgrid.cli.common.options import example, json_option
from irisgrid.cli.identify import show

RETURNING, STRANGERS = 8, 4


@click.command(epilog=example("demo --people 500"))
@click.option("--people", type=click.IntRange(RETURNING), default=200, help="How many to enrol.")
@json_option
def demo(people: int, as_json: bool) -> None:
    """Enrol and identify synthetic eyes on a temporary cluster."""
    from cluster.remote.server import serving

    enrolled = [(f"person-{n:03}", n) for n in range(people)]
    visitors = enrolled[:: people // RETURNING][:RETURNING]
    visitors += [(f"stranger-{n + 1}", people + n) for n in range(STRANGERS)]
    click.echo("Starting Ray and Redis. The first run also compiles the kernels.", err=True)
    with (
        tempfile.TemporaryDirectory(prefix="irisgrid-demo-") as folder,
        serving(Path(folder)) as server,
        irisgrid.open(server.url) as gallery,
    ):
        samples = (_photograph(name, identity, visit=0) for name, identity in enrolled)
        for _ in output.progress(gallery.enroll_many(samples), people, "Enrolling"):
            pass
        status = gallery.status()
        click.echo(
            f"Enrolled {status.templates} synthetic eyes on {status.shards} shards. "
            "Searching for fresh captures, and for strangers:\n",
            err=as_json,
        )
        probes = [irisgrid.Probe(name, (_photograph(name, n, visit=1),)) for name, n in visitors]
        results = show(gallery.identify_many(probes), as_json)
    expected = [[name] if identity < people else [] for name, identity in visitors]
    right = sum(
        result.reason is None and [match.subject for match in result.candidates] == names
        for result, names in zip(results, expected, strict=True)
    )
    calls, exhaustive = sum(r.oracle_calls for r in results), len(results) * status.templates
    click.echo(
        f"\n{right} of {len(results)} answers are right. They took {calls} oracle calls in place "
        f"of {exhaustive}: {1 - calls / exhaustive:.0%} saved.\n"
        "The eyes are synthetic, so this shows the machinery and not the accuracy.",
        err=as_json,
    )
    output.finish(failed=right < len(results))


def _photograph(name: str, identity: int, visit: int) -> "irisgrid.Sample":
    from workers.synthetic import Capture, render_eye

    return irisgrid.Sample(render_eye(identity, Capture.random(2 * identity + visit)), name)
