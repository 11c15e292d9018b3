import os
import subprocess
import sys

import pytest

from tests.support import ROOT, need

UNIT = "system.slice/irisgrid.service"


def v1(quota, group="."):
    folder = f"cpu/{group}"
    files = f"echo {quota} > {folder}/cpu.cfs_quota_us; echo 100000 > {folder}/cpu.cfs_period_us"
    return f"mkdir -p {folder}; {files}"


def v2(quota, group="."):
    return f"mkdir -p {group}; echo {quota} 100000 > {group}/cpu.max"


def cores_in_container(write_quota):
    """The count in a mount namespace of its own, whose cgroup files are made up."""
    need("unshare")
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"]).returncode or len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs mount namespaces, and two cores")
    script = f"""
        mount -t tmpfs none /sys/fs/cgroup
        (cd /sys/fs/cgroup; {write_quota}; printf '4:cpu,cpuacct:/{UNIT}\\n0::/{UNIT}\\n' > own)
        mount --bind /sys/fs/cgroup/own /proc/$$/cgroup
        exec "$@"
    """
    count = [sys.executable, "-c", "from workers.cores import core_count; print(core_count())"]
    return int(subprocess.check_output([*unshare, "sh", "-ec", script, "sh", *count], cwd=ROOT))


@pytest.mark.parametrize("quota", [v1(100000), v2(50000)], ids=["v1", "v2"])
def test_a_containers_cpu_quota_counts(quota):
    assert cores_in_container(quota) == 1


@pytest.mark.parametrize("quota", [v1(-1), v2("max")], ids=["v1", "v2"])
def test_without_a_quota_every_allowed_core_counts(quota):
    assert cores_in_container(quota) == len(os.sched_getaffinity(0))


@pytest.mark.parametrize(
    "quotas",
    [[v1(100000, UNIT)], [v2(100000, UNIT)], [v2(900000, UNIT), v2(80000, "system.slice")]],
    ids=["v1", "v2", "slice"],
)
def test_the_quota_of_a_systemd_unit_or_its_slice_counts(quotas):
    assert cores_in_container("; ".join(quotas)) == 1


def test_another_units_quota_does_not_count():
    quotas = f"{v2('max', UNIT)}; {v2(100000, 'system.slice/other.service')}"
    assert cores_in_container(quotas) == len(os.sched_getaffinity(0))
