"""One machine's part of a Ray cluster, started with the settings that irisgrid relies on."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from cluster.private import own_folder
from cluster.remote.compute.embedded import (
    OBJECT_STORE_BYTES,
    SETTINGS,
    keep_from_cloud,
    rays_folder,
    require_token,
)
from workers.cores import core_count

#: A node is given up after about four seconds of silence, where Ray's default takes up to a minute.
HEALTH_CHECKS = {
    "health_check_initial_delay_ms": 1000,
    "health_check_period_ms": 500,
    "health_check_timeout_ms": 1000,
    "health_check_failure_threshold": 3,
}
#: On SIGTERM, Ray marks the node as draining, and waits this many seconds for it to fall idle.
#: Meanwhile the schedulers move its shards away.
HAND_OVER_SECONDS = 600


def run_node(ip: str, head: str, cores: int | None, holds_shards: bool) -> int:
    """Run until Ray ends, and return its status. The node at the address `head` is the head."""
    require_token()
    host, _, port = head.rpartition(":")
    with tempfile.TemporaryDirectory(prefix="irisgrid-", dir="/tmp") as home:
        keep_from_cloud(Path(home))
        options = {
            "node-ip-address": ip,
            "num-cpus": core_count() if cores is None else cores,
            "num-gpus": 0,
            "object-store-memory": OBJECT_STORE_BYTES,
            "temp-dir": rays_folder(own_folder(Path(os.environ.get("RAY_TMPDIR", "/tmp")))),
            "resources": json.dumps({"shards" if holds_shards else "oracle_only": 1}),
        }
        if host == ip:
            options |= {"port": port, "include-dashboard": "false"}
            options["system-config"] = json.dumps(HEALTH_CHECKS)
        else:
            options["address"] = head
        command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block"]
        command += ["--head"] * (host == ip) + [f"--{k}={v}" for k, v in options.items()]
        environment = {**os.environ, **SETTINGS, "HOME": home}
        # The cluster ends with its head, so that has no one to hand over to.
        patience = 0 if host == ip else HAND_OVER_SECONDS
        environment.setdefault("RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S", str(patience))
        ray = subprocess.Popen(
            command, cwd=home, env=environment, stdin=subprocess.DEVNULL, umask=0o077
        )
        try:
            return ray.wait()
        finally:
            with suppress(ProcessLookupError):
                ray.send_signal(signal.SIGTERM)
            ray.wait()
