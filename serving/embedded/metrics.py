"""Prometheus metrics. Those that TF Serving also has use its names, so dashboards fit both."""

import contextlib
import time
from collections.abc import Callable, Iterator

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from keras_transformer.inference.signature import Columns
from keras_transformer.text.row_warnings import UNTRANSLATED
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
        # A row that fails is still a request that succeeds.
        self._rows = {
            name: Counter(
                f"translator_{name}", meaning, ["model_name", "version"], registry=registry
            )
            for name, meaning in (
                ("rows", "Rows answered."),
                ("row_errors", "Rows answered with an error."),
                ("untranslated_rows", "Rows in which the model failed, and source text was left."),
            )
        }

    def count_rows(self, model_name: str, version: int, outputs: Columns) -> None:
        warnings = (each.decode().split(",") for each in outputs.get("warnings", ()))
        counts = {
            "rows": len(next(iter(outputs.values()))),
            "row_errors": sum(map(bool, outputs.get("error", ()))),
            "untranslated_rows": sum(UNTRANSLATED in names for names in warnings),
        }
        for name, count in counts.items():
            self._rows[name].labels(model_name, version).inc(count)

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
