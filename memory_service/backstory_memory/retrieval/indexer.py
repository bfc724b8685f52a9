"""Makes messages searchable: splits, analyses and embeds them, then stores the passages."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, date, datetime

import numpy as np
from prometheus_client import Counter

from backstory.v1.message_pb2 import Message
from backstory_memory.encoders.embedder import Embedder
from backstory_memory.index.analysis import TERM, VERSION, Analyser, Trait, sign_bits
from backstory_memory.index.index import Passage
from backstory_memory.language import Language
from backstory_memory.language.passages import clean_passage, split_passages
from backstory_memory.storage.database import Connection
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.passages import Recipe, insert_passages

REINDEX_JOB = "reindex"
# A message's passages.
Prepared = list[Passage]
# Splitting more text than this would hold up the event loop.
_SPLIT_INLINE = 20_000

_EMBEDDED = Counter(
    "backstory_memory_passages_embedded_total", "Passages given to the embedder.", ["outcome"]
)
for _outcome in ("done", "failed"):
    _EMBEDDED.labels(_outcome)


def recipe_of(embedder: Embedder, language: Language) -> Recipe:
    model = f"{embedder.name}:{embedder.dimensions}"
    return Recipe(model, f"{VERSION}:{language.name}:{model}")


class Indexer:
    def __init__(self, embedder: Embedder, language: Language) -> None:
        self.recipe = recipe_of(embedder, language)
        self._embedder = embedder
        self._analyser = Analyser(language)

    async def prepare(self, messages: Sequence[Message]) -> list[Prepared]:
        """A passage that the embedder fails on is left without vectors."""
        texts = [message.content for message in messages]
        if sum(map(len, texts)) <= _SPLIT_INLINE:
            splits = [split_passages(text) for text in texts]
        else:
            splits = await asyncio.to_thread(lambda: [split_passages(text) for text in texts])
        work = [
            (text, message.name, _day_of(message), part, start, finish)
            for message, text, ranges in zip(messages, texts, splits, strict=True)
            for part, (start, finish) in enumerate(ranges)
        ]
        passages = iter(await self._embedder.in_turns(lambda item: self._passage(*item), work))
        return [[next(passages) for _ in ranges] for ranges in splits]

    async def store(
        self, connection: Connection, owner: Owner, pairs: Sequence[tuple[StoredMessage, Prepared]]
    ) -> None:
        """Call it in the transaction that stores the messages."""
        await insert_passages(connection, owner, self.recipe, pairs)
        if not all(passage.vector for _, passages in pairs for passage in passages):
            await enqueue(connection, owner, REINDEX_JOB)

    def _passage(
        self, body: str, speaker: str, said_on: date, part: int, start: int, finish: int
    ) -> Passage:
        text = body[start:finish]
        clean = clean_passage(text)
        analysis = self._analyser.analyse(clean, said_on)
        return Passage(
            part,
            start,
            finish,
            text,
            analysis.traits | Trait.UNTIDY.value * (clean != text),
            analysis.periods,
            np.array(analysis.terms, TERM).tobytes(),
            np.array(analysis.entities, TERM).tobytes(),
            *self._vectors(f"{speaker}: {clean}" if speaker else clean),
        )

    def _vectors(self, text: str) -> tuple[bytes, bytes]:
        embedding = self._embedder.try_to_embed(text)
        _EMBEDDED.labels("done" if embedding else "failed").inc()
        if embedding is None:
            return b"", b""
        words = embedding.word_vectors[self._analyser.content_words(embedding)]
        return embedding.vector.astype(">f2").tobytes(), sign_bits(words).tobytes()


def _day_of(message: Message) -> date:
    dated = message.HasField("created_at")
    return (message.created_at.ToDatetime(UTC) if dated else datetime.now(UTC)).date()
