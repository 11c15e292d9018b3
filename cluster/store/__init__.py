"""The store: the only record of a gallery. Shards are caches of it."""
