"""Prometheus metrics and one JSON line for each API request. Neither ever holds an input."""

import sys
import time
from collections.abc import Iterator

import msgspec
from prometheus_client import CollectorRegistry, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import solvi_engine as sv

_RECORDED_PATHS = ("/api/v1/", "/v1/", "/login", "/logout")


class LedgerMetrics(Collector):
    """Read from the ledger at each scrape, so every server of a team reports the same."""

    def __init__(self, workspace: sv.Workspace) -> None:
        self._workspace = workspace

    def describe(self) -> list[Metric]:
        return []

    def collect(self) -> Iterator[Metric]:
        workspace = self._workspace
        answers = CounterMetricFamily("solvi_answers", "Answers, by who gave them", labels=["system", "by"])
        flags = GaugeMetricFamily("solvi_flag", "0: none; 1: answering less; 2: stopped", labels=["system"])
        waiting = GaugeMetricFamily("solvi_waiting", "Cases that wait for a person", labels=["system"])
        kinds = "found by checks, estimated, allowed by the promise, and the most there can be (95% sure)"
        mistakes = GaugeMetricFamily("solvi_mistakes", f"Answered alone and wrong: {kinds}", labels=["system", "kind"])
        unanswered = GaugeMetricFamily("solvi_checks_unanswered", "Spot checks without an answer", labels=["system"])
        ready = GaugeMetricFamily("solvi_candidate", "1 while a new version waits to be promoted", labels=["system"])
        queued = workspace.reviews.tally("system")
        for name in dict.fromkeys([*workspace.systems(), *queued]):
            waiting.add_metric([name], queued.get(name, 0))
        for name in workspace.systems():
            for by, count in workspace.records.routes(name).items():
                answers.add_metric([name, by], count)
            status = workspace.status(name)
            flags.add_metric([name], {"tightened": 1, "stopped": 2}.get(status.health, 0))
            if account := status.account:
                for kind in ("found", "estimate", "allowed", "most"):
                    if (value := getattr(account, kind)) is not None:
                        mistakes.add_metric([name, kind], value)
                unanswered.add_metric([name], account.unanswered)
                ready.add_metric([name], status.candidate_promised)
        yield from (answers, flags, waiting, mistakes, unanswered, ready)
        yield CounterMetricFamily("solvi_records", "Records in the ledger", workspace.records.count())
        hooks = workspace.webhooks.all()
        yield GaugeMetricFamily("solvi_webhooks_waiting", "Events not yet delivered", sum(h.waiting for h in hooks))
        yield GaugeMetricFamily("solvi_webhooks_paused", "Endpoints that are paused", sum(h.paused for h in hooks))


class RequestRecorder:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._seconds = Histogram("solvi_request_seconds", "API requests", ["route", "status"], registry=registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(_RECORDED_PATHS):
            await self._app(scope, receive, send)
            return
        start, status = time.perf_counter(), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        finally:
            seconds = time.perf_counter() - start
            route = getattr(scope.get("route"), "path", "")  # The route's pattern; the path itself may hold an id.
            self._seconds.labels(route, status).observe(seconds)
            who = getattr(scope.get("who"), "name", None)
            line = {
                "time": round(time.time(), 3),
                "method": scope["method"],
                "route": route,
                "status": status,
                "ms": round(seconds * 1e3, 2),
                "who": who,
            }
            sys.stderr.write(msgspec.json.encode(line).decode() + "\n")
