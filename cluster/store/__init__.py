"""The store: the only record of a gallery. Shards are caches of it.

These names, and the cipher, are all that the rest of irisgrid sees. No SQL and no row leaves here.
"""

from cluster.store.reader import Pair, Reader
from cluster.store.state import GalleryState
from cluster.store.store import Store
from cluster.store.survey import OnStep
from cluster.store.tokens import RIGHTS, TokenHolder, digest_of
from cluster.store.writer import Revision, Writer

__all__ = [
    "RIGHTS",
    "GalleryState",
    "OnStep",
    "Pair",
    "Reader",
    "Revision",
    "Store",
    "TokenHolder",
    "Writer",
    "digest_of",
]
