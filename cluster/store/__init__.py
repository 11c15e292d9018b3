"""The store: the only record of a gallery. Shards are caches of it.

`Store` is all that the rest of irisgrid sees. No SQL and no row leaves this package.
"""

from cluster.store.reader import Reader
from cluster.store.state import GalleryState
from cluster.store.store import Store
from cluster.store.writer import NewCapture, Writer

__all__ = ["GalleryState", "NewCapture", "Reader", "Store", "Writer"]
