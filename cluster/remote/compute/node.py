"""One machine's part of a Ray cluster, started with the settings that irisgrid relies on."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import redis

from cluster.private import own_folder
from cluster.remote.compute.embedded import (
    OBJECT_STORE_BYTES,
    SETTINGS,
    keep_from_cloud,
    rays_folder,
    require_token,
)
from cluster.remote.queue import roster
from cluster.remote.queue.connection import connect
from workers.cores import core_count

#: A node is given up after about four seconds of silence, where Ray's default takes up to a minute.
HEALTH_CHECKS = {
    "health_check_initial_delay_ms": 1000,
    "health_check_period_ms": 500,
    "health_check_timeout_ms": 1000,
    "health_check_failure_threshold": 3,
}
#: Seconds that a stopping node waits for its shards' hand-over to begin, and to end.
HAND_OVER_BEGINS, HAND_OVER_ENDS = 5, 600


def run_node(
    ip: str, head: str, cores: int | None, holds_shards: bool, redis_url: str | None
) -> int:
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
        ray = subprocess.Popen(
            command, cwd=home, env=environment, stdin=subprocess.DEVNULL, umask=0o077
        )
        try:
            return ray.wait()
        except (SystemExit, KeyboardInterrupt):
            # The cluster ends with its head, so that has no one to hand over to.
            if redis_url and holds_shards and host != ip:
                _hand_over(ip, redis_url, ray)
            raise
        finally:
            with suppress(ProcessLookupError):
                ray.send_signal(signal.SIGTERM)
            ray.wait()


def _hand_over(ip: str, redis_url: str, ray: "subprocess.Popen[bytes]") -> None:
    """Wait until other nodes serve this one's shards, unless there are none that can."""
    began = time.monotonic()
    with suppress(redis.RedisError), connect(redis_url) as client:
        while (waited := time.monotonic() - began) < HAND_OVER_ENDS:
            if ray.poll() is not None or not roster.alive(client):
                return
            roster.announce_stop(client, ip)
            shards = roster.read_map(client).shards
            states = {state for s in shards for node, state in s.replicas if node.address == ip}
            if not states or ("leaving" not in states and waited > HAND_OVER_BEGINS):
                # Each scheduler reads the map once a second.
                time.sleep(2)
                return
            time.sleep(0.5)
