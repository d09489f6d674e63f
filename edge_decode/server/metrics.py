"""What /metrics reports. No label holds anything that a client wrote."""

from collections.abc import Callable
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)


class Metrics:
    def __init__(self, queue_length: Callable[[], int]) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        ours: dict[str, Any] = {"namespace": "edge_decode", "registry": self.registry}
        Gauge("queue_length", "Requests in hand.", **ours).set_function(queue_length)
        self._requests = Counter("requests", "Requests that ended.", ("route", "status"), **ours)
        self._seconds = Histogram(
            "request_seconds", "From arrival to the end.", ("route",), buckets=_SECONDS, **ours
        )
        self._tokens = Counter("tokens", "Tokens of finished requests.", ("kind",), **ours)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def count_tokens(self, usage: dict[str, Any]) -> None:
        self._tokens.labels("prompt").inc(usage["prompt_tokens"])
        self._tokens.labels("cached").inc(usage["prompt_tokens_details"]["cached_tokens"])
        self._tokens.labels("completion").inc(usage["completion_tokens"])
