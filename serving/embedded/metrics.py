"""Prometheus metrics. Those that TF Serving also has use its names, so dashboards fit both."""

import contextlib
import time
from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector, generate_latest

from serving.embedded.scheduler import RequestError


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        # A `Counter` would add _total to the name.
        self._requests = Gauge(
            ":tensorflow:serving:request_count",
            "Predict requests so far.",
            ["model_name", "status"],
            registry=registry,
        )
        self._latency = Histogram(
            ":tensorflow:serving:request_latency",
            "Microseconds to answer a Predict request.",
            ["model_name", "API", "entrypoint"],
            buckets=[10 * 1.8**power for power in range(33)],
            registry=registry,
        )

    def add_model(
        self, prefix: str, version: Callable[[], float], queued_rows: Callable[[], float]
    ) -> None:
        for name, meaning, read in (
            ("version", "The version served, or 0.", version),
            ("queued_rows", "Rows that wait for a batch.", queued_rows),
        ):
            Gauge(f"{prefix}_{name}", meaning, registry=self._registry).set_function(read)

    @contextlib.contextmanager
    def track_predict(self, model_name: str, api: str, entrypoint: str) -> Iterator[None]:
        began, status = time.monotonic(), "CANCELLED"
        try:
            yield
            status = "OK"
            microseconds = (time.monotonic() - began) * 1e6
            self._latency.labels(model_name, api, entrypoint).observe(microseconds)
        except RequestError as failure:
            status = failure.code.name
            raise
        finally:
            self._requests.labels(model_name, status).inc()

    def page(self) -> bytes:
        return generate_latest(self._registry)
