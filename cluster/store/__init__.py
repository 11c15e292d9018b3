"""The store: the only record of a gallery. Shards are caches of it.

The rest of irisgrid sees these names, the cipher, backups and restoration. No SQL or row leaves.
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
