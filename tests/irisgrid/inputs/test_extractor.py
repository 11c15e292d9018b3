import subprocess
import sys

import psutil
import pytest

from tests.support import ROOT, until

#: Enrols on worker processes without end. Idle workers stay, so only the parent's death ends them.
ENROL = """
import itertools, sys
import numpy as np
import irisgrid
from irisgrid.inputs import extractor as extraction

extraction.PROCESSES_AFTER, extraction.PAUSE, extraction.core_count = 0, 3600, lambda: 2
blank = irisgrid.Sample(np.zeros((9, 9), np.uint8), "a")
for _ in irisgrid.open(sys.argv[1]).enroll_many(itertools.repeat(blank)):
    print(flush=True)
"""


def living(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(lives, processes))


@pytest.mark.parametrize("end", ["kill", "terminate"])
@pytest.mark.slow
def test_workers_end_with_an_enrolment_that_is_killed(tmp_path, end):
    command = [sys.executable, "-c", ENROL, tmp_path]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        children = psutil.Process(parent.pid).children(recursive=True)
        workers = [child for child in children if "LokyProcess" in " ".join(child.cmdline())]
        getattr(parent, end)()
    try:
        assert len(workers) == 2
        until(lambda: not living(children), seconds=30)
    finally:
        for child in living(children):
            child.kill()
