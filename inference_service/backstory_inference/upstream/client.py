"""HTTP to the upstream, with every failure turned into one of Backstory's errors."""

import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx

from backstory.errors import DeadlineExceeded, InvalidArgument, NotFound, Unavailable
from backstory_inference.settings import InferenceSettings
from backstory_inference.upstream.refusals import Refusals

Json = dict[str, Any]

_CONNECT_SECONDS = 10


class UpstreamClient:
    def __init__(self, settings: InferenceSettings, prefix: str) -> None:
        """`prefix` starts the names of this upstream's settings, for errors to name them."""
        url = httpx.URL(str(settings.upstream_url))
        secret = settings.upstream_api_key
        key = secret.get_secret_value().strip() if secret else ""
        self._label = f"the upstream at {url.netloc.decode()}"
        self.refusals = Refusals(self._label, prefix, key)
        self._url = url.copy_with(path=url.path.rstrip("/") or "/v1")
        self._http = httpx.AsyncClient(
            headers=[(b"Authorization", f"Bearer {key}".encode())] if key else [],
            timeout=httpx.Timeout(settings.upstream_timeout_seconds, connect=_CONNECT_SECONDS),
            # llama-server closes a connection after a stream without saying so, which fails
            # whichever request reuses it.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
        )

    async def look_up(self, path: str, body: Json | None = None, **query: str) -> Json:
        """Asks for what only some servers have; empty if this one doesn't.

        A path that starts with `/` lies beside the OpenAI routes, and any other among them.
        """
        with suppress(NotFound, InvalidArgument, ValueError, RecursionError):
            async with self._request(path, body, **query) as response:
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

    @asynccontextmanager
    async def _request(
        self, path: str, body: Json | None, **query: str
    ) -> AsyncIterator[httpx.Response]:
        base = self._url.path
        path = base.removesuffix("/v1") + path if path.startswith("/") else f"{base}/{path}"
        url = self._url.copy_with(path=path).copy_merge_params(query)
        try:
            async with self._http.stream("POST" if body else "GET", url, json=body) as response:
                if not response.is_success:
                    try:
                        error = json.loads(await response.aread())
                    except (ValueError, RecursionError):
                        error = response.reason_phrase
                    wait = response.headers.get("retry-after", "")
                    raise self.refusals.read(response.status_code, error, wait)
                yield response
        except httpx.ReadTimeout:
            raise DeadlineExceeded(
                "UPSTREAM_TIMEOUT",
                f"{self._label} fell silent; retry, or raise BACKSTORY_UPSTREAM_TIMEOUT_SECONDS",
            ) from None
        except (httpx.ConnectError, httpx.ConnectTimeout) as failure:
            if "CERTIFICATE_VERIFY_FAILED" in str(failure):
                raise Unavailable(
                    "UPSTREAM_UNTRUSTED",
                    f"the certificate of {self._label} isn't trusted ({failure}); correct it, or "
                    "name a PEM file that holds its authority in SSL_CERT_FILE",
                ) from None
            raise Unavailable(
                "UPSTREAM_UNREACHABLE",
                f"{self._label} can't be reached ({failure}); check that it is running",
            ) from None
        except httpx.HTTPError as failure:
            raise self.refusals.broken(f"broke the connection ({type(failure).__name__})") from None

    def _chunk(self, data: bytes, is_error: bool) -> Json:
        try:
            sent = json.loads(data)
            # Gemini may wrap an error in an array.
            chunk = dict(sent[0] if isinstance(sent, list) and sent else sent)
        except (ValueError, TypeError, RecursionError):
            raise self.refusals.broken("sent a chunk that isn't a JSON object") from None
        if is_error or chunk.get("error") or chunk.get("object") == "error":
            raise self.refusals.read_in_stream(chunk)
        return chunk
