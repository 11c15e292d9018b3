"""A shard's index: sketches and measurements in memory, which rank a probe's candidates."""

from cluster.index.processor import ProcessorIndex
from cluster.index.protocol import Index, PageRequest, Query

__all__ = ["Index", "PageRequest", "ProcessorIndex", "Query"]
