"""HTTP to the upstream, with every failure turned into one of Backstory's errors."""

import json
import math
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from backstory.errors import (
    BackstoryError,
    DeadlineExceeded,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    ResourceExhausted,
    Unavailable,
)
from backstory_inference.settings import InferenceSettings

Json = dict[str, Any]

_CONNECT_SECONDS = 10
_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum context|prompt is too long|input token count"
)


class UpstreamClient:
    def __init__(self, settings: InferenceSettings) -> None:
        url = httpx.URL(str(settings.upstream_url))
        key = settings.upstream_api_key
        self._key = key.get_secret_value().strip() if key else ""
        self._label = f"the upstream at {url.netloc.decode()}"
        self._url = url.copy_with(path=url.path.rstrip("/") or "/v1")
        self._http = httpx.AsyncClient(
            headers=[(b"Authorization", f"Bearer {self._key}".encode())] if self._key else [],
            timeout=httpx.Timeout(settings.upstream_timeout_seconds, connect=_CONNECT_SECONDS),
            # llama-server closes a connection after a stream without saying so, which fails
            # whichever request reuses it.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
        )

    async def look_up(self, path: str, body: Json | None = None) -> Json:
        """Asks for what only some servers have; empty if this one doesn't.

        A path that starts with `/` lies beside the OpenAI routes, and any other among them.
        """
        with suppress(NotFound, InvalidArgument, ValueError, RecursionError):
            async with self._request(path, body) as response:
                answer = json.loads(await response.aread())
                return answer if isinstance(answer, dict) else {"data": answer}
        return {}

    async def stream(self, body: Json) -> AsyncGenerator[Json, None]:
        """The chunks of a chat completion. Closing this closes the connection."""
        async with self._request("chat/completions", body) as response:
            pending = b""
            async for received in response.aiter_bytes():
                # Not `aiter_lines`, which also breaks at U+2028 inside a JSON string.
                *lines, pending = (pending + received).split(b"\n")
                for line in lines:
                    field, _, data = line.partition(b":")
                    if field in (b"data", b"error") and data.strip() not in (b"", b"[DONE]"):
                        yield self._chunk(data, is_error=field == b"error")

    async def close(self) -> None:
        await self._http.aclose()

    def broken(self, cause: str) -> Unavailable:
        return Unavailable("UPSTREAM_FAILED", f"{self._label} {cause}; see its log, and retry")

    @asynccontextmanager
    async def _request(self, path: str, body: Json | None) -> AsyncIterator[httpx.Response]:
        base = self._url.path
        path = base.removesuffix("/v1") + path if path.startswith("/") else f"{base}/{path}"
        method, url = "GET" if body is None else "POST", self._url.copy_with(path=path)
        try:
            async with self._http.stream(method, url, json=body) as response:
                if not response.is_success:
                    await response.aread()
                    raise self._refusal(response)
                yield response
        except httpx.ReadTimeout:
            raise DeadlineExceeded(
                "UPSTREAM_TIMEOUT",
                f"{self._label} fell silent; retry, or raise BACKSTORY_UPSTREAM_TIMEOUT_SECONDS",
            ) from None
        except (httpx.ConnectError, httpx.ConnectTimeout) as failure:
            raise Unavailable(
                "UPSTREAM_UNREACHABLE",
                f"{self._label} can't be reached ({failure}); check that it is running",
            ) from None
        except httpx.HTTPError as failure:
            raise self.broken(f"broke the connection ({type(failure).__name__})") from None

    def _chunk(self, data: bytes, is_error: bool) -> Json:
        try:
            chunk = _unwrapped(json.loads(data))
        except (ValueError, TypeError, RecursionError):
            raise self.broken("sent a chunk that isn't a JSON object") from None
        if is_error or chunk.get("error") or chunk.get("object") == "error":
            raise self.broken(f"failed in mid-answer ({self._message(chunk)})")
        return chunk

    def _refusal(self, response: httpx.Response) -> BackstoryError:
        try:
            body = _unwrapped(response.json())
        except (ValueError, TypeError, RecursionError):
            body = {"message": response.reason_phrase}
        status = response.status_code
        said = f"{self._label} answered {status} ({self._message(body)})"
        seconds = _retry_after(response.headers.get("retry-after", ""))
        hint = {} if seconds is None else {"retry_after": seconds}
        if status in (401, 403):
            # Not `Unauthenticated`: the caller's own credential is fine.
            return FailedPrecondition(
                "UPSTREAM_REFUSED_KEY",
                f"{self._label} answered {status}; check BACKSTORY_UPSTREAM_API_KEY",
            )
        if status == 404:
            return NotFound("MODEL_NOT_SERVED", f"{said}; check the URL and the model's name")
        if status == 429:
            return ResourceExhausted("UPSTREAM_OVERLOADED", f"{said}; retry later", **hint)
        if status >= 500 or status == 408:
            return Unavailable("UPSTREAM_FAILED", f"{said}; retry later", **hint)
        if _OVERFLOW.search(response.text):
            return InvalidArgument("CONTEXT_OVERFLOW", f"{said}; shorten the prompt")
        return InvalidArgument("UPSTREAM_REFUSED", f"{said}; change the request")

    def _message(self, body: Json) -> str:
        error = body.get("error") or body
        message = str(error.get("message", error) if isinstance(error, dict) else error)
        return (message.replace(self._key, "[key]") if self._key else message)[:500]


def _unwrapped(sent: Any) -> Json:
    """Gemini may wrap an error in an array."""
    return dict(sent[0] if isinstance(sent, list) and sent else sent)


def _retry_after(header: str) -> int | None:
    """The header holds seconds or a date."""
    with suppress(ValueError, OverflowError):
        return max(math.ceil(float(header)), 0)
    with suppress(ValueError):
        return max(math.ceil(parsedate_to_datetime(header).timestamp() - time.time()), 0)
    return None
