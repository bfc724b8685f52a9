"""Calls by method name, with a deadline, retries where they are safe, and paging."""

import asyncio
import os
import random
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from google.protobuf.descriptor import MethodDescriptor

from backstory.client.grpc_transport import GrpcTransport
from backstory.client.transport import Endpoint, Request, Transport
from backstory.errors import BackstoryError, InvalidArgument, Unavailable
from backstory.v1 import chat_pb2, memory_pb2

_METHODS: dict[str, MethodDescriptor] = {
    method.name: method
    for contract in (memory_pb2, chat_pb2)
    for service in contract.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}
# The reads, and the one write that changes nothing when it is sent again.
_REPEATABLE = ("Assemble", "Fetch", "Get", "List", "Search", "PutDocument")
_RETRY_PAUSES = (0.1, 0.3, 0.9, 2.0)


class Connection:
    def __init__(
        self,
        url: str | None,
        api_key: str | None,
        ca_file: str | os.PathLike[str] | None,
        timeout: float,
        *,
        blocking: bool,
    ) -> None:
        endpoint = Endpoint.parse(
            url or os.environ.get("BACKSTORY_URL") or "127.0.0.1:50051",
            os.environ.get("BACKSTORY_API_KEY", "") if api_key is None else api_key,
            ca_file,
        )
        self._timeout = timeout
        self._blocking = blocking
        self._transport: Transport
        if endpoint.is_grpc:
            self._transport = GrpcTransport(endpoint, blocking=blocking)
        else:
            from backstory.client.json_transport import JsonTransport  # httpx is slow to import

            self._transport = JsonTransport(endpoint, blocking=blocking)

    async def call(self, name: str, request: Request, timeout: float | None = None) -> Any:
        deadline = time.monotonic() + (timeout or self._timeout)
        # A write whose reply was lost may have happened: only a retry key makes resending safe.
        safe = name.startswith(_REPEATABLE) or bool(getattr(request, "request_id", None))
        for pause in _RETRY_PAUSES if safe else ():
            try:
                return await self._attempt(name, request, deadline)
            except BackstoryError as error:
                wait = error.retry_after or pause * random.uniform(0.75, 1.25)
                passing = isinstance(error, Unavailable) or error.retry_after
                if not passing or time.monotonic() + wait >= deadline:
                    raise
            await self._sleep(wait)
        return await self._attempt(name, request, deadline)

    async def pages(self, name: str, request: Any, field: str) -> AsyncGenerator[Any, None]:
        """The items under `field`, of page after page."""
        while True:
            page = await self.call(name, request)
            for item in getattr(page, field):
                yield item
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def stream(
        self, name: str, request: Request, timeout: float | None
    ) -> AsyncGenerator[Any, None]:
        """One attempt at a call, without a deadline unless one is given."""
        return self._transport.replies(_method(name), request, timeout)

    async def close(self) -> None:
        await self._transport.close()

    async def _attempt(self, name: str, request: Request, deadline: float) -> Any:
        if _method(name).server_streaming or _method(name).client_streaming:
            raise InvalidArgument("STREAMING_METHOD", f"{name} streams; use its own client method")
        remaining = max(deadline - time.monotonic(), 0.001)
        async with aclosing(self.stream(name, request, remaining)) as replies:
            return await anext(replies)

    async def _sleep(self, seconds: float) -> None:
        if self._blocking:
            time.sleep(seconds)  # noqa: ASYNC251 - there is no event loop to hold up
        else:
            await asyncio.sleep(seconds)


def _method(name: str) -> MethodDescriptor:
    if name not in _METHODS:
        raise InvalidArgument("UNKNOWN_METHOD", f"no method {name!r}; use {', '.join(_METHODS)}")
    return _METHODS[name]
