"""Reads JSON request bodies, within the limits on size and depth."""

import json
import math
import re
from collections.abc import AsyncIterator
from typing import Any

from google.protobuf.message import Message
from pydantic_core import to_json
from starlette.requests import Request

from backstory.errors import InvalidArgument
from backstory.nesting import is_deeper
from backstory.v1.transcript_pb2 import AppendMessagesRequest
from backstory_gateway.access.limits import Limits
from backstory_gateway.web import proto_json

_SURROGATE = re.compile("[\ud800-\udfff]")


async def read_body(request: Request, limits: Limits, is_search: bool) -> bytes:
    def check(size: int) -> None:
        limits.check_request_size(size)
        if is_search:
            limits.check_search_size(size)

    check(int(request.headers.get("content-length", 0)))
    chunks, size = [], 0
    async for chunk in request.stream():
        check(size := size + len(chunk))
        chunks.append(chunk)
    return b"".join(chunks)


async def read_lines(request: Request, limits: Limits) -> AsyncIterator[bytes]:
    """The lines of a body of any length. The size limit holds for each."""
    line = bytearray()
    async for chunk in request.stream():
        for piece in chunk.splitlines(keepends=True):
            line += piece
            limits.check_request_size(len(line))
            if piece.endswith(b"\n"):
                if line.strip():
                    yield bytes(line)
                line.clear()
    if line.strip():
        yield bytes(line)


def parse_request(body: bytes, request_type: type[Message], limits: Limits) -> Message:
    """An RPC's request, if it is within the limits."""
    fields = parse_object(body, limits)
    messages = fields.get("messages")
    if request_type is AppendMessagesRequest and isinstance(messages, list):
        limits.check_append(messages, _source_id)
    limits.check_json(fields)
    request = proto_json.parse(fields, request_type)
    limits.check(request)
    return request


def _source_id(message: object) -> object:
    return isinstance(message, dict) and (message.get("source_id") or message.get("sourceId"))


def check_message(body: bytes, limits: Limits) -> None:
    """Checks an MCP message, which its SDK then parses on the event loop."""
    limits.check_query(len(to_json(parse_object(body, limits))))


def parse_object(body: bytes, limits: Limits) -> dict[str, Any]:
    """An empty body is an empty object."""
    too_deep = False
    try:
        fields = _DECODER.decode(body.decode("utf-8-sig") or "{}")
    except RecursionError:
        fields, too_deep = {}, True
    except ValueError as invalid:
        raise InvalidArgument("BAD_JSON", f"the body is not JSON in UTF-8: {invalid}") from None
    if not isinstance(fields, dict):
        raise InvalidArgument("BAD_JSON", "the body must be a JSON object, in braces")
    if too_deep or is_deeper(fields, limits.max_json_depth):
        raise InvalidArgument("JSON_TOO_DEEP", limits.refusal("max_json_depth", "levels of JSON"))
    if b"\\ud" in body or b"\\uD" in body:
        _refuse_surrogates(fields, "")
    return fields


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:40]} is not a finite number")
    return number


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)


def _refuse_surrogates(value: object, path: str) -> None:
    if isinstance(value, dict):
        for key, child in value.items():
            _refuse_surrogates(key, f"a key of {path or 'the body'}")
            _refuse_surrogates(child, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for index, child in enumerate(value):
            _refuse_surrogates(child, f"{path}[{index}]")
    elif isinstance(value, str) and _SURROGATE.search(value):
        raise InvalidArgument(
            "LONE_SURROGATE",
            f"{path} holds a lone surrogate, which is half of a character; "
            "cut text between characters, or replace it with U+FFFD",
        )
