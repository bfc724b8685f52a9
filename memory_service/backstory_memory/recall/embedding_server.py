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
# A server that embeds this is well, so what else it refuses is refused for its own sake.
_HARMLESS = ("Good morning.",)
# How long a server may take to load its model.
LOADING_SECONDS = 120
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
        self._abandoned: asyncio.Task[Floats] | None = None
        self._http = httpx.AsyncClient(
            headers=[(b"Authorization", f"Bearer {key}".encode())] if key else [], timeout=None
        )

    async def embed(self, texts: Sequence[str], seconds: float) -> Floats:
        """A line for each of one or more texts, of zeros for one that the server won't embed.

        Each batch gets `seconds`, or is `Unavailable`.
        """
        batches = []
        for start in range(0, len(texts), self._batch_size):
            async with self._breaker.guard():
                batches.append(
                    await self._in_time(texts[start : start + self._batch_size], seconds)
                )
        return np.concatenate(batches)

    async def close(self) -> None:
        if self._abandoned:
            self._abandoned.cancel()
        await self._http.aclose()

    async def _in_time(self, texts: Sequence[str], seconds: float) -> Floats:
        request = asyncio.create_task(
            asyncio.wait_for(self._fitted(texts), seconds + LOADING_SECONDS)
        )
        try:
            return await asyncio.wait_for(asyncio.shield(request), seconds)
        except TimeoutError:
            remedy = "check it, or raise BACKSTORY_EMBEDDING_DEADLINE_MS"
            raise self._failure(f"gave no answer in {seconds:g} s", remedy) from None
        finally:
            # Ollama stops loading its model when the caller hangs up, so one request stays.
            if self._abandoned and not self._abandoned.done():
                request.cancel()
            else:
                self._abandoned = request
                request.add_done_callback(lambda ended: ended.cancelled() or ended.exception())

    async def _fitted(self, texts: Sequence[str]) -> Floats:
        """No server tells its limits, so what it refuses is halved: the batch, then the text."""
        response = await self._post(texts)
        if response.is_success:
            return self._read(response, len(texts))
        status = response.status_code
        if status not in (*_TOO_MUCH, 500) or texts is _HARMLESS:
            # Its own words are left out, since they may quote a user's text or the key.
            raise self._failure(f"answered {status}", _REMEDIES.get(status, "see its log"))
        half = len(texts) // 2
        is_hopeless = not half and len(texts[0]) <= _SHORTEST_CUT
        if is_hopeless or not _is_about_texts(response):
            await self._fitted(_HARMLESS)
            # An outage may have ended in between.
            if (again := await self._post(texts)).is_success:
                return self._read(again, len(texts))
        if is_hopeless:
            log.warning(
                "a text can't be embedded", extra={"detail": f"it is answered with {status}"}
            )
            return np.zeros((1, self._width), np.float32)
        parts = (texts[:half], texts[half:]) if half else ([texts[0][: len(texts[0]) // 2]],)
        return np.concatenate([await self._fitted(part) for part in parts])

    async def _post(self, texts: Sequence[str]) -> httpx.Response:
        # OpenAI refuses an empty text.
        body = {"model": self._model, "input": [text if text.strip() else "." for text in texts]}
        for pause in _RETRY_SECONDS:
            with suppress(httpx.HTTPError):
                response = await self._http.post(self._url, json=body)
                if response.status_code not in _PASSING or _is_about_texts(response):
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


def _is_about_texts(response: httpx.Response) -> bool:
    """Ollama answers 500 where its model gives NaN, which some do for certain ordinary texts."""
    status, said = response.status_code, response.text
    return status in _TOO_MUCH or (status == 500 and ("too large" in said or "NaN" in said))
