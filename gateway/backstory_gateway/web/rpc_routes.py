"""Every public RPC as `POST /backstory.v1.<Service>/<Method>`. A stream is JSON Lines."""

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
from backstory_gateway.web.bodies import parse_request, read_lines
from backstory_gateway.web.endpoint import Guard, Stream


def rpc_route(guard: Guard, method: MethodDescriptor, handle: Callable[..., Any]) -> Route:
    request_type = GetMessageClass(method.input_type)

    async def parse(body: bytes) -> Message:
        return await guard.workers.parse(parse_request, body, request_type, guard.limits)

    async def serve(request: Request, body: bytes, call: Call) -> ASGIApp:
        if method.server_streaming:
            lines = _lines(handle(await parse(body), call))
            return Stream(lines, "application/jsonl", _error_line)
        if method.client_streaming:
            requests = (await parse(line) async for line in read_lines(request, guard.limits))
            response = await handle(requests, call)
        else:
            response = await handle(await parse(body), call)
        return Response(await guard.workers.dump(response), media_type="application/json")

    path = f"/{method.containing_service.full_name}/{method.name}"
    return guard.route(
        "POST",
        path,
        serve,
        reads_own_body=method.client_streaming,
        is_search=method.name == "Search",
    )


async def _lines(responses: AsyncGenerator[Message, None]) -> AsyncGenerator[bytes, None]:
    async with aclosing(responses):
        async for response in responses:
            yield proto_json.dump(response) + b"\n"


def _error_line(error: errors.BackstoryError) -> bytes:
    return to_json(errors.to_json(error)) + b"\n"
