"""How the memory and inference services listen: gRPC for their peers, HTTP for probes."""

import asyncio
import hmac
import socket
import threading
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from http.server import ThreadingHTTPServer
from typing import Any

from google.protobuf.descriptor import MethodDescriptor
from prometheus_client import MetricsHandler

from backstory.errors import DeadlineExceeded, InvalidArgument, Unauthenticated
from backstory.serving.call import (
    DEFAULT_TENANT,
    PEER_TOKEN_KEY,
    RUN_ID_KEY,
    TENANT_KEY,
    Call,
    new_run_id,
)
from backstory.serving.limits import RequestLimits
from backstory.serving.process import port_taken, wait_for_stop_signal
from backstory.serving.server import GrpcServer
from backstory.serving.settings import ServerSettings

_READINESS_INTERVAL_SECONDS = 1
# For a call that brings no deadline. One through the gateway always brings one.
_DEFAULT_SECONDS = 300
# A call is given up a little early, so that its error arrives before the caller stops listening.
_SHARE_OF_DEADLINE = 0.95


class InnerServer(GrpcServer):
    """Make it before loading anything slow: `/livez` answers from then on."""

    def __init__(
        self, name: str, settings: ServerSettings, limits: RequestLimits | None = None
    ) -> None:
        if not settings.is_loopback and settings.peer_token is None:
            raise InvalidArgument(
                "PEER_TOKEN_MISSING",
                f"on {settings.host} anyone could call the {name} service; "
                "give all three services the same BACKSTORY_PEER_TOKEN",
            )
        super().__init__(name, settings, self._accept_peer, limits)
        self._token = (
            settings.peer_token.get_secret_value().encode() if settings.peer_token else b""
        )
        self._ready = threading.Event()
        _serve_probes(settings, self._ready)

    async def run(
        self,
        is_ready: Callable[[], Awaitable[bool]] | None = None,
        parts: Mapping[str, Callable[[], bool]] = {},
    ) -> None:
        """Serves until SIGINT or SIGTERM, then drains. `is_ready` drives health and `/readyz`.

        Each of `parts` is a health service of its own.
        """

        async def report_parts() -> None:
            for name, works in parts.items():
                await self.set_serving(works(), name)

        await report_parts()
        await self.start()
        self._ready.set()
        stop = asyncio.create_task(wait_for_stop_signal())
        while not (await asyncio.wait([stop], timeout=_READINESS_INTERVAL_SECONDS))[0]:
            if is_ready and (ready := await is_ready()) != self._ready.is_set():
                (self._ready.set if ready else self._ready.clear)()
                await self.set_serving(ready)
            await report_parts()
        self._ready.clear()
        await self.stop()

    def _handler(self, method: MethodDescriptor, handle: Callable[..., Any]) -> Any:
        # A stream lasts as long as its data does, and has a deadline only if its caller sets one.
        is_stream = method.client_streaming or method.server_streaming
        return super()._handler(method, handle if is_stream else partial(_by_deadline, handle))

    async def _accept_peer(self, metadata: Mapping[str, str | bytes]) -> Call:
        token, tenant = metadata.get(PEER_TOKEN_KEY, b""), metadata.get(TENANT_KEY, b"")
        assert isinstance(token, bytes) and isinstance(tenant, bytes)  # as all `-bin` keys are
        if self._token and not hmac.compare_digest(token, self._token):
            raise Unauthenticated(
                "NOT_A_PEER",
                "this service answers only its peers; call the gateway, "
                "or give all three services the same BACKSTORY_PEER_TOKEN",
            )
        run_id = str(metadata.get(RUN_ID_KEY) or new_run_id())
        return Call(tenant.decode() or DEFAULT_TENANT, run_id)


async def _by_deadline(handle: Callable[..., Any], request: Any, call: Call) -> Any:
    """Cancels the handler at the call's deadline, which ends whatever wait it is in."""
    remaining = call.time_remaining()
    seconds = _DEFAULT_SECONDS if remaining is None else remaining * _SHARE_OF_DEADLINE
    try:
        async with asyncio.timeout(seconds) as limit:
            return await handle(request, replace(call, deadline=time.monotonic() + seconds))
    except TimeoutError as late:
        if not limit.expired():
            raise
        awaited = getattr(late.__cause__, "__notes__", None)
        raise DeadlineExceeded(
            "DEADLINE_EXCEEDED",
            f"the call ran out of time after {seconds:.1f} s"
            + (f", waiting for {awaited[0]}" if awaited else "")
            + "; retry with a longer deadline, and with the same request_id for a write",
        ) from None


def _serve_probes(settings: ServerSettings, ready: threading.Event) -> None:
    class Handler(MetricsHandler):
        def do_GET(self) -> None:
            if self.path.startswith("/metrics"):
                super().do_GET()
                return
            statuses = {"/livez": 200, "/readyz": 200 if ready.is_set() else 503}
            self.send_response(statuses.get(self.path, 404))
            self.end_headers()

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET

    try:
        server = Server((settings.host, settings.http_port), Handler)
    except OSError:
        raise port_taken(f"{settings.host}:{settings.http_port}", "BACKSTORY_HTTP_PORT") from None
    threading.Thread(target=server.serve_forever, name="probes", daemon=True).start()
