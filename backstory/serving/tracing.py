"""OpenTelemetry traces, if the standard variables ask for them. If not, nothing is imported.

A span has a fixed name, and codes and counts as attributes. It holds no exception, since one may
quote a user. For the same reason the tracer is not made global, where libraries would write to it.
"""

import logging
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from backstory.errors import BackstoryError

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer
    from prometheus_client import Histogram

log = logging.getLogger(__name__)

_NO_SPAN = nullcontext()
_current: "ContextVar[Span | None]" = ContextVar("span", default=None)
_tracer: "Tracer | None" = None


def configure_tracing(service: str) -> None:
    """Where the variables can't be honoured, the service says so and runs without traces."""
    global _tracer
    exporter = os.environ.get("OTEL_TRACES_EXPORTER") or ("otlp" if _otlp("ENDPOINT") else "none")
    if exporter == "none" or os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return
    if exporter != "otlp" or _otlp("PROTOCOL") not in ("", "http/protobuf"):
        remedy = "set OTEL_TRACES_EXPORTER=otlp and OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"
        log.warning("cannot trace", extra={"detail": f"traces go only by OTLP over HTTP; {remedy}"})
        return
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        log.warning("cannot trace", extra={"detail": "install backstory[tracing]"})
        return
    named = Resource.create({"service.name": f"backstory-{service}"})
    provider = TracerProvider(resource=named.merge(OTELResourceDetector().detect()))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    _tracer = provider.get_tracer("backstory")


def _otlp(name: str) -> str:
    general = os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or general


def request(name: str, headers: Mapping[str, Any] | None = None) -> AbstractContextManager[None]:
    """The span of a request, under the `traceparent` in its headers; or, without any, of a job."""
    if _tracer is None:
        return _NO_SPAN
    from opentelemetry.context import Context
    from opentelemetry.trace import SpanKind
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    parent = TraceContextTextMapPropagator().extract(headers or {}, Context())
    kind = SpanKind.INTERNAL if headers is None else SpanKind.SERVER
    return _running(_tracer.start_span(name, parent, kind))


def stage(name: str) -> AbstractContextManager[None]:
    """A span inside the current one."""
    return _running(span) if _tracer and (span := _start_stage(name)) else _NO_SPAN


def past_stage(name: str, started: float, ended: float) -> None:
    """A span for work that is over, between two readings of `time.monotonic`."""
    if _tracer:
        offset = time.time_ns() - time.monotonic_ns()
        if span := _start_stage(name, int(started * 1e9) + offset):
            span.end(int(ended * 1e9) + offset)


class TimedStage:
    """A stage that also has a histogram."""

    def __init__(self, name: str, histogram: "Histogram") -> None:
        self._name = name
        self._histogram = histogram

    def time(self) -> AbstractContextManager[Any]:
        return self._traced() if _tracer else self._histogram.time()

    @contextmanager
    def _traced(self) -> Iterator[None]:
        with stage(self._name), self._histogram.time():
            yield


def annotate(key: str, value: str | int) -> None:
    if span := _current.get():
        span.set_attribute(key, value)


def note_failure(error: Exception) -> None:
    if (span := _current.get()) and span.is_recording():
        from opentelemetry.trace import StatusCode

        kind = error.reason if isinstance(error, BackstoryError) else type(error).__name__
        span.set_attribute("error.type", kind)
        span.set_status(StatusCode.ERROR)


def trace_headers() -> tuple[tuple[str, str], ...]:
    """What a call to a peer carries, to go on with the current trace."""
    if (span := _current.get()) is None:
        return ()
    from opentelemetry.trace import set_span_in_context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    headers: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(headers, set_span_in_context(span))
    return tuple(headers.items())


def _start_stage(name: str, start_time: int | None = None) -> "Span | None":
    # A task that outlives its request, such as loading an index, is no part of that trace.
    if not (_tracer and (parent := _current.get()) and parent.is_recording()):
        return None
    from opentelemetry.trace import set_span_in_context

    return _tracer.start_span(name, set_span_in_context(parent), start_time=start_time)


@contextmanager
def _running(span: "Span") -> Iterator[None]:
    outer = _current.get()
    _current.set(span)
    try:
        yield
    except Exception as error:
        note_failure(error)
        raise
    finally:
        _current.set(outer)
        span.end()
