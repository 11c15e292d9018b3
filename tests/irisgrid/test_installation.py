import subprocess
import sys
import sysconfig
import venv

from tests.support import ROOT


def test_a_module_that_shadows_ours_is_named(tmp_path):
    (tmp_path / "scheduler.py").write_text("print('mine')")
    command = [sys.executable, "-c", "import irisgrid"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert f"{tmp_path / 'scheduler.py'} shadows" in run.stderr and not run.stdout


def test_the_demo_runs_from_a_wheel_in_a_folder_with_modules_named_like_ours(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True)

    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", ".", ROOT)
    venv.create(tmp_path / "env")
    install = ["--python", "env/bin/python", "install", "--no-deps", "--no-index"]
    run(sys.executable, "-m", "pip", *install, *tmp_path.glob("*.whl"))
    # The dependencies are borrowed. Their own path files, which lead to the checkout, are not read.
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    for name in ("scheduler", "workers", "cluster"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the user\\'s module ran')")
    assert "12 of 12 answers are right" in run(tmp_path / "env/bin/irisgrid", "demo").stdout
