"""Calls to another service, which carry the tenant, the run id, the deadline and cancellation.

Each user's calls go to one replica, whose caches then hold that user. Any other would do as well.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import grpc
from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message import Message

from backstory.errors import ResourceExhausted, Unavailable, from_rpc_error
from backstory.serving.call import PEER_TOKEN_KEY, RUN_ID_KEY, TENANT_KEY, Call
from backstory.serving.replicas import HEALTH_SECONDS, Replica, Replicas
from backstory.serving.settings import ServerSettings
from backstory.serving.tracing import trace_headers

Response = TypeVar("Response", bound=Message)

# A replica gives these before it does any work, so the call can go to the next. One that broke off
# can't: only its caller knows whether a write may be repeated.
_FULL = ("OVERLOADED", "WRITE_QUEUE_FULL")


class Peer:
    """The replicas behind `address`. `method` is an RPC's name in `services`."""

    def __init__(
        self, name: str, address: str, settings: ServerSettings, *services: ServiceDescriptor
    ) -> None:
        self._label = f"the {name} service"
        authority = settings.tls_ca
        credentials = grpc.ssl_channel_credentials(authority.read_bytes()) if authority else None
        self._replicas = Replicas(address, credentials)
        self._token = (
            settings.peer_token.get_secret_value().encode() if settings.peer_token else b""
        )
        self._methods: dict[str, tuple[str, str]] = {}
        for service in services:
            for method in service.methods:
                requests = "stream" if method.client_streaming else "unary"
                responses = "stream" if method.server_streaming else "unary"
                path = f"/{service.full_name}/{method.name}"
                self._methods[method.name] = f"{requests}_{responses}", path

    async def unary(
        self,
        method: str,
        request: Message | AsyncIterable[Message],
        response_type: type[Response],
        call: Call,
    ) -> Response:
        others = await self._replicas.ranked(_affinity(request, call))
        while True:
            replica = await self._take(others)
            try:
                with self._calling(replica):
                    reply = await self._start(replica, method, request, call)
                return response_type.FromString(reply)
            except ResourceExhausted as refusal:
                if not (others and refusal.reason in _FULL and isinstance(request, Message)):
                    raise

    async def stream(
        self, method: str, request: Message, response_type: type[Response], call: Call
    ) -> AsyncGenerator[Response, None]:
        """Use it under `contextlib.aclosing`, so that leaving early cancels the call at once."""
        others = await self._replicas.ranked(_affinity(request, call))
        while True:
            replica = await self._take(others)
            responses = self._start(replica, method, request, call)
            try:
                with self._calling(replica):
                    async for data in responses:
                        others.clear()
                        yield response_type.FromString(data)
                return
            except ResourceExhausted as refusal:
                if not (others and refusal.reason in _FULL):
                    raise
            finally:
                responses.cancel()

    async def is_serving(self, timeout: float = HEALTH_SECONDS, service: str = "") -> bool:
        """Whether any replica is."""
        replicas = await self._replicas.ranked()
        checks = [asyncio.create_task(one.is_serving(timeout, service)) for one in replicas]
        try:
            for check in asyncio.as_completed(checks):
                if await check:
                    return True
            return False
        finally:
            for task in checks:
                task.cancel()

    async def close(self) -> None:
        await self._replicas.close()

    async def _take(self, ranked: list[Replica]) -> Replica:
        """Removes replicas up to the first that connects, or the last, which then says why not."""
        if not ranked:
            raise Unavailable(
                "UNREACHABLE",
                f"{self._label} can't be reached, since DNS has no address for it; "
                "check that it is running, and retry",
            )
        while True:
            replica = ranked.pop(0)
            if not ranked or await replica.connects():
                return replica
            replica.is_well = False

    @contextmanager
    def _calling(self, replica: Replica) -> Iterator[None]:
        replica.running_calls += 1
        try:
            yield
        except grpc.aio.AioRpcError as failure:
            raise from_rpc_error(failure, self._label) from None
        finally:
            replica.running_calls -= 1

    def _start(self, replica: Replica, method: str, request: object, call: Call) -> Any:
        metadata = (
            (TENANT_KEY, call.tenant.encode()),
            (RUN_ID_KEY, call.run_id),
            (PEER_TOKEN_KEY, self._token),
            *trace_headers(),
        )
        if (stub := replica.stubs.get(method)) is None:
            kind, path = self._methods[method]
            stub = getattr(replica.channel, kind)(path, lambda sent: sent.SerializeToString())
            replica.stubs[method] = stub
        return stub(request, timeout=call.time_remaining(), metadata=metadata)


def _affinity(request: object, call: Call) -> bytes:
    """Whose data the request is about, if anyone's. `BeginTurn` names its user in `context`."""
    about = getattr(request, "context", request)
    owner = getattr(about, "user_id", "") or getattr(about, "collection", "")
    return f"\0{call.tenant}\0{owner}".encode() if owner else b""
