"""Puts the gateway together: its peers, the two public services, and the doors onto them."""

import asyncio
import logging
from types import SimpleNamespace

import httpx
from starlette.routing import BaseRoute

from backstory.errors import InvalidArgument
from backstory.serving.peer import Peer
from backstory.serving.process import wait_for_stop_signal
from backstory.serving.server import GrpcServer
from backstory.v1 import inference_pb2, turn_pb2
from backstory_gateway import console
from backstory_gateway.access.credentials import Credentials, CredentialSettings
from backstory_gateway.access.limits import Limits, TenantQuota
from backstory_gateway.agents.catalogue import Catalogue
from backstory_gateway.chat.service import CHAT_SERVICE, ChatService
from backstory_gateway.chat.threads import Threads
from backstory_gateway.chat.turn import Turns
from backstory_gateway.memory_api import MEMORY_SERVICE, MemoryApi
from backstory_gateway.openai.routes import openai_routes
from backstory_gateway.settings import GatewaySettings
from backstory_gateway.web.endpoint import Guard
from backstory_gateway.web.mcp import McpDoor
from backstory_gateway.web.memories import memories_routes
from backstory_gateway.web.openapi import OPENAPI_ROUTE
from backstory_gateway.web.probes import Probes
from backstory_gateway.web.rpc_routes import rpc_route
from backstory_gateway.web.server import HttpServer
from backstory_gateway.web.workers import Workers

log = logging.getLogger(__name__)

_TURN_SERVICE = turn_pb2.DESCRIPTOR.services_by_name["TurnService"]
_INFERENCE_SERVICE = inference_pb2.DESCRIPTOR.services_by_name["InferenceService"]


class Gateway:
    def __init__(
        self, settings: GatewaySettings, credential_settings: CredentialSettings, limits: Limits
    ) -> None:
        credentials = Credentials(credential_settings)
        if not (credentials.required or settings.is_loopback or settings.allow_anonymous):
            raise InvalidArgument(
                "BAD_SETTING",
                f"on {settings.host} anyone could read every user's memory; set "
                "BACKSTORY_API_KEYS or the JWT settings, or BACKSTORY_ALLOW_ANONYMOUS=true",
            )
        agents = Catalogue(settings.agents)

        memory = Peer("memory", settings.memory_address, settings, MEMORY_SERVICE, _TURN_SERVICE)
        inference = None
        if settings.inference_address:
            inference = Peer("inference", settings.inference_address, settings, _INFERENCE_SERVICE)

        requests = TenantQuota(limits, "max_requests_per_tenant", "requests")
        streams = TenantQuota(limits, "max_streams_per_tenant", "streams")
        named = frozenset(name for a in agents for name in a.preset.memory.recall.collections)
        memory_api = MemoryApi(memory, limits, requests, streams, named)
        self._threads = Threads(memory, settings.grpc_address)
        turns = Turns(self._threads, inference, memory_api, streams)
        self.chat = ChatService(agents, turns)
        self._services = {
            MEMORY_SERVICE: SimpleNamespace(**memory_api.handlers()),
            CHAT_SERVICE: self.chat,
        }

        self._guard = guard = Guard(settings, credentials, limits, Workers())
        self._mcp = McpDoor(guard, memory_api)
        scraper = httpx.AsyncClient(timeout=5, trust_env=False)
        self._probes = Probes(memory, inference, settings.metrics_urls, scraper)
        self.routes: list[BaseRoute] = [
            *(
                rpc_route(guard, method, getattr(handlers, method.name))
                for service, handlers in self._services.items()
                for method in service.methods
            ),
            *openai_routes(guard, agents, turns),
            *memories_routes(guard, memory_api),
            self._mcp.route,
            *self._probes.routes(),
            OPENAPI_ROUTE,
            *console.routes(),
        ]

    async def serve(self) -> None:
        """Serves until SIGINT or SIGTERM, then lets running calls finish."""
        guard, settings = self._guard, self._guard.settings
        http = HttpServer(self.routes, settings)
        limits = guard.limits
        grpc = GrpcServer(
            "gateway", settings, guard.credentials.authenticate, limits, limits.max_request_bytes
        )
        for service, handlers in self._services.items():
            grpc.add(service, handlers)

        await grpc.start()
        async with self._mcp.endpoint.running():
            http.start()
            log.info("listening", extra={"http": f"{settings.host}:{settings.http_port}"})
            await wait_for_stop_signal()
            self._probes.draining = True
            await asyncio.gather(http.stop(), grpc.stop())
        guard.workers.close()
        await self._threads.drain()
