"""Calls the gateway's JSON routes, which pass through any HTTP proxy or port-forward."""

import json
import math
import ssl
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing
from typing import Any

import httpx
from google.protobuf import json_format
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from backstory import errors
from backstory.client.transport import Endpoint, Request, route


class JsonTransport:
    def __init__(self, endpoint: Endpoint, *, blocking: bool) -> None:
        self._endpoint = endpoint
        self._url = endpoint.url
        self._http = (httpx.Client if blocking else httpx.AsyncClient)(
            headers={"content-type": "application/json", **endpoint.headers},
            # Loading the system's certificates takes longer than most calls.
            verify=ssl.create_default_context(cafile=endpoint.ca_file)
            if endpoint.scheme == "https"
            else False,
            trust_env=False,
        )

    async def replies(
        self, method: MethodDescriptor, request: Request, timeout: float | None
    ) -> AsyncGenerator[Any, None]:
        reply_type = GetMessageClass(method.output_type)
        status, unread, answered = 0, bytearray(), False
        deadline = time.monotonic() + (timeout or math.inf)
        try:
            async with aclosing(self._post(self._url + route(method), request, timeout)) as chunks:
                async for status, chunk in chunks:
                    if time.monotonic() > deadline:  # httpx bounds each read, not their sum
                        raise httpx.ReadTimeout("past the deadline")
                    unread += chunk
                    if method.server_streaming and status == 200:
                        *lines, unread = unread.split(b"\n")
                        for line in lines:
                            answered = True
                            yield self._decode(status, line, reply_type())
        except httpx.TimeoutException:
            problem = f"Backstory at {self._url} didn't answer in time; retry with a longer timeout"
            raise errors.DeadlineExceeded("DEADLINE_EXCEEDED", problem) from None
        except httpx.HTTPError as failure:
            raise self._endpoint.unreachable(str(failure) or type(failure).__name__) from None
        if unread or not answered:
            yield self._decode(status, unread, reply_type())

    async def _post(
        self, url: str, request: Request, timeout: float | None
    ) -> AsyncGenerator[tuple[int, bytes], None]:
        """The response's status with each piece of its body, and once before the first."""
        body = _line(request) if isinstance(request, Message) else map(_line, request)
        if isinstance(self._http, httpx.Client):
            with self._http.stream("POST", url, content=body, timeout=timeout) as response:
                yield response.status_code, b""
                for chunk in response.iter_bytes():
                    yield response.status_code, chunk
        else:
            content = body if isinstance(body, bytes) else _asynchronously(body)
            async with self._http.stream("POST", url, content=content, timeout=timeout) as response:
                yield response.status_code, b""
                async for chunk in response.aiter_bytes():
                    yield response.status_code, chunk

    def _decode(self, status: int, text: bytearray, reply: Message) -> Message:
        try:
            body = json.loads(text)
            if status == 200 and "error" not in body:
                return json_format.ParseDict(body, reply, ignore_unknown_fields=True)
            failure = errors.from_json(body)
        except (ValueError, KeyError, TypeError, json_format.ParseError):
            if status in (502, 503, 504):
                failure = self._endpoint.unreachable(f"a proxy answered {status}")
            else:
                failure = errors.BackstoryError(
                    "UNEXPECTED_REPLY",
                    f"{self._url} answered {status}, and not as Backstory does; "
                    "use the HTTP address that `backstory up` prints",
                )
        raise failure

    async def close(self) -> None:
        if isinstance(self._http, httpx.Client):
            self._http.close()
        else:
            await self._http.aclose()


def _line(request: Message) -> bytes:
    return json.dumps(json_format.MessageToDict(request), ensure_ascii=False).encode() + b"\n"


async def _asynchronously(lines: Iterable[bytes]) -> AsyncIterator[bytes]:
    for line in lines:
        yield line
