"""The HTTP server around the routes."""

import asyncio
import contextlib
import math
import socket
from collections.abc import Iterator, Sequence

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute
from starlette.types import ASGIApp

from backstory import errors
from backstory.errors import InvalidArgument, NotFound
from backstory.serving.process import port_taken
from backstory_gateway.settings import GatewaySettings
from backstory_gateway.web.endpoint import json_response

# Longer than the idle timeouts of load balancers and clients, so that they close first.
_KEEP_ALIVE_SECONDS = 75


class HttpServer(uvicorn.Server):
    def __init__(self, routes: Sequence[BaseRoute], settings: GatewaySettings) -> None:
        super().__init__(
            uvicorn.Config(
                _application(routes, settings),
                http="httptools",
                ws="none",
                lifespan="off",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=math.ceil(settings.drain_seconds),
                ssl_certfile=settings.tls_cert,
                ssl_keyfile=settings.tls_key,
            )
        )
        try:
            self.config.load()
        except OSError as unusable:
            raise InvalidArgument(
                "BAD_SETTING",
                f"BACKSTORY_TLS_CERT and BACKSTORY_TLS_KEY are not a pair in PEM ({unusable})",
            ) from None
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        try:
            self._socket = socket.create_server(
                (settings.host, settings.http_port),
                family=family,
                dualstack_ipv6=settings.host == "::",
            )
        except OSError:
            address = f"{settings.host}:{settings.http_port}"
            raise port_taken(address, "BACKSTORY_HTTP_PORT") from None

    def start(self) -> None:
        self._serving = asyncio.create_task(self.serve([self._socket]))

    async def stop(self) -> None:
        """Refuses new connections, and lets running requests finish."""
        self.should_exit = True
        await self._serving
        # Requests still running at the timeout were cancelled. Wait for their clean-up, which
        # stores the part of an answer that the client saw.
        await asyncio.gather(*self.server_state.tasks, return_exceptions=True)

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        # Uvicorn must not handle signals itself: the gateway stops HTTP and gRPC together.
        yield


def _application(routes: Sequence[BaseRoute], settings: GatewaySettings) -> ASGIApp:
    app = Starlette(routes=routes, exception_handlers={HTTPException: _no_route})
    if not settings.allowed_origins:
        return app
    return CORSMiddleware(
        app,
        allow_origins=settings.allowed_origins,
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],
        expose_headers=["retry-after", "www-authenticate", "x-request-id"],
    )


async def _no_route(request: Request, failure: Exception) -> Response:
    assert isinstance(failure, HTTPException)
    error = NotFound(
        "ROUTE_NOT_FOUND",
        f"there is no route {request.method} {request.scope['path'][:200]}; "
        "an RPC is POST /backstory.v1.<Service>/<Method>, and OpenAI's base URL ends in /v1",
    )
    return json_response(errors.to_json(error), failure.status_code, failure.headers)
