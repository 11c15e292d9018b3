"""The commands that keep running: `serve` and `node`."""

import sys
from contextlib import ExitStack
from typing import Any

import click

from cluster.defaults import DEFAULT_COST_LIMIT, DEFAULT_QUEUE_LIMIT
from irisgrid.cli.common.options import example, gallery_argument
from irisgrid.cli.common.service import exit_on_signals, log_as_json, log_option


@click.command(
    epilog=example("serve gallery --http 127.0.0.1:8080", "identify unix:///tmp/... unknown.png")
)
@gallery_argument
@click.option("--shards", type=int, help="How many shards [as before, or one a core, at least 2].")
@click.option("--copies", type=click.IntRange(1), help="Nodes that hold each [as before, or 1].")
@click.option("--ray", "ray_address", metavar="ADDRESS", help="Join this Ray cluster.")
@click.option("--node", "node_ip", metavar="IP", help="Through this node, if several run here.")
@click.option(
    "--redis", "redis_url", metavar="URL", envvar="IRISGRID_REDIS", help="Use this Redis."
)
@click.option(
    "--queue-limit",
    type=click.IntRange(1),
    default=DEFAULT_QUEUE_LIMIT,
    show_default=True,
    help="How many searches may wait, and how many writes. One caller may have half.",
)
@click.option(
    "--cost-limit",
    type=click.IntRange(1),
    default=DEFAULT_COST_LIMIT,
    show_default=True,
    help="Refuse a search whose long list of candidates needs more comparisons.",
)
@click.option("--http", metavar="HOST:PORT", help="Also serve HTTP and the console.")
@click.option("--tls-cert", type=click.Path(exists=True), help="HTTPS: the certificate chain.")
@click.option("--tls-key", type=click.Path(exists=True), help="HTTPS: its private key.")
@log_option
def serve(
    location: str,
    http: str | None,
    tls_cert: str | None,
    tls_key: str | None,
    log_level: str,
    **settings: Any,
) -> None:
    """Serve a gallery through a queue, until interrupted.

    GALLERY is a directory or a postgresql:// URL. It starts its own Ray and Redis unless given
    addresses, and prints `ready <queue URL>`. Other commands take that URL as their GALLERY.
    """
    from cluster.addresses import without_password
    from cluster.remote.server import serving

    # A search takes Python's lock dozens of times, and by default waits 5 ms for a busy thread.
    sys.setswitchinterval(0.0005)
    log_as_json(log_level)
    exit_on_signals()
    with ExitStack() as stack:
        if http:
            from irisgrid.http.listening import bind, listening

            socket = stack.enter_context(bind(http))
        server = stack.enter_context(serving(location, **settings))
        if http:
            stack.enter_context(listening(server, socket, tls_cert, tls_key))
        # Starting Ray has replaced the handlers.
        exit_on_signals()
        click.echo(f"ready {without_password(server.url)}")
        server.wait()


@click.command(
    epilog=example("node 10.0.0.1 --head 10.0.0.1:6380", "node 10.0.0.2 --head 10.0.0.1:6380")
)
@click.argument("ip")
@click.option("--head", metavar="IP:PORT", required=True, help="Where Ray's head is, or is to be.")
@click.option("--cores", type=click.IntRange(0), help="Cores to offer [all].")
@click.option("--oracle-only", is_flag=True, help="Hold no shards, so as to leave at any time.")
def node(ip: str, head: str, cores: int | None, oracle_only: bool) -> None:
    """Run the machine whose address is IP as a node of a Ray cluster, until interrupted.

    On SIGTERM, it hands its shards over to the other nodes before it stops.
    """
    from cluster.remote.compute.node import run_node

    exit_on_signals()
    raise click.exceptions.Exit(run_node(ip, head, cores, holds_shards=not oracle_only))
