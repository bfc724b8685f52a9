"""Makes messages searchable: splits, analyses and embeds them, then stores the passages."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, date, datetime

import numpy as np
from prometheus_client import Counter

from backstory.v1.message_pb2 import Message
from backstory.zones import day_in
from backstory_memory.encoders.embedder import Embedder
from backstory_memory.index.analysis import TERM, VERSION, Analyser, Passage, Trait
from backstory_memory.index.recipe import Recipe
from backstory_memory.index.vectors import word_bits
from backstory_memory.language import Language
from backstory_memory.language.passages import clean_passage, split_passages
from backstory_memory.storage.database import Connection
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import Owner, read_time_zone
from backstory_memory.storage.passages import insert_passages
from backstory_memory.storage.segments import request_seal

EMBED_JOB = "embed"
# A message's passages.
Prepared = list[Passage]
# Splitting more text than this would hold up the event loop.
_SPLIT_INLINE = 20_000
# A caller waits for this many passages to be embedded, and a job embeds the rest. Of a message
# with more passages than any that is typed, only the opening is waited for.
_EMBEDDED_AT_ONCE, _LARGE_MESSAGE, _OPENING = 1500, 64, 4
# The unsealed passages are counted after this many messages, or one write of as many passages.
_SEAL_STEP = 64

_EMBEDDED = Counter(
    "backstory_memory_passages_embedded_total", "Passages given to the embedder.", ["outcome"]
)
for _outcome in ("done", "failed"):
    _EMBEDDED.labels(_outcome)


def recipe_of(embedder: Embedder, language: Language) -> Recipe:
    model = f"{embedder.name}:{embedder.dimensions}"
    return Recipe(f"{VERSION}:{language.name}", model, embedder.dimensions)


class Indexer:
    def __init__(self, embedder: Embedder, language: Language) -> None:
        self.recipe = recipe_of(embedder, language)
        self._embedder = embedder
        self._analyser = Analyser(language)

    async def prepare(
        self,
        messages: Sequence[Message],
        *,
        whole: bool = False,
        uncut: bool = False,
        room: int = _EMBEDDED_AT_ONCE,
    ) -> list[Prepared]:
        """Every passage gets its keywords. Unless `whole`, at most `room` get vectors.

        With `uncut` each message is one passage, as those of a collection are.
        """
        texts = [message.content for message in messages]
        if uncut:
            splits = [[(0, len(text))] for text in texts]
        elif sum(map(len, texts)) <= _SPLIT_INLINE:
            splits = [split_passages(text) for text in texts]
        else:
            splits = await asyncio.to_thread(lambda: [split_passages(text) for text in texts])
        work = []
        for message, text, ranges in zip(messages, texts, splits, strict=True):
            embedded = min(len(ranges) if len(ranges) <= _LARGE_MESSAGE else _OPENING, room)
            room -= embedded
            said = text, message.name, _day_of(message)
            work += [(*said, *span, whole or part < embedded) for part, span in enumerate(ranges)]
        passages = iter(await self._embedder.in_turns(lambda item: self._passage(*item), work))
        return [[next(passages) for _ in ranges] for ranges in splits]

    async def store(
        self, connection: Connection, owner: Owner, pairs: Sequence[tuple[StoredMessage, Prepared]]
    ) -> None:
        """Call it in the transaction that stores the messages."""
        by_seq = {stored.seq: passages for stored, passages in pairs}
        dated = [pair for pair in pairs if any(passage.periods for passage in pair[1])]
        if dated and (zone := await read_time_zone(connection, owner)):
            by_seq |= await asyncio.to_thread(self._in_zone, dated, zone)
        await insert_passages(connection, owner, self.recipe, by_seq)
        embedded = [bool(passage.vector) for passages in by_seq.values() for passage in passages]
        if not all(embedded):
            await enqueue(connection, owner, EMBED_JOB)
        if len(embedded) >= _SEAL_STEP or any(seq % _SEAL_STEP == 0 for seq in by_seq):
            await request_seal(connection, owner)

    async def embed(self, passages: Sequence[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
        """For each speaker and text: its vector and its words' signs, or nothing on a failure."""
        return await self._embedder.in_turns(
            lambda said: self._vectors(said[0], clean_passage(said[1])), passages, threads=1
        )

    def _in_zone(
        self, pairs: Sequence[tuple[StoredMessage, Prepared]], zone: str
    ) -> dict[int, Prepared]:
        """Passages are prepared by the days of UTC. "Tomorrow" must count from the user's own."""
        moved = {}
        for stored, passages in pairs:
            if (day := day_in(zone, stored.message.created_at)) != _day_of(stored.message):
                text, analyse = stored.message.content, self._analyser.analyse
                moved[stored.seq] = [
                    p._replace(
                        periods=analyse(clean_passage(text[p.start : p.finish]), day).periods
                    )
                    if p.periods
                    else p
                    for p in passages
                ]
        return moved

    def _passage(
        self, body: str, speaker: str, said_on: date, start: int, finish: int, embed: bool
    ) -> Passage:
        text = body[start:finish]
        clean = clean_passage(text)
        analysis = self._analyser.analyse(clean, said_on)
        return Passage(
            start,
            finish,
            analysis.traits | Trait.UNTIDY.value * (clean != text),
            analysis.periods,
            np.array(analysis.terms, TERM).tobytes(),
            np.array(analysis.entities, TERM).tobytes(),
            *(self._vectors(speaker, clean) if embed else (b"", b"")),
        )

    def _vectors(self, speaker: str, text: str) -> tuple[bytes, bytes]:
        embedding = self._embedder.try_to_embed(f"{speaker}: {text}" if speaker else text)
        _EMBEDDED.labels("done" if embedding else "failed").inc()
        if embedding is None:
            return b"", b""
        words = embedding.word_vectors[self._analyser.content_words(embedding)]
        return embedding.vector.astype(">f2").tobytes(), word_bits(words).tobytes()


def _day_of(message: Message) -> date:
    dated = message.HasField("created_at")
    return (message.created_at.ToDatetime(UTC) if dated else datetime.now(UTC)).date()
