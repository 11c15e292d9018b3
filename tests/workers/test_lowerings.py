import os
import subprocess
import sys

import pytest

from tests.support import ROOT
from workers.kernels import vectors

LOWERINGS = {
    "generic": (16, {"NUMBA_CPU_NAME": "generic"}),
    "avx2": (32, {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2"}),
}


@pytest.mark.parametrize(
    "name", [n for n in LOWERINGS if LOWERINGS[n][0] <= vectors.REGISTER_BYTES]
)
@pytest.mark.slow
def test_kernels_equal_their_statements_on_each_lowering_that_this_cpu_runs(name):
    width, settings = LOWERINGS[name]
    script = (
        "import sys, pytest\n"
        "from workers.kernels.vectors import REGISTER_BYTES\n"
        f"assert REGISTER_BYTES == {width}\n"
        "sys.exit(pytest.main(['-q', '-m', 'kernel', '-p', 'no:cacheprovider', 'tests/workers']))"
    )
    run = subprocess.run(
        [sys.executable, "-c", script],
        cwd=ROOT,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
