"""The HTTP service and the console: a thin layer over the queue."""
