"""An embedder whose model runs on a server. It gives no vectors for words."""

import asyncio
import hashlib
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from backstory.errors import Unavailable
from backstory_memory.index.arrays import Floats
from backstory_memory.models.base import NO_WORDS, AnyEmbedder, Embedding
from backstory_memory.models.readability import TEST_WORDS, Readability
from backstory_memory.models.scale import ANSWERS, QUESTIONS, Scale, unit
from backstory_memory.recall.embedding_server import (
    LOADING_SECONDS,
    SERVER_UNAVAILABLE,
    EmbeddingServer,
)
from backstory_memory.recall.settings import RetrievalSettings

# Every model's vectors are turned into this many dimensions. So the service can start, and store
# messages, before it has ever heard from the server, and a wide model doesn't swell the index.
DIMENSIONS = 768
# About what a local model reads.
_QUESTION_BYTES, _PASSAGE_BYTES = 768, 1280


class RemoteEmbedder(AnyEmbedder):
    """Whatever fails raises `Unavailable`, with the reason `SERVER_UNAVAILABLE`."""

    def __init__(self, settings: RetrievalSettings) -> None:
        super().__init__(settings.embedding_threads)
        self.name = f"{settings.embedding_model}{settings.prefixes.tag}+served"
        self.dimensions = DIMENSIONS
        self.deadline_seconds = settings.embedding_deadline_ms / 1000
        self.batch_size = settings.embedding_batch_size
        self._prefixes = settings.prefixes
        self._server = EmbeddingServer(settings)
        self._measuring = asyncio.create_task(self._measure())

    def readability(self, text: str) -> float:
        measured = self._measuring.result() if self._measuring.done() else None
        return measured[1].of(text) if measured else 0

    async def embed_texts(self, texts: Sequence[str], *, in_background: bool = False) -> Floats:
        if not texts:
            return np.empty((0, DIMENSIONS), np.float32)
        seconds = self.deadline_seconds + LOADING_SECONDS * in_background
        scale, _ = await self._measured(seconds)
        sent = [self._prefixes.passage + _head(text, _PASSAGE_BYTES) for text in texts]
        output = await self._server.embed(sent, seconds)
        vectors = _turned(output - scale.passage_centre)
        for refused in np.flatnonzero(~output.any(axis=1)):
            # It is found by its keywords, and is near nothing but its own copies.
            vectors[refused] = unit(_signs(DIMENSIONS, sent[refused].encode()))
        return vectors

    async def aclose(self) -> None:
        self._measuring.cancel()
        await asyncio.wait([self._measuring])
        await self._server.close()
        self.close()

    def _start_question(self, text: str) -> asyncio.Future[Embedding | None]:
        return asyncio.create_task(self._read_question(text))

    async def _read_question(self, text: str) -> Embedding | None:
        with suppress(Unavailable):
            scale, reads = await self._measured(self.deadline_seconds)
            if not (readability := reads.of(text)):
                return Embedding(np.zeros(DIMENSIONS, np.float32), [], NO_WORDS, 0, reads)
            sent = self._prefixes.question + _head(text, _QUESTION_BYTES)
            output = await self._server.embed([sent], self.deadline_seconds)
            vector = _turned(output - scale.question_centre)[0] * np.float32(scale.gain)
            return Embedding(vector, [], NO_WORDS, readability, reads) if output.any() else None
        return None

    async def _measured(self, seconds: float) -> tuple[Scale, Readability]:
        """Callers share one attempt, which outlasts their deadlines."""
        if self._measuring.done() and not self._measuring.result():
            self._measuring = asyncio.create_task(self._measure())
        if not (measuring := self._measuring).done():
            await asyncio.wait([measuring], timeout=seconds)
        if measuring.done() and (measured := measuring.result()):
            return measured
        raise Unavailable(
            SERVER_UNAVAILABLE, "the embeddings server hasn't answered yet; see the service's log"
        )

    async def _measure(self) -> tuple[Scale, Readability] | None:
        async def embed(prefix: str, texts: Sequence[str]) -> Floats:
            return await self._server.embed([prefix + text for text in texts], LOADING_SECONDS)

        question, passage = self._prefixes
        with suppress(Unavailable):
            scale = Scale.measure(await embed(question, QUESTIONS), await embed(passage, ANSWERS))
            return scale, Readability(await embed("", TEST_WORDS))
        return None


def _head(text: str, most_bytes: int) -> str:
    return text[:most_bytes].encode()[:most_bytes].decode(errors="ignore")


def _turned(vectors: Floats) -> Floats:
    """Unit vectors of `DIMENSIONS`. Cosines stay the same, or nearly so from a wider model.

    Random signs and a Hartley transform make a rotation that spreads a vector evenly over its
    dimensions (Ailon and Chazelle, 2006), so that any of them can be dropped.
    """
    width = vectors.shape[1]
    spectrum = np.fft.fft(vectors * _signs(width), max(width, DIMENSIONS))[:, :DIMENSIONS]
    return unit((spectrum.real - spectrum.imag).astype(np.float32))


def _signs(width: int, seed: bytes = b"backstory") -> Floats:
    """From a hash, since stored vectors need them to be the same for ever."""
    noise = np.frombuffer(hashlib.shake_128(seed).digest(width), np.uint8)
    return np.where(noise & 1, 1, -1).astype(np.float32)
