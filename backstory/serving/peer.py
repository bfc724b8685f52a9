"""Calls to another service, which carry the tenant, the run id, the deadline and cancellation."""

from collections.abc import AsyncGenerator, AsyncIterable
from typing import Any, TypeVar, cast

import grpc
from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message import Message
from grpc_health.v1 import health_pb2, health_pb2_grpc

from backstory.errors import from_rpc_error
from backstory.serving.call import MAX_GRPC_BYTES, PEER_TOKEN_KEY, RUN_ID_KEY, TENANT_KEY, Call
from backstory.serving.settings import ServerSettings

Response = TypeVar("Response", bound=Message)

_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_GRPC_BYTES),
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.enable_http_proxy", 0),
    # A restarted peer should be found in a moment; the default backs off to two minutes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    # A peer whose machine vanished closes no connection.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
]


class Peer:
    """A channel to every replica behind `address`. `method` is an RPC's name in `services`."""

    def __init__(
        self, name: str, address: str, settings: ServerSettings, *services: ServiceDescriptor
    ) -> None:
        self._label = f"the {name} service"
        if settings.tls_ca:
            credentials = grpc.ssl_channel_credentials(settings.tls_ca.read_bytes())
            self._channel = grpc.aio.secure_channel(address, credentials, _OPTIONS)
        else:
            self._channel = grpc.aio.insecure_channel(address, _OPTIONS)
        self._token = (
            settings.peer_token.get_secret_value().encode() if settings.peer_token else b""
        )
        self._methods: dict[str, Any] = {}
        for service in services:
            for method in service.methods:
                requests = "stream" if method.client_streaming else "unary"
                responses = "stream" if method.server_streaming else "unary"
                self._methods[method.name] = getattr(self._channel, f"{requests}_{responses}")(
                    f"/{service.full_name}/{method.name}", lambda sent: sent.SerializeToString()
                )

    async def unary(
        self,
        method: str,
        request: Message | AsyncIterable[Message],
        response_type: type[Response],
        call: Call,
    ) -> Response:
        try:
            return response_type.FromString(await self._start(method, request, call))
        except grpc.aio.AioRpcError as failure:
            raise from_rpc_error(failure, self._label) from None

    async def stream(
        self, method: str, request: Message, response_type: type[Response], call: Call
    ) -> AsyncGenerator[Response, None]:
        """Use it under `contextlib.aclosing`, so that leaving early cancels the call at once."""
        responses = self._start(method, request, call)
        try:
            async for data in responses:
                yield response_type.FromString(data)
        except grpc.aio.AioRpcError as failure:
            raise from_rpc_error(failure, self._label) from None
        finally:
            responses.cancel()

    async def is_serving(self, timeout: float = 2, service: str = "") -> bool:
        check = cast(Any, health_pb2_grpc.HealthStub(self._channel)).Check
        try:
            reply = await check(health_pb2.HealthCheckRequest(service=service), timeout=timeout)
        except grpc.aio.AioRpcError:
            return False
        return bool(reply.status == health_pb2.HealthCheckResponse.SERVING)

    async def close(self) -> None:
        await self._channel.close()

    def _start(self, method: str, request: object, call: Call) -> Any:
        metadata = (
            (TENANT_KEY, call.tenant.encode()),
            (RUN_ID_KEY, call.run_id),
            (PEER_TOKEN_KEY, self._token),
        )
        return self._methods[method](request, timeout=call.time_remaining(), metadata=metadata)
