"""Measuring time, on a chosen number of cores."""

import os
import time
from contextlib import contextmanager

import numpy as np


def times(function, inputs):
    """Seconds for each input, after a call that loads whatever is needed."""
    function(inputs[0])
    taken = []
    for item in inputs[1:]:
        began = time.perf_counter()
        function(item)
        taken.append(time.perf_counter() - began)
    return np.array(taken)


def median_time(function, inputs):
    return float(np.median(times(function, inputs)))


def once(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


@contextmanager
def on_cores(count):
    """This holds for the calling thread, and the threads and processes that it starts."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(before)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def readable(seconds):
    for unit, scale in (("s", 1), ("ms", 1e3), ("µs", 1e6), ("ns", 1e9)):
        if abs(seconds) * scale >= 1 or unit == "ns":
            return f"{seconds * scale:.{0 if seconds * scale >= 100 else 1}f} {unit}"
    return None


def race(what, ours, peer, theirs, target):
    """A row of the main table."""
    met = "" if target is None else f"{target:g}" + (", missed" if theirs / ours < target else "")
    return [what, readable(ours), f"{peer}: {readable(theirs)}", f"{theirs / ours:.1f}", met]
