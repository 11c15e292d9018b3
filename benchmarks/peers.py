"""The fastest open work for each part of the job."""

import json
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from operator import methodcaller
from pathlib import Path

import cv2
import faiss
import numpy as np

from benchmarks.timing import median_time
from workers.ranking.sketch import FINE
from workers.strip import COLUMNS, FINE_ROWS

NEIGHBOURS, SHIFTS = 10, FINE.shifts


def _fast_scan(sketches):
    """Four bits a lookup, with each centroid standing for those bits, as in our own scan."""
    index = faiss.IndexPQ(1024, 256, 4)
    signs = (np.arange(16)[:, None] >> np.arange(4) & 1) * 2 - 1
    faiss.copy_array_to_vector(np.tile(signs.astype(np.float32).ravel(), 256), index.pq.centroids)
    index.is_trained = True
    index.add_sa_codes(sketches)
    return faiss.IndexPQFastScan(index, 32)


def _binary(sketches):
    index = faiss.IndexBinaryFlat(1024)
    index.add(sketches)
    return index


def faiss_scan(sketches, threads=1, views=1):
    """The fastest exhaustive index's name and time for one probe, a query for each view and shift.

    Each thread has its own part of the sketches, which beats FAISS's own threads on so few queries.
    """
    random, found = np.random.default_rng(0), {}
    for name, make, queries in (
        (
            "IndexPQFastScan",
            _fast_scan,
            random.standard_normal((6, views * SHIFTS, 1024), np.float32),
        ),
        (
            "IndexBinaryFlat",
            _binary,
            random.integers(256, size=(3, views * SHIFTS, 128), dtype=np.uint8),
        ),
    ):
        indexes = [make(part) for part in np.array_split(sketches, threads)]
        with ThreadPoolExecutor(
            threads, initializer=faiss.omp_set_num_threads, initargs=[1]
        ) as pool:

            def search(query, indexes=indexes, pool=pool):
                list(pool.map(methodcaller("search", query, NEIGHBOURS), indexes))

            for batching in (0, 0x333, 0x3333, 0x2233) if make is _fast_scan else [None]:
                for index in indexes if batching is not None else ():
                    index.qbs = batching
                found[median_time(search, queries)] = f"FAISS {name}"
    return found[min(found)], min(found)


def match_template(probe, strip, block=12, search=12):
    """The paper's search, by OpenCV's template matching for each block."""
    wrapped = np.pad(strip[:FINE_ROWS], ((0, 0), (search, search)), "wrap")
    for y in range(0, FINE_ROWS - block + 1, block // 2):
        for x in range(0, COLUMNS - block + 1, block // 2):
            window = wrapped[max(0, y - search) : y + block + search, x : x + block + 2 * search]
            cv2.minMaxLoc(
                cv2.matchTemplate(window, probe[y : y + block, x : x + block], cv2.TM_SQDIFF)
            )


def open_iris(python, strips):
    """Seconds for its filter bank and its matcher, on our strips. Its segmentation is left out."""
    script = Path(__file__).with_name("open_iris_peer.py")
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, strips)
        environment = {**os.environ, "HF_HUB_OFFLINE": "1"}
        return json.loads(
            subprocess.check_output([python, "-I", script, file.name], env=environment)
        )
