import os
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.support import ROOT, need

#: Runs a command in a network namespace of its own, which has loopback and nothing else.
OFFLINE = ["unshare", "--map-root-user", "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh"]


def test_a_module_that_shadows_ours_is_named(tmp_path):
    (tmp_path / "scheduler.py").write_text("print('mine')")
    command = [sys.executable, "-c", "import irisgrid"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert f"{tmp_path / 'scheduler.py'} shadows" in run.stderr and not run.stdout


@pytest.mark.slow
def test_the_demo_runs_from_a_wheel_offline_and_beside_modules_named_like_ours(tmp_path):
    def run(*command):
        away = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.check_output(command, cwd=tmp_path, env=away, text=True)

    need("unshare", "ip")
    if subprocess.call([*OFFLINE, "true"]) and not os.environ.get("CI"):
        pytest.skip("needs network namespaces")
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", ".", ROOT)
    venv.create(tmp_path / "env")
    install = ["--python", "env/bin/python", "install", "--no-deps", "--no-index"]
    run(sys.executable, "-m", "pip", *install, *tmp_path.glob("*.whl"))
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    for data in ("workers/segmentation/network.onnx", "irisgrid/http/page/index.html"):
        assert (packages / data).read_bytes() == (ROOT / data).read_bytes()
    # The dependencies are borrowed. Their own path files, which lead to the checkout, are not read.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    for name in ("scheduler", "workers", "cluster"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the user\\'s module ran')")
    assert "12 of 12 answers are right" in run(*OFFLINE, tmp_path / "env/bin/irisgrid", "demo")
