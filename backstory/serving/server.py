"""A gRPC server with health, reflection, metrics and error statuses around plain handlers."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from functools import cache
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import Counter, Histogram

from backstory.errors import BackstoryError, InvalidArgument, to_trailers
from backstory.serving import tracing
from backstory.serving.call import MAX_GRPC_BYTES, Call, current_run_id
from backstory.serving.limits import RequestLimits
from backstory.serving.process import port_taken
from backstory.serving.settings import ServerSettings

log = logging.getLogger(__name__)

LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
# Clients find new replicas only when a connection closes. Running calls are left to finish.
_CONNECTION_AGE_MS = 300_000

Authenticate = Callable[[Mapping[str, str | bytes]], Awaitable[Call]]
Context = grpc.aio.ServicerContext[Any, Any]


def as_backstory_error(error: Exception) -> BackstoryError:
    """What a caller is told. An unexpected error is logged, and its text withheld."""
    if isinstance(error, BackstoryError):
        return error
    log.error("unexpected error", exc_info=error)
    return BackstoryError(
        "INTERNAL", f"an unexpected error; find run {current_run_id.get()} in the server's log"
    )


class GrpcServer:
    """Serves handlers of the form `async def Method(request, call: Call)`.

    A handler for a streamed response is an async generator; one for a streamed request is given
    an async iterator. It raises `BackstoryError` to fail, and is cancelled when the caller leaves.
    """

    def __init__(
        self,
        name: str,
        settings: ServerSettings,
        authenticate: Authenticate,
        limits: RequestLimits | None = None,
        max_request_bytes: int = MAX_GRPC_BYTES,
    ) -> None:
        self._settings = settings
        self._authenticate = authenticate
        self._limits = limits
        self._service_names: list[str] = []
        self._health = health.aio.HealthServicer()
        self._server = grpc.aio.server(
            options=[
                ("grpc.so_reuseport", 0),
                ("grpc.max_receive_message_length", max_request_bytes),
                ("grpc.max_connection_age_ms", _CONNECTION_AGE_MS),
                ("grpc.http2.min_ping_interval_without_data_ms", 5000),
            ]
        )
        calls = Counter(f"backstory_{name}_rpcs", "Finished gRPC calls.", ["method", "code"])
        seconds = Histogram(
            f"backstory_{name}_rpc_seconds",
            "How long gRPC calls took.",
            ["method"],
            buckets=LATENCY_BUCKETS,
        )
        # `labels` validates and takes a lock each time, which costs more than the counting.
        self._calls, self._seconds = cache(calls.labels), cache(seconds.labels)

    def add(self, service: ServiceDescriptor, *parts: object) -> None:
        """Serves each method of `service` from the one of `parts` that has its name."""
        handlers = {
            method.name: self._handler(method, getattr(part, method.name))
            for method in service.methods
            for part in parts
            if hasattr(part, method.name)
        }
        generic = grpc.method_handlers_generic_handler(service.full_name, handlers)
        self._server.add_generic_rpc_handlers([generic])
        self._service_names.append(service.full_name)

    async def start(self) -> None:
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        names = [*self._service_names, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, self._server)
        self._listen()
        await self.set_serving(True)
        await self._server.start()
        log.info("listening", extra={"grpc": self._settings.grpc_address})

    async def set_serving(self, serving: bool, *names: str) -> None:
        """Sets the health of `names`, or of the server and all its services."""
        states = health_pb2.HealthCheckResponse
        for name in names or ("", *self._service_names):
            await self._health.set(name, states.SERVING if serving else states.NOT_SERVING)

    async def stop(self) -> None:
        """Refuses new calls, and lets running ones finish."""
        await self._health.enter_graceful_shutdown()
        await self._server.stop(self._settings.drain_seconds)

    def _listen(self) -> None:
        settings = self._settings
        try:
            if settings.tls_cert and settings.tls_key:
                pair = (settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())
                credentials = grpc.ssl_server_credentials([pair])
                self._server.add_secure_port(settings.grpc_address, credentials)
            else:
                self._server.add_insecure_port(settings.grpc_address)
        except RuntimeError:
            raise port_taken(settings.grpc_address, "BACKSTORY_GRPC_PORT") from None

    def _handler(self, method: MethodDescriptor, handle: Callable[..., Any]) -> Any:
        request_type = GetMessageClass(method.input_type)

        # Parsed here and not by gRPC, whose own failure says only "Exception deserializing".
        def parse(data: bytes) -> Any:
            try:
                if self._limits:
                    return self._limits.parse(data, request_type)
                return request_type.FromString(data)
            except DecodeError:
                raise InvalidArgument(
                    "BAD_REQUEST",
                    f"the request is not a valid {method.input_type.name}; "
                    "send text as UTF-8, and nest it less deeply",
                ) from None

        async def unary(request: Any, context: Context) -> Any:
            async with self._serving(method, context) as call:
                if method.client_streaming:
                    parsed = (parse(data) async for data in request)
                    return (await handle(parsed, call)).SerializeToString()
                return (await handle(parse(request), call)).SerializeToString()

        async def stream(request: bytes, context: Context) -> None:
            async with (
                self._serving(method, context) as call,
                aclosing(handle(parse(request), call)) as responses,
            ):
                async for response in responses:
                    try:
                        await context.write(response.SerializeToString())
                    except grpc.aio.InternalError:
                        # The caller left during the write.
                        raise asyncio.CancelledError from None

        if method.server_streaming:
            return grpc.unary_stream_rpc_method_handler(stream)
        if method.client_streaming:
            return grpc.stream_unary_rpc_method_handler(unary)
        return grpc.unary_unary_rpc_method_handler(unary)

    @asynccontextmanager
    async def _serving(self, method: MethodDescriptor, context: Context) -> AsyncIterator[Call]:
        started, code = time.monotonic(), grpc.StatusCode.CANCELLED
        try:
            sent: Any = context.invocation_metadata() or ()
            with tracing.request(method.full_name, metadata := dict(sent)):
                call = await self._authenticate(metadata)
                if (remaining := context.time_remaining()) is not None:
                    call = replace(call, deadline=started + remaining)
                current_run_id.set(call.run_id)
                tracing.annotate("backstory.run_id", call.run_id)
                yield call
            code = grpc.StatusCode.OK
        except Exception as failure:
            error = as_backstory_error(failure)
            code = error.code
            await context.abort(code, error.message, to_trailers(error))
        finally:
            self._calls(method.name, code.name).inc()
            self._seconds(method.name).observe(time.monotonic() - started)
