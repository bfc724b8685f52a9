"""HTTP to an OpenAI-compatible embeddings server: batches, retries, deadlines and a breaker."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress

import httpx
import numpy as np

from backstory.errors import Unavailable
from backstory_memory.index.arrays import Floats
from backstory_memory.recall.breaker import Breaker
from backstory_memory.recall.settings import RetrievalSettings

log = logging.getLogger(__name__)

# As the breaker names it too.
SERVER_UNAVAILABLE = "EMBEDDER_UNAVAILABLE"
_RETRY_SECONDS = (0.05, 0.4)
_PASSING = {408, 429, 500, 502, 503, 504}
# Servers say "too long" or "too many" in all these ways. llama-server's way is a 500.
_TOO_MUCH = {400, 413, 422}
# In characters. A refusal of less than this is not for its length.
_SHORTEST_CUT = 64
_REMEDIES = {
    401: "check BACKSTORY_EMBEDDING_API_KEY",
    403: "check BACKSTORY_EMBEDDING_API_KEY",
    404: "check BACKSTORY_EMBEDDING_URL and BACKSTORY_EMBEDDING_MODEL",
}


class EmbeddingServer:
    def __init__(self, settings: RetrievalSettings) -> None:
        url = httpx.URL(str(settings.embedding_url))
        base = url.path.rstrip("/").removesuffix("/embeddings") or "/v1"
        secret = settings.embedding_api_key
        key = secret.get_secret_value().strip() if secret else ""
        self._url = url.copy_with(path=f"{base}/embeddings")
        self._model = settings.embedding_model
        self._batch_size = settings.embedding_batch_size
        self._breaker = Breaker("embedder")
        self._width = 0
        self._http = httpx.AsyncClient(
            headers=[(b"Authorization", f"Bearer {key}".encode())] if key else [], timeout=None
        )

    async def embed(self, texts: Sequence[str], seconds: float) -> Floats:
        """A line for each of one or more texts. Each batch gets `seconds`, or is `Unavailable`."""
        batches = []
        for start in range(0, len(texts), self._batch_size):
            async with self._breaker.guard():
                try:
                    async with asyncio.timeout(seconds):
                        batches.append(await self._fitted(texts[start : start + self._batch_size]))
                except TimeoutError:
                    remedy = "check it, or raise BACKSTORY_EMBEDDING_DEADLINE_MS"
                    raise self._failure(f"gave no answer in {seconds:g} s", remedy) from None
        return np.concatenate(batches)

    async def close(self) -> None:
        await self._http.aclose()

    async def _fitted(self, texts: Sequence[str]) -> Floats:
        """No server tells its limits, so what it refuses is halved: the batch, then the text."""
        response = await self._post(texts)
        if response.is_success:
            return self._read(response, len(texts))
        if _is_too_much(response):
            if half := len(texts) // 2:
                parts = texts[:half], texts[half:]
                return np.concatenate([await self._fitted(part) for part in parts])
            if len(texts[0]) > _SHORTEST_CUT:
                return await self._fitted([texts[0][: len(texts[0]) // 2]])
        # Its own words are left out, since they may quote a user's text or the key.
        status = response.status_code
        raise self._failure(f"answered {status}", _REMEDIES.get(status, "see its log"))

    async def _post(self, texts: Sequence[str]) -> httpx.Response:
        # OpenAI refuses an empty text.
        body = {"model": self._model, "input": [text if text.strip() else "." for text in texts]}
        for pause in _RETRY_SECONDS:
            with suppress(httpx.HTTPError):
                response = await self._http.post(self._url, json=body)
                if response.status_code not in _PASSING or _is_too_much(response):
                    return response
                with suppress(ValueError):
                    pause = max(pause, float(response.headers.get("Retry-After", "")))
            await asyncio.sleep(pause)
        try:
            return await self._http.post(self._url, json=body)
        except httpx.HTTPError as error:
            cause = f"can't be reached ({type(error).__name__})"
            raise self._failure(cause, "check that it is running") from None

    def _read(self, response: httpx.Response, count: int) -> Floats:
        try:
            items = sorted(response.json()["data"], key=lambda item: item.get("index", 0))
            vectors = np.array([item["embedding"] for item in items], np.float32)
        except (ValueError, TypeError, KeyError, AttributeError):
            vectors = np.empty(0, np.float32)
        if not (vectors.ndim == 2 and len(vectors) == count and vectors.size) or not (
            np.isfinite(vectors).all()
        ):
            raise self._failure("gave no vector for each text", "check that its model is pooled")
        self._width = self._width or vectors.shape[1]
        if vectors.shape[1] != self._width:
            cause = f"gave {vectors.shape[1]} dimensions after {self._width}"
            raise self._failure(cause, "name its new model in BACKSTORY_EMBEDDING_MODEL")
        return vectors

    def _failure(self, cause: str, remedy: str) -> Unavailable:
        message = f"the embeddings server at {self._url.netloc.decode()} {cause}; {remedy}"
        log.warning("embedding failed", extra={"detail": message})
        return Unavailable(SERVER_UNAVAILABLE, message)


def _is_too_much(response: httpx.Response) -> bool:
    status = response.status_code
    return status in _TOO_MUCH or (status == 500 and "too large" in response.text)
