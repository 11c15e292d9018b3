"""The `serve` command."""

import signal
from pathlib import Path
from typing import NoReturn

import click

from irisgrid.cli.options import example, gallery_argument

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@click.command(epilog=example("serve gallery --shards 4", "identify unix:///tmp/... unknown.png"))
@gallery_argument
@click.option("--shards", type=int, help="How many shards [one a core, and at least 2].")
@click.option("--ray", "ray_address", metavar="ADDRESS", help="Join this Ray cluster.")
@click.option(
    "--redis", "redis_url", metavar="URL", envvar="IRISGRID_REDIS", help="Use this Redis."
)
def serve(
    location: str, shards: int | None, ray_address: str | None, redis_url: str | None
) -> None:
    """Serve a gallery directory through a queue, until interrupted.

    It starts its own Ray and Redis unless given addresses, and prints `ready <queue URL>`. Other
    commands take that URL as their GALLERY.
    """
    from cluster.remote.connection import without_password
    from cluster.remote.server import serving

    if "://" in location:
        raise click.UsageError("`serve` takes the gallery's directory")
    exit_on_signals()
    with serving(Path(location), shards, ray_address, redis_url) as server:
        # Starting Ray has replaced the handlers.
        exit_on_signals()
        click.echo(f"ready {without_password(server.url)}")
        server.consuming.result()


def exit_on_signals() -> None:
    """Unwind at the first signal to stop, and let no second one cut the clean-up short."""

    def stop(*_: object) -> NoReturn:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise SystemExit(0)

    for number in STOP_SIGNALS:
        signal.signal(number, stop)
