"""Every public RPC as `POST /backstory.v1.<Service>/<Method>`. A stream is JSON Lines."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from backstory import errors
from backstory.serving.call import Call
from backstory_gateway.web import proto_json
from backstory_gateway.web.bodies import parse_object, read_lines
from backstory_gateway.web.endpoint import Guard, Stream

# A larger body is parsed in a thread, so that an import doesn't hold up others' reads.
_INLINE_BYTES = 64 * 2**10


def rpc_route(guard: Guard, method: MethodDescriptor, handle: Callable[..., Any]) -> Route:
    request_type = GetMessageClass(method.input_type)

    def parse_now(body: bytes) -> Message:
        return proto_json.parse(parse_object(body, guard.limits), request_type)

    async def parse(body: bytes) -> Message:
        if len(body) <= _INLINE_BYTES:
            return parse_now(body)
        return await asyncio.to_thread(parse_now, body)

    async def serve(request: Request, body: bytes, call: Call) -> ASGIApp:
        if method.server_streaming:
            lines = _lines(handle(await parse(body), call))
            return Stream(lines, "application/jsonl", _error_line)
        if method.client_streaming:
            requests = (await parse(line) async for line in read_lines(request, guard.limits))
            response = await handle(requests, call)
        else:
            response = await handle(await parse(body), call)
        return Response(proto_json.dump(response), media_type="application/json")

    path = f"/{method.containing_service.full_name}/{method.name}"
    return guard.route("POST", path, serve, reads_own_body=method.client_streaming)


async def _lines(responses: AsyncGenerator[Message, None]) -> AsyncGenerator[bytes, None]:
    async with aclosing(responses):
        async for response in responses:
            yield proto_json.dump(response) + b"\n"


def _error_line(error: errors.BackstoryError) -> bytes:
    return to_json(errors.to_json(error)) + b"\n"
