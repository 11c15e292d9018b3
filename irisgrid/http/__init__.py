"""The HTTP service and the review page: a thin layer over the queue."""
