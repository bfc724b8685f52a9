"""`MemoryService` as the public sees it: each call is checked, audited and passed on."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import Any

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message_factory import GetMessageClass

from backstory.errors import PermissionDenied
from backstory.serving.call import Call
from backstory.serving.peer import Peer
from backstory.v1 import memory_pb2
from backstory_gateway.access.audit import AuditLog, is_audited
from backstory_gateway.access.callers import actor_of
from backstory_gateway.access.limits import Limits, TenantQuota, within
from backstory_gateway.access.scopes import confine, withhold

MEMORY_SERVICE = memory_pb2.DESCRIPTOR.services_by_name["MemoryService"]


@dataclass(frozen=True)
class MemoryApi:
    memory: Peer
    audit: AuditLog
    limits: Limits
    requests: TenantQuota
    streams: TenantQuota
    # Those that a preset names, and so any user may read.
    open_collections: frozenset[str]

    def handlers(self) -> dict[str, Callable[..., Any]]:
        """One for every method of the contract, so that a new one is guarded like the rest."""
        return {method.name: self._handler(method) for method in MEMORY_SERVICE.methods}

    async def by_name(self, method: str, request: Any, call: Call) -> Any:
        return await self._handler(MEMORY_SERVICE.methods_by_name[method])(request, call)

    def _handler(self, method: MethodDescriptor) -> Callable[..., Any]:
        forward: Callable[..., Any] = self._unary
        if method.server_streaming:
            forward = self._download
        elif method.client_streaming:
            forward = self._upload
        return partial(forward, method.name, GetMessageClass(method.output_type))

    def _admit(self, method: str, request: Any, call: Call) -> None:
        try:
            confine(method, request, call)
        except PermissionDenied as refusal:
            if is_audited(method, request):
                self.audit.note_refusal(call.tenant, actor_of(call), method, refusal.reason)
            raise

    async def _unary(self, method: str, response_type: Any, request: Any, call: Call) -> Any:
        self._admit(method, request, call)
        with self.requests.place(call.tenant):
            call = within(call, self.limits.request_timeout_seconds)
            async with self.audit.recording(method, request, call):
                response = await self.memory.unary(method, request, response_type, call)
        withhold(response, call, self.open_collections)
        return response

    async def _download(
        self, method: str, response_type: Any, request: Any, call: Call
    ) -> AsyncGenerator[Any, None]:
        self._admit(method, request, call)
        with self.streams.place(call.tenant):
            responses = self.memory.stream(method, request, response_type, call)
            async with self.audit.recording(method, request, call), aclosing(responses):
                async for response in responses:
                    yield response

    async def _upload(
        self, method: str, response_type: Any, requests: AsyncIterator[Any], call: Call
    ) -> Any:
        # gRPC reads the requests in a task of its own, and turns a failure there into a bare
        # cancel. So the failure is kept, and raised here.
        failures: list[Exception] = []

        async def checked() -> AsyncIterator[Any]:
            try:
                async for request in requests:
                    confine(method, request, call)
                    yield request
            except Exception as failure:
                failures.append(failure)
                raise asyncio.CancelledError from None

        with self.streams.place(call.tenant):
            try:
                return await self.memory.unary(method, checked(), response_type, call)
            finally:
                if failures:
                    raise failures[0]
