"""Which node holds which range of buckets, and how that changes as nodes come and go."""
