"""Starting or joining Ray so that it stays on this machine unless given an address.

By default Ray asks cloud metadata addresses about the machine, finds its own address by way of a
public one, and listens on every interface. Two of the settings that prevent this work by side
effect, so Ray's version is bounded, and a test traces every bind and connect.
"""

import contextlib
import logging
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil

from cluster.addresses import is_loopback
from cluster.private import private
from workers.cores import core_count
from workers.errors import ClusterError, InvalidRequest

SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Otherwise, under `uv run`, Ray uploads the working directory.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # Ray counts shards among a node's workers, and would end the oracle's after a second's pause.
    "RAY_idle_worker_killing_time_threshold_ms": "3600000",
    # Ray's head would keep a history of tasks, which grows by hundreds of megabytes.
    "RAY_task_events_report_interval_ms": "0",
    # A head that starts again is a new cluster, so there is no use in waiting long for the old.
    "RAY_gcs_rpc_server_reconnect_timeout_s": "15",
    # A head from `ray start` reports even that statistics are off. Nothing listens on this port.
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
}
#: Ray's messages are small, and shards keep their sketches outside its object store.
OBJECT_STORE_BYTES = 256 * 2**20


def check_address(address: str | None) -> None:
    if address and not is_loopback(address.rpartition(":")[0]):
        require_token()


def require_token() -> None:
    """Whoever reaches an open Ray can run code on it."""
    if not (os.environ.get("RAY_AUTH_TOKEN") or os.environ.get("RAY_AUTH_TOKEN_PATH")):
        raise InvalidRequest("Ray beyond loopback needs a token: set RAY_AUTH_TOKEN[_PATH]")
    os.environ["RAY_AUTH_MODE"] = "token"


def keep_from_cloud(home: Path) -> None:
    """With a bootstrap file in its home, Ray does not ask which cloud it is on."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    # Ray's workers get that home too, and must still find PostgreSQL's password and certificates.
    for name in (".pgpass", ".pg_service.conf", ".postgresql"):
        (home / name).symlink_to(Path.home() / name)


def rays_folder(private_folder: Path) -> Path:
    """Ray opens its temporary directory to all users, so that lies inside a closed one."""
    return private_folder / "ray"


@contextlib.contextmanager
def running_ray(address: str | None, node_ip: str | None = None) -> Iterator[None]:
    """Call this before anything imports Ray, which reads its settings then."""
    # Under /tmp, since the paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(prefix="irisgrid-", dir="/tmp") as folder:
        home = Path(folder)
        os.environ.update(SETTINGS)
        if not address:
            _confine(home)
        import ray

        before = set(psutil.Process().children(recursive=True))
        try:
            # Workers on every node import from the driver's directory, even after it has gone.
            # So that must be one which exists everywhere, and which users cannot write to.
            with contextlib.chdir("/"), _as_failure_to_start(address):
                _initialize(address, node_ip, home)
            yield
        finally:
            started = set(psutil.Process().children(recursive=True)) - before
            ray.shutdown()
            for survivor in psutil.wait_procs(started, timeout=0.5)[1]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    survivor.kill()
            psutil.wait_procs(started, timeout=3)


def _confine(home: Path) -> None:
    # The setting for systems without multi-node support binds everything to loopback.
    loopback = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
    if "ray" in sys.modules and os.environ.get(loopback) != "0":
        raise ClusterError("Ray is already imported, so it cannot be kept to this machine")
    keep_from_cloud(home)
    token = home / "token"
    with open(token, "w", opener=private) as file:
        file.write(secrets.token_hex(32))
    os.environ.pop("RAY_AUTH_TOKEN", None)
    os.environ.update({loopback: "0", "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(token)})


@contextlib.contextmanager
def _as_failure_to_start(address: str | None) -> Iterator[None]:
    """Ray raises errors of many kinds, and a bare `Exception` when its start times out."""
    try:
        yield
    except Exception as error:
        # Some go on to quote Ray's logs.
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        if address:
            raise ClusterError(f"cannot join Ray at {address}: {cause}") from None
        raise ClusterError(
            f"cannot start Ray: {cause}\n"
            "Check that the machine is not overloaded, and has free memory and room in /tmp."
        ) from None


def _initialize(address: str | None, node_ip: str | None, home: Path) -> None:
    import ray

    if address:
        ray.init(
            address,
            namespace="irisgrid",
            logging_level=logging.ERROR,
            log_to_driver=False,
            _node_ip_address=node_ip,
        )
        return
    own_home = Path.home()
    os.environ["HOME"] = str(home)
    try:
        ray.init(
            "local",
            namespace="irisgrid",
            num_cpus=core_count(),
            num_gpus=0,
            include_dashboard=False,
            object_store_memory=OBJECT_STORE_BYTES,
            logging_level=logging.ERROR,
            log_to_driver=False,
            _temp_dir=str(rays_folder(home)),
        )
    finally:
        os.environ["HOME"] = str(own_home)
