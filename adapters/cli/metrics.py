"""Count what the program reports, and serve it to Prometheus."""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.aiohttp import make_aiohttp_handler
from prometheus_client.metrics import disable_created_metrics

from adapters.cli.config import Metrics
from bot import metrics
from bot.errors import SetupError
from bot.hub import Hub
from bot.models.interface import Reply
from bot.moderation.ledger import LimitError
from storage.records import UsageRow

log = logging.getLogger(__name__)

_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_LAG_SECONDS = 0.5


class Prometheus(metrics.Sink):
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"forktale_{name}", meaning, labels, registry=registry)

        def delay(name: str, meaning: str, *labels: str) -> Histogram:
            return Histogram(f"forktale_{name}_seconds", meaning, labels, registry=registry, buckets=_SECONDS)

        self._intake = delay("intake", "From a post's arrival until it is stored or ignored", "platform")
        self._first_text = delay("first_text", "From asking a model until its first text", "model")
        self._delivery = delay("delivery", "From storing final text until it is on screen", "platform")
        self.lag = delay("loop_lag", "How late the event loop runs a timer")
        self._calls = counter("model_calls", "Calls, with their retries as one", "model", "outcome")
        self._faults = counter("model_faults", "Tries that failed; rate_limit is a 429", "model", "cause")
        self._fallbacks = counter("fallbacks", "Calls that this model's fallback took over", "model")
        self._tokens = counter("tokens", "Input includes cache_read and cache_write", "model", "kind")
        self._cost = counter("cost_usd", "Of calls with a known price", "model")
        self._floods = counter("flood_waits", "429s from a chat platform", "platform")
        self._overloads = counter("overloads", "Work turned away or put off by a full queue", "queue")
        self._depth = Gauge("forktale_queue_depth", "Work running or waiting", ["queue"], registry=registry)
        self._up = Gauge("forktale_database_up", "Whether writes succeed", registry=registry)
        self._up.set(1)

    def receiving(self, platform: str) -> AbstractContextManager[object]:
        return self._intake.labels(platform).time()

    @contextlib.contextmanager
    def calling(self, model: str, reply: Reply) -> Iterator[None]:
        began, on_text, outcome = time.monotonic(), reply.on_text, "failed"

        def until_first_text() -> None:
            if reply.text:
                self._first_text.labels(model).observe(time.monotonic() - began)
                reply.on_text = on_text
            on_text()

        reply.on_text = until_first_text
        try:
            yield
            outcome = "done"
        except (asyncio.CancelledError, LimitError) as error:
            outcome = "limited" if isinstance(error, LimitError) else "stopped"
            raise
        finally:
            reply.on_text = on_text
            self._calls.labels(model, outcome).inc()

    def model_fault(self, model: str, cause: str) -> None:
        self._faults.labels(model, cause).inc()

    def fell_back(self, model: str) -> None:
        self._fallbacks.labels(model).inc()

    def billed(self, model: str, row: UsageRow) -> None:
        # A counter refuses to fall, and these figures are the provider's.
        for kind in ("input", "output", "cache_read", "cache_write"):
            self._tokens.labels(model, kind).inc(max(0, getattr(row, f"{kind}_tokens")))
        if row.cost is not None:
            self._cost.labels(model).inc(max(0, row.cost))

    def delivered(self, platform: str, seconds: float) -> None:
        self._delivery.labels(platform).observe(max(0, seconds))

    def flood_wait(self, platform: str) -> None:
        self._floods.labels(platform).inc()

    def overloaded(self, queue: str) -> None:
        self._overloads.labels(queue).inc()

    def watch_queue(self, name: str, depth: Callable[[], int]) -> None:
        self._depth.labels(name).set_function(depth)

    def database_up(self, is_up: bool) -> None:
        self._up.set(is_up)


async def serve(settings: Metrics, hub: Hub | None) -> None:
    """Start it before the platforms, which report their queues as they start."""
    silent, metrics.sink = metrics.sink, (sink := Prometheus())
    # On the event loop, so that a queue is never read while it changes.
    app = web.Application()
    app.router.add_get("/metrics", make_aiohttp_handler(sink.registry))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    try:
        await runner.setup()
        host, port = await _listen(runner, settings)
        log.info("Metrics are at http://%s:%d/metrics", f"[{host}]" if ":" in host else host, port)
        while True:
            due = time.monotonic() + _LAG_SECONDS
            await asyncio.sleep(_LAG_SECONDS)
            sink.lag.observe(max(0, time.monotonic() - due))
    finally:
        metrics.sink = silent
        await runner.cleanup()


async def _listen(runner: web.AppRunner, settings: Metrics) -> tuple[str, int]:
    try:
        await web.TCPSite(runner, settings.host, settings.port).start()
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else "no such host"
        raise SetupError(
            f"Cannot serve metrics on {settings.host}:{settings.port} ({cause}); "
            "change metrics.host or metrics.port."
        ) from None
    return runner.addresses[0][0], runner.addresses[0][1]
