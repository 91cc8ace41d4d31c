"""A log line and a measurement for every request, and the text of `/metrics`."""

import logging
import random
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rbfcast_service.db.outbox import Backlog
from rbfcast_service.db.series_states import SeriesState
from rbfcast_service.db.statistics import JobCounts, Scrape
from rbfcast_service.schemas.submission import Kind

logger = logging.getLogger(__name__)

_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
_METHODS = frozenset({"GET", "HEAD", "POST", "DELETE"})
_QUIET = frozenset({"/health", "/metrics"})  # polled all day
# Shown as 0 from the start: a series that first appears as 1 has no increase to alert on.
_FAILURES = (
    "fit_timeout",
    "out_of_memory",
    "fit_crashed",
    "worker_lost",
    "damaged_model",
    "internal_error",
    "fit_failed",
)


class Metrics:
    """This process's Prometheus metrics."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        requests = Histogram(
            "rbfcast_request_seconds",
            "Requests to this process, and how long they took.",
            ["method", "route", "status"],
            buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
            registry=self._registry,
        )
        self.of_requests = cache(requests.labels)
        self.observations, self.anomalies = (
            Counter(f"rbfcast_{name}", meaning, registry=self._registry)
            for name, meaning in (
                ("observations", "Readings that this process stored."),
                ("anomalies", "Anomalies that began in those."),
            )
        )

    def text(self, scrape: Scrape | None) -> bytes:
        """Return the text of `/metrics`.

        `scrape` is None when the database is unavailable, which is when the rest is needed most.
        """
        return generate_latest(self._registry) + generate_latest(_Stored(scrape))


@dataclass(frozen=True)
class _Stored(Collector):
    scrape: Scrape | None

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("rbfcast_database_up", "Whether the database answers.", self.scrape is not None)
        if self.scrape is None:
            return
        statistics = self.scrape.statistics
        yield GaugeMetricFamily("rbfcast_workers", "Fit slots of all live workers.", statistics.workers)
        yield GaugeMetricFamily("rbfcast_stale_models", "Stale models that no refit has replaced.", statistics.stale)
        for kind, tally in statistics.jobs.items():
            yield from _job_metrics(kind, tally)
        yield from _webhook_metrics(self.scrape.webhooks)
        yield from _series_metrics(self.scrape.series)


def _webhook_metrics(backlog: Backlog) -> Iterator[Metric]:
    yield GaugeMetricFamily("rbfcast_webhooks_pending", "Events that are yet to be delivered.", backlog.pending)
    yield GaugeMetricFamily("rbfcast_webhooks_oldest_seconds", "The age of the oldest.", backlog.oldest_seconds)
    yield CounterMetricFamily("rbfcast_webhooks_abandoned", "Events that were never delivered.", backlog.abandoned)


def _series_metrics(series: list[tuple[str, SeriesState]]) -> Iterator[Metric]:
    labels = ["model", "item"]
    score = GaugeMetricFamily("rbfcast_series_score", "The anomaly score of the last reading.", labels=labels)
    stale = GaugeMetricFamily("rbfcast_series_stale", "Whether the series needs a refit.", labels=labels)
    alarm = GaugeMetricFamily(
        "rbfcast_series_alarm_timestamp_seconds", "When a reading last began or extended an anomaly.", labels=labels
    )
    # A name may be another model's id, and Prometheus takes each set of labels only once.
    for values, state in {(model, state.item): state for model, state in series}.items():
        stale.add_metric(values, state.stale)
        if state.score is not None:
            score.add_metric(values, state.score)
        if state.alarmed_at is not None:
            alarm.add_metric(values, state.alarmed_at)
    yield from (score, stale, alarm)


def _job_metrics(kind: Kind, tally: JobCounts) -> Iterator[Metric]:
    name = f"rbfcast_{kind}"
    jobs = f"{kind.capitalize()}s"
    yield GaugeMetricFamily(f"{name}s_queued", f"{jobs} that wait for a slot.", tally.queued)
    yield GaugeMetricFamily(f"{name}s_running", f"{jobs} that are running.", tally.running)
    yield CounterMetricFamily(f"{name}s_succeeded", f"{jobs} that succeeded.", tally.succeeded)
    failed = CounterMetricFamily(f"{name}s_failed", f"{jobs} that failed, by error code.", labels=["code"])
    for code, count in (dict.fromkeys(_FAILURES, 0) | tally.failed).items():
        failed.add_metric([code], count)
    yield failed
    buckets = [(floatToGoString(bound), count) for bound, count in sorted(tally.buckets.items())]  # type: ignore[no-untyped-call]
    yield HistogramMetricFamily(f"{name}_seconds", f"How long {kind}s took.", buckets, tally.seconds)


class Monitoring:
    """Middleware that gives each request an id, a log line and a measurement.

    Routes put the id of the model that they dealt with into the scope, as `model`.
    """

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = next((value for name, value in scope["headers"] if name == b"x-request-id"), b"")
        request_id = given if _REQUEST_ID.fullmatch(given) else b"%016x" % random.getrandbits(64)
        started = time.perf_counter()
        status = 500

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", request_id),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            await self._app(scope, receive, send_with_headers)
        finally:
            # The route's pattern, never the path or the query: those are the caller's text, and may hold secrets.
            route = getattr(scope.get("route"), "path_format", "other")
            seconds = time.perf_counter() - started
            method = scope["method"] if scope["method"] in _METHODS else "other"
            self._metrics.of_requests(method, route, status).observe(seconds)
            if status != 200 or route not in _QUIET:
                model = scope.get("model", "-")
                _log(f"{method} {route} {status} {1000 * seconds:.1f} ms request={request_id.decode()} model={model}")


def _log(line: str) -> None:
    """Do `logger.info` without its search of the stack for the caller, which no line shows."""
    if logger.isEnabledFor(logging.INFO):
        logger.handle(logger.makeRecord(logger.name, logging.INFO, "", 0, line, (), None))
