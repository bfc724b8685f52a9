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
from backstory.v1 import turn_pb2
from backstory_gateway import console, metrics
from backstory_gateway.access.audit import AUDIT_SERVICE, AuditLog
from backstory_gateway.access.credentials import Credentials, CredentialSettings
from backstory_gateway.access.limits import Limits, TenantQuota
from backstory_gateway.access.reports import Reports
from backstory_gateway.access.scopes import writing
from backstory_gateway.access.usage import USAGE_SERVICE, MeteredInference
from backstory_gateway.agents.catalogue import Catalogue
from backstory_gateway.chat.service import CHAT_SERVICE, ChatService
from backstory_gateway.chat.threads import Threads
from backstory_gateway.chat.turn import Turns
from backstory_gateway.memory_api import MEMORY_SERVICE, MemoryApi
from backstory_gateway.openai.routes import openai_routes
from backstory_gateway.settings import GatewaySettings
from backstory_gateway.web.endpoint import Guard
from backstory_gateway.web.mcp import McpDoor
from backstory_gateway.web.mcp_issuer import McpIssuer
from backstory_gateway.web.memories import memories_routes
from backstory_gateway.web.openapi import OPENAPI_ROUTE
from backstory_gateway.web.probes import Probes
from backstory_gateway.web.rpc_routes import rpc_route
from backstory_gateway.web.server import HttpServer
from backstory_gateway.web.workers import Workers

log = logging.getLogger(__name__)

_TURN_SERVICE = turn_pb2.DESCRIPTOR.services_by_name["TurnService"]


class Gateway:
    def __init__(
        self, settings: GatewaySettings, credential_settings: CredentialSettings, limits: Limits
    ) -> None:
        contracts = MEMORY_SERVICE, _TURN_SERVICE, AUDIT_SERVICE, USAGE_SERVICE
        memory = Peer("memory", settings.memory_address, settings, *contracts)
        self._reports = Reports(memory)
        audit = AuditLog(memory, self._reports)
        credentials = Credentials(credential_settings, audit)
        if not (credentials.required or settings.is_loopback or settings.allow_anonymous):
            raise InvalidArgument(
                "BAD_SETTING",
                f"on {settings.host} anyone could read every user's memory; set "
                "BACKSTORY_API_KEYS or the JWT settings, or BACKSTORY_ALLOW_ANONYMOUS=true",
            )
        agents = Catalogue(settings.agents)

        inference = None
        if settings.inference_address:
            inference = MeteredInference(settings.inference_address, settings, self._reports)

        requests = TenantQuota(limits, "max_requests_per_tenant", "requests")
        streams = TenantQuota(limits, "max_streams_per_tenant", "streams")
        named = frozenset(name for a in agents for name in a.preset.memory.recall.collections)
        memory_api = MemoryApi(memory, audit, limits, requests, streams, named)
        self._threads = Threads(memory, settings.grpc_address)
        turns = Turns(self._threads, inference, memory_api, streams)
        self.chat = ChatService(agents, turns)
        self._services = {
            MEMORY_SERVICE: SimpleNamespace(**memory_api.handlers()),
            CHAT_SERVICE: SimpleNamespace(
                Chat=writing("Chat", self.chat.Chat), ListAgents=self.chat.ListAgents
            ),
        }

        self._guard = guard = Guard(settings, credentials, limits, Workers())
        self._mcp = McpDoor(guard, memory_api, McpIssuer(credential_settings))
        scraper = httpx.AsyncClient(timeout=5, trust_env=False)
        self._probes = Probes(
            memory,
            inference,
            settings.metrics_urls,
            scraper,
            faults=credentials.api_keys.faults,
            names_tenants=settings.is_loopback or not credentials.required,
        )
        self.routes: list[BaseRoute] = [
            *(
                rpc_route(guard, method, getattr(handlers, method.name))
                for service, handlers in self._services.items()
                for method in service.methods
            ),
            *openai_routes(guard, agents, turns),
            *memories_routes(guard, memory_api),
            *self._mcp.routes,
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

        metrics.KEY_FAULTS.set_function(lambda: len(guard.credentials.api_keys.faults()))
        metrics.note_certificates(own=settings.tls_cert, authority=settings.tls_ca)

        await grpc.start()
        reporting = asyncio.create_task(self._reports.run())
        async with self._mcp.endpoint.running():
            http.start()
            log.info("listening", extra={"http": f"{settings.host}:{settings.http_port}"})
            await wait_for_stop_signal()
            self._probes.draining = True
            await asyncio.gather(http.stop(), grpc.stop())
        guard.workers.close()
        await self._threads.drain()
        reporting.cancel()
        await self._reports.close()
