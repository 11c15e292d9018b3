"""A scheduler's figures, in Prometheus's text format."""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from cluster.model.status import Status


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        labels = ["kind", "outcome"]
        self._count = Counter(
            "irisgrid_requests", "Attempts at requests", labels, registry=registry
        )
        self._seconds = Histogram(
            "irisgrid_request_seconds", "Time spent on each", ["kind"], registry=registry
        )

    def count(self, kind: str, outcome: str, seconds: float) -> None:
        self._count.labels(kind, outcome).inc()
        self._seconds.labels(kind).observe(seconds)

    def render(self, status: Status | None) -> bytes:
        """`status` is None while the store or the queue cannot be reached."""
        figures = {"up": int(status is not None)}
        if status and (cluster := status.cluster):
            figures |= {
                "subjects": status.subjects,
                "templates": status.templates,
                "queue_depth": cluster.queue_depth,
                "dead_letters": cluster.dead_letters,
                "nodes": len(cluster.nodes),
                "schedulers": cluster.schedulers,
                "shards": status.shards,
                "shards_silent": sum(shard.node is None for shard in cluster.shards),
                "shard_lag": max(shard.lag for shard in cluster.shards),
                "copies_wanted": cluster.copies_wanted,
                "copies_held": cluster.copies_held,
                "strangers_too_high": status.strangers.too_high,
            }
        gauges = CollectorRegistry()
        for name, value in figures.items():
            Gauge(f"irisgrid_{name}", name.replace("_", " "), registry=gauges).set(value)
        for name in ("seen", "claimed"):
            gauge = Gauge(
                f"irisgrid_strangers_{name}",
                f"Strangers {name} in a week",
                ["score"],
                registry=gauges,
            )
            for tally in status.strangers.tallies if status else ():
                gauge.labels(tally.score).set(getattr(tally, name))
        return generate_latest(self._registry) + generate_latest(gauges)
