"""A cluster's defaults. Light enough for a command's `--help` to import."""

#: Seconds to wait for a cluster's answer.
DEFAULT_TIMEOUT = 600.0
#: How many searches may wait in the queue, and how many writes.
DEFAULT_QUEUE_LIMIT = 2000
#: The most that a search may cost, in upright comparisons: about 20 seconds of one core.
DEFAULT_COST_LIMIT = 200_000
