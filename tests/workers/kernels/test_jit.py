import os
import subprocess
import sys

import pytest

from tests.support import ROOT

PROGRAM = """
from workers.kernels.jit import fast_kernel, kernel

@kernel
def double(x):
    return 2 * x

@fast_kernel
def triple(x):
    return 3 * x

print(double(2), triple(2), len(double.stats.cache_hits))
"""


@pytest.fixture
def run(tmp_path):
    """Run two kernels where nothing can be written beside them, and say if they were cached."""
    (tmp_path / "program.py").write_text(PROGRAM)
    # A file in place of a folder stops root too.
    for blocked in ("__pycache__", "no home"):
        (tmp_path / blocked).touch()
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp").chmod(0o1777)

    def run(**settings):
        places = {"HOME": tmp_path / "no home", "TMPDIR": tmp_path / "tmp", "PYTHONPATH": ROOT}
        command = [sys.executable, tmp_path / "program.py"]
        *results, hits = subprocess.check_output(command, env=places | settings, text=True).split()
        assert results == ["4", "6"]
        return hits == "1"

    return run


def cached_in(folder):
    return list(folder.rglob("*.nbi"))


@pytest.mark.slow
def test_with_no_writable_home_kernels_are_cached_in_a_private_folder(run, tmp_path):
    assert [run(), run()] == [False, True]
    [folder] = (tmp_path / "tmp").iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700 and cached_in(folder)


@pytest.mark.parametrize("fault", ["writable", "a link", "another user's"])
@pytest.mark.slow
def test_a_temporary_folder_that_others_control_is_not_used(run, tmp_path, fault):
    run()
    [folder] = (tmp_path / "tmp").iterdir()
    if fault == "writable":
        folder.chmod(0o777)
    elif fault == "a link":
        folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    elif os.geteuid() == 0:
        os.chown(folder, 12345, 12345)
    else:
        pytest.skip("needs root")
    assert not run()


def test_a_home_that_others_can_write_to_is_not_used(run, tmp_path):
    (home := tmp_path / "shared").mkdir()
    home.chmod(0o777)
    run(HOME=home)
    assert not cached_in(home) and cached_in(tmp_path / "tmp")


@pytest.mark.parametrize("variable", ["HOME", "NUMBA_CACHE_DIR"])
@pytest.mark.slow
def test_a_users_own_cache_folder_comes_first(run, tmp_path, variable):
    run(**{variable: tmp_path / "own"})
    assert cached_in(tmp_path / "own") and not cached_in(tmp_path / "tmp")
