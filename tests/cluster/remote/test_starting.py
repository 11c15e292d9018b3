"""What `serve` says when it cannot do as it was asked."""

import os
import re
import subprocess
import sys

import httpx

from tests.support import IRISGRID, free_port, served


def test_status_and_the_metrics_say_that_one_node_holds_one_of_two_copies(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    with served(tmp_path, "--copies", "2", "--http", address) as (_, url):
        shown = subprocess.check_output([IRISGRID, "status", url], text=True)
        token = {"Authorization": f"Bearer {(tmp_path / 'admin.token').read_text().strip()}"}
        metrics = httpx.get(f"http://{address}/metrics", headers=token).text.splitlines()
    assert re.findall(r"copies (\w+) +(\d+)", shown) == [("wanted", "2"), ("held", "1")]
    assert {"irisgrid_copies_wanted 2.0", "irisgrid_copies_held 1.0"} <= set(metrics)


def failure_of(*command, **environment):
    ended = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert "Traceback" not in ended.stderr and (ended.returncode, ended.stdout) == (1, "")
    return ended.stderr


def test_a_start_of_ray_that_times_out_is_a_message(tmp_path):
    said = failure_of(IRISGRID, "serve", tmp_path, RAY_gcs_server_port_wait_time_s="0")
    assert re.search("^Error: cannot start Ray: .*timed out", said, re.I | re.M)


def test_so_is_the_bare_exception_that_ray_raises_for_a_slow_node(tmp_path):
    script = """
import os
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
from unittest import mock
from irisgrid.cli import main
with mock.patch("ray.init", side_effect=Exception("The node timed out.\\nTraceback from its log")):
    main()
"""
    for options, words in (
        ((), "cannot start Ray"),
        (("--ray", "127.0.0.1:9"), "cannot join Ray at 127.0.0.1:9"),
    ):
        said = failure_of(sys.executable, "-c", script, "serve", tmp_path, *options)
        assert f"Error: {words}: The node timed out.\n" in said
