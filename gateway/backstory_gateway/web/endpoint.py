"""What surrounds every guarded HTTP route: the caller, cancellation, errors and metrics."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from backstory import errors
from backstory.errors import BackstoryError
from backstory.serving import tracing
from backstory.serving.call import Call, current_run_id
from backstory.serving.server import as_backstory_error
from backstory_gateway import metrics
from backstory_gateway.access.browsers import refuse_foreign_pages
from backstory_gateway.access.callers import require
from backstory_gateway.access.credentials import Credentials
from backstory_gateway.access.limits import Limits
from backstory_gateway.access.scopes import scope_of_route
from backstory_gateway.settings import GatewaySettings
from backstory_gateway.web.bodies import read_body
from backstory_gateway.web.workers import Workers

# Given the request, its body and the caller; returns the response.
Handler = Callable[[Request, bytes, Call], Awaitable[ASGIApp]]

_CLIENT_LEFT = 499
# `labels` validates and takes a lock each time, which costs more than the counting.
_requests, _seconds = cache(metrics.HTTP_REQUESTS.labels), cache(metrics.HTTP_SECONDS.labels)


def json_response(
    content: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(to_json(content), status, headers, "application/json")


def error_response(error: BackstoryError, body: object = None) -> Response:
    response = json_response(body or errors.to_json(error), error.http_status)
    if error.retry_after:
        response.headers["retry-after"] = str(math.ceil(error.retry_after))
    if error.http_status == 401:
        response.headers["www-authenticate"] = "Bearer"
    return response


@dataclass(frozen=True)
class Stream:
    """A streamed response. A failure before the first chunk still gets a status of its own."""

    chunks: AsyncGenerator[bytes, None]
    media_type: str
    encode_failure: Callable[[BackstoryError], bytes]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self.chunks):
            first, last = await anext(self.chunks, b""), b""
            headers = [
                (b"content-type", self.media_type.encode()),
                (b"cache-control", b"no-store"),
                (b"x-accel-buffering", b"no"),  # or nginx holds the chunks back
            ]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body", "body": first, "more_body": True})
            try:
                async for chunk in self.chunks:
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
            except Exception as failure:
                last = self.encode_failure(_counted(failure))
            await send({"type": "http.response.body", "body": last})


@dataclass(frozen=True)
class Guard:
    """Makes the routes that only admitted callers reach."""

    settings: GatewaySettings
    credentials: Credentials
    limits: Limits
    workers: Workers

    def route(self, methods: str, path: str, handler: Handler, **options: Any) -> Route:
        return Route(path, _Endpoint(self, path, handler, **options), methods=methods.split())

    async def admit(self, request: Request) -> Call:
        if not self.credentials.required:
            refuse_foreign_pages(request.headers, self.settings)
        return await self.credentials.authenticate(request.headers)


@dataclass(frozen=True)
class _Endpoint:
    guard: Guard
    path: str
    handler: Handler
    fail: Callable[[BackstoryError], Response] = error_response
    reads_own_body: bool = False
    # The body holds no more than a search does, so a large one is refused unread.
    is_search: bool = False
    # Gives the `WWW-Authenticate` header of a 401, where that says more than `Bearer`.
    challenge: Callable[[Request], str] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        with tracing.request(f"{request.method} {self.path}", request.headers):
            await self._serve(request, send)

    async def _serve(self, request: Request, send: Send) -> None:
        scope, receive = request.scope, request.receive
        started, status, run_id = time.monotonic(), _CLIENT_LEFT, ""

        async def send_and_note(message: Any) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                if run_id:
                    message["headers"] = [*message["headers"], (b"x-request-id", run_id.encode())]
            await send(message)

        try:
            current_run_id.set("")
            call = await self.guard.admit(request)
            current_run_id.set(run_id := call.run_id)
            require(scope_of_route(request.method, self.path), self.path, call)
            if self.reads_own_body:
                await (await self.handler(request, b"", call))(scope, receive, send_and_note)
                return
            body = await read_body(request, self.guard.limits, self.is_search)
            async with _cancelled_by_disconnect(receive):
                await (await self.handler(request, body, call))(scope, receive, send_and_note)
        except ClientDisconnect:
            pass
        except Exception as failure:
            response = self.fail(_counted(failure))
            if self.challenge and response.status_code == 401:
                response.headers["www-authenticate"] = self.challenge(request)
            await response(scope, receive, send_and_note)
        finally:
            tracing.annotate("backstory.run_id", run_id)
            tracing.annotate("http.response.status_code", status)
            _requests(self.path, status).inc()
            _seconds(self.path).observe(time.monotonic() - started)


def _counted(failure: Exception) -> BackstoryError:
    error = as_backstory_error(failure)
    tracing.note_failure(error)
    metrics.REFUSALS.labels(error.reason).inc()
    return error


@asynccontextmanager
async def _cancelled_by_disconnect(receive: Receive) -> AsyncIterator[None]:
    # An ASGI server lets a handler run on after its client has gone.
    handling = asyncio.current_task()
    assert handling

    async def watch() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        handling.cancel()

    watcher = asyncio.create_task(watch())
    try:
        yield
    except asyncio.CancelledError:
        if not watcher.done() or handling.uncancel():
            raise
    finally:
        watcher.cancel()
