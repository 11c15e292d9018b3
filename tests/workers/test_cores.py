import os
import subprocess
import sys

import pytest

from tests.support import ROOT, need

V1 = "mkdir cpu; echo {} > cpu/cpu.cfs_quota_us; echo 100000 > cpu/cpu.cfs_period_us"
V2 = "echo {} 100000 > cpu.max"


def cores_in_container(write_quota):
    """The count in a mount namespace of its own, whose cgroup files are made up."""
    need("unshare")
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"]).returncode or len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs mount namespaces, and two cores")
    script = f'mount -t tmpfs none /sys/fs/cgroup; (cd /sys/fs/cgroup; {write_quota}); exec "$@"'
    count = [sys.executable, "-c", "from workers.cores import core_count; print(core_count())"]
    return int(subprocess.check_output([*unshare, "sh", "-ec", script, "sh", *count], cwd=ROOT))


@pytest.mark.parametrize("quota", [V1.format(100000), V2.format(50000)], ids=["v1", "v2"])
def test_a_containers_cpu_quota_counts(quota):
    assert cores_in_container(quota) == 1


@pytest.mark.parametrize("quota", [V1.format(-1), V2.format("max")], ids=["v1", "v2"])
def test_without_a_quota_every_allowed_core_counts(quota):
    assert cores_in_container(quota) == len(os.sched_getaffinity(0))
