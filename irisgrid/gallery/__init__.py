"""A gallery as its users meet it, in process or through a cluster's queue."""
