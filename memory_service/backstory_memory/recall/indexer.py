"""Makes messages searchable: splits, analyses and embeds them, then stores the passages."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from prometheus_client import Counter

from backstory.blocks import answered_calls
from backstory.errors import Unavailable
from backstory.v1.message_pb2 import Message
from backstory.zones import day_in
from backstory_memory.heavy_work import work_on
from backstory_memory.index.analysis import VERSION, Analyser, Passage
from backstory_memory.index.cutting import cut_messages, day_of, name_call, searched_text
from backstory_memory.index.recipe import Recipe
from backstory_memory.index.vectors import word_bits
from backstory_memory.models.base import AnyEmbedder
from backstory_memory.models.embedder import Embedder
from backstory_memory.recall.remote_embedder import RemoteEmbedder
from backstory_memory.storage.calls import find_calls
from backstory_memory.storage.database import Connection
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import Owner, read_time_zone
from backstory_memory.storage.passages import insert_passages
from backstory_memory.storage.segments import request_seal
from backstory_memory.text import Language

EMBED_JOB = "embed"
# A message's passages.
Prepared = list[Passage]
# The last fields of a passage.
Vectors = tuple[bytes, bytes]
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


def recipe_of(embedder: AnyEmbedder, language: Language) -> Recipe:
    model = f"{embedder.name}:{embedder.dimensions}"
    return Recipe(f"{VERSION}:{language.name}", model, embedder.dimensions)


class _Text(NamedTuple):
    body: str
    # The speaker's name, as it is embedded before each passage.
    lead: str

    def embedded(self, start: int, finish: int, heading: str) -> str:
        return self.lead + searched_text(self.body[start:finish], heading)


# Each with its heading.
_Range = tuple[_Text, int, int, str]
MessageRange = tuple[Message, int, int, str]


class Indexer:
    def __init__(self, embedder: Embedder | RemoteEmbedder, language: Language) -> None:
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
        # Only fitting wants it `whole`, and there no read is kept waiting.
        size = 0 if whole else sum(message.ByteSize() for message in messages)
        splits = await work_on(size, cut_messages, self._analyser.language.name, messages, uncut)
        made = [passage for passages in splits for passage in passages]
        wanted: dict[int, _Range] = {}
        first = 0
        for message, passages in zip(messages, splits, strict=True):
            count = min(len(passages) if len(passages) <= _LARGE_MESSAGE else _OPENING, room)
            said, room = self._read(message), room - count
            for at, one in enumerate(passages if whole else passages[:count], first):
                wanted[at] = said, one.start, one.finish, one.heading
            first += len(passages)
        embedder, ranges = self._embedder, list(wanted.values())
        if isinstance(embedder, RemoteEmbedder):
            embedded = await self._ask_in_time(embedder, ranges)
        else:
            embedded = await embedder.in_turns(lambda one: self._vectors(embedder, *one), ranges)
        for at, (vector, words) in zip(wanted, embedded, strict=False):
            made[at] = made[at]._replace(vector=vector, word_bits=words)
        each = iter(made)
        return [[next(each) for _ in passages] for passages in splits]

    async def store(
        self, connection: Connection, owner: Owner, pairs: Sequence[tuple[StoredMessage, Prepared]]
    ) -> None:
        """Call it in the transaction that stores the messages."""
        by_seq = {stored.seq: passages for stored, passages in pairs}
        dated = [pair for pair in pairs if any(passage.periods for passage in pair[1])]
        if dated and (zone := await read_time_zone(connection, owner)):
            by_seq |= await asyncio.to_thread(self._in_zone, dated, zone)
        by_seq |= await self._with_calls(connection, owner, [m for m, _ in pairs], by_seq)
        await insert_passages(connection, owner, self.recipe, by_seq)
        embedded = [bool(passage.vector) for passages in by_seq.values() for passage in passages]
        if not all(embedded):
            await enqueue(connection, owner, EMBED_JOB)
        if len(embedded) >= _SEAL_STEP or any(seq % _SEAL_STEP == 0 for seq in by_seq):
            await request_seal(connection, owner)

    async def embed(self, passages: Sequence[MessageRange]) -> list[Vectors]:
        """For each range of a message. They are empty on a failure, but a server's raises."""
        embedder, ranges = self._embedder, self._read_each(passages)
        if isinstance(embedder, RemoteEmbedder):
            return await self._ask(ranges, in_background=True)
        return await embedder.in_turns(lambda one: self._vectors(embedder, *one), ranges, threads=1)

    async def _with_calls(
        self,
        connection: Connection,
        owner: Owner,
        messages: Sequence[StoredMessage],
        by_seq: dict[int, Prepared],
    ) -> dict[int, Prepared]:
        """A result's call is often in an earlier write, so it is looked up in the thread."""
        results = [(one, call_id) for one in messages for call_id in answered_calls(one.message)]
        calls = await find_calls(connection, owner, results) if results else {}
        named: dict[int, Prepared] = {stored.seq: [] for stored, _ in results}
        for seq, passages in named.items():
            for passage in by_seq[seq]:
                if call := calls.get((seq, passage.call_id)):
                    is_first = not passages or passages[-1].call_id != passage.call_id
                    passage = name_call(self._analyser, passage, call, is_first=is_first)
                passages.append(passage)
        return named

    def _in_zone(
        self, pairs: Sequence[tuple[StoredMessage, Prepared]], zone: str
    ) -> dict[int, Prepared]:
        """Passages are prepared by the days of UTC. "Tomorrow" must count from the user's own."""
        moved = {}
        for stored, passages in pairs:
            if (day := day_in(zone, stored.message.created_at)) != day_of(stored.message):
                text, analyse = stored.message.content, self._analyser.analyse
                moved[stored.seq] = [
                    p._replace(
                        periods=analyse(
                            searched_text(text[p.start : p.finish], p.heading), day
                        ).periods
                    )
                    if p.periods
                    else p
                    for p in passages
                ]
        return moved

    async def _ask_in_time(self, server: RemoteEmbedder, ranges: Sequence[_Range]) -> list[Vectors]:
        """For as many of the first ones as a write can wait for. A job embeds the rest."""
        served: list[Vectors] = []
        give_up = time.monotonic() + server.deadline_seconds
        with suppress(Unavailable):
            while len(served) < len(ranges) and time.monotonic() < give_up:
                batch = ranges[len(served) : len(served) + server.batch_size]
                served += await self._ask(batch, in_background=False)
        return served

    async def _ask(self, ranges: Sequence[_Range], *, in_background: bool) -> list[Vectors]:
        texts = await self._embedder.in_turns(lambda one: _Text.embedded(*one), ranges)
        try:
            vectors = list(await self._embedder.embed_texts(texts, in_background=in_background))
        except Unavailable:
            _EMBEDDED.labels("failed").inc(len(ranges))
            raise
        _EMBEDDED.labels("done").inc(len(ranges))
        return [(vector.astype(">f2").tobytes(), b"") for vector in vectors]

    def _read(self, message: Message) -> _Text:
        return _Text(message.content, f"{message.name}: " if message.name else "")

    def _read_each(self, passages: Sequence[MessageRange]) -> list[_Range]:
        """Each message is read once, since reading copies its body."""
        messages = {id(message): message for message, *_ in passages}
        texts = {key: self._read(message) for key, message in messages.items()}
        return [(texts[id(one[0])], *one[1:]) for one in passages]

    def _vectors(
        self, embedder: Embedder, text: _Text, start: int, finish: int, heading: str
    ) -> Vectors:
        embedding = embedder.try_to_embed(text.embedded(start, finish, heading))
        _EMBEDDED.labels("done" if embedding else "failed").inc()
        if embedding is None:
            return b"", b""
        content = self._analyser.content_words(embedding)
        return (
            embedding.vector.astype(">f2").tobytes(),
            word_bits(embedding.word_vectors[content]).tobytes(),
        )
