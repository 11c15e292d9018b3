"""Where a gallery is kept and searched: the store, the shards and the operations on them."""
