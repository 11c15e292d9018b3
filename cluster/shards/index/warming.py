"""Loading the index's kernels before they are needed."""

import numpy as np

from cluster.model.buckets import Entries
from cluster.shards.index.processor import ProcessorIndex
from cluster.shards.index.protocol import PageRequest, Query
from scheduler.protocols import START
from workers.ranking.order import UNMEASURED
from workers.ranking.sketch import CIRCLE, PROBE_BANDS, SKETCH_BYTES


def load_kernels() -> None:
    """This takes a second or more, which a search should not have to wait for."""
    index, one = ProcessorIndex(), np.ones(1, np.int64)
    index.add(
        Entries(
            one, one, np.empty((1, 0)), np.zeros((1, SKETCH_BYTES), np.uint8), np.zeros(1, np.uint8)
        )
    )
    # Arrays come from Ray read-only, which is another type to numba.
    views, nobody = np.zeros((1, CIRCLE, PROBE_BANDS), np.int8), one[:0]
    views.flags.writeable = nobody.flags.writeable = False
    query = Query("", "", 1, views, [[1]], False, UNMEASURED, nobody)
    index.search([PageRequest(query, START, 1, by_measurements=False)])
