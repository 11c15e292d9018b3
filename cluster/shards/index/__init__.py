"""A shard's index: sketches and measurements in memory, which rank a probe's candidates."""

from cluster.shards.index.processor import ProcessorIndex
from cluster.shards.index.protocol import Index, PageRequest, Query

__all__ = ["Index", "PageRequest", "ProcessorIndex", "Query"]
