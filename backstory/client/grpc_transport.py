"""Calls the gateway's gRPC port."""

from collections.abc import AsyncGenerator
from functools import cached_property
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message_factory import GetMessageClass

from backstory.client.transport import Endpoint, Request, route
from backstory.errors import BackstoryError, InvalidArgument, from_rpc_error

_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.enable_http_proxy", 0),
    # A restarted server should be found in a moment; the default backs off to two minutes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
]


class GrpcTransport:
    def __init__(self, endpoint: Endpoint, *, blocking: bool) -> None:
        self._endpoint = endpoint
        self._blocking = blocking

    # Opened on first use, because an asynchronous channel belongs to the loop that made it.
    @cached_property
    def _channel(self) -> Any:
        library: Any = grpc if self._blocking else grpc.aio
        target, ca_file = self._endpoint.host_and_port, self._endpoint.ca_file
        if self._endpoint.scheme == "grpc":
            return library.insecure_channel(target, _OPTIONS)
        roots = Path(ca_file).read_bytes() if ca_file else None
        return library.secure_channel(target, grpc.ssl_channel_credentials(roots), _OPTIONS)

    async def replies(
        self, method: MethodDescriptor, request: Request, timeout: float | None
    ) -> AsyncGenerator[Any, None]:
        sending = "stream" if method.client_streaming else "unary"
        receiving = "stream" if method.server_streaming else "unary"
        start = getattr(self._channel, f"{sending}_{receiving}")(
            route(method),
            GetMessageClass(method.input_type).SerializeToString,
            GetMessageClass(method.output_type).FromString,
        )
        try:
            call = start(request, timeout=timeout, metadata=tuple(self._endpoint.headers.items()))
            if not method.server_streaming:
                yield call if self._blocking else await call
                return
            try:
                if self._blocking:
                    for reply in call:
                        yield reply
                else:
                    async for reply in call:
                        yield reply
            finally:
                call.cancel()
        except grpc.RpcError as failure:
            raise self._error(failure) from None

    def _error(self, failure: Any) -> BackstoryError:
        error = from_rpc_error(failure, f"Backstory at {self._endpoint.url}")
        if error.reason == "UNREACHABLE":
            return self._endpoint.unreachable(failure.details())
        if error.reason == "RESOURCE_EXHAUSTED" and "larger than max" in error.message:
            # gRPC's own status suggests a passing overload, and resending would never help.
            return InvalidArgument("REQUEST_TOO_LARGE", f"{error}; send less in one call")
        return error

    async def close(self) -> None:
        closing = self._channel.close()
        if not self._blocking:
            await closing
