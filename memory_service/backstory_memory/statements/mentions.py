"""Finds every clause of a history that states, repeats or echoes a topic. It takes no lock."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from backstory.blocks import block_texts, calls_of
from backstory.errors import Unavailable
from backstory.messages import to_dict
from backstory_memory.index.arrays import Floats
from backstory_memory.index.recipe import Recipe
from backstory_memory.models.base import AnyEmbedder
from backstory_memory.statements.topics import Likeness, Terms, Topic, TopicReader
from backstory_memory.storage import forgotten
from backstory_memory.storage.calls import TOOL_CALLS
from backstory_memory.storage.database import Database
from backstory_memory.storage.messages import StoredMessage, read_messages
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.profile import read_agents
from backstory_memory.storage.summaries import read_forgotten
from backstory_memory.text.hiding import Range, blanked, clauses

_PAGE = 200
# The cosine from which a clause with a statement's subject says the same in other words.
_SAME_MEANING = 0.6
# The least cosine of a statement with a description of it, such as "where I live".
_DESCRIBES = 0.4
_MOST_COMPARED, _MOST_SAYINGS = 1000, 8


@dataclass(slots=True)
class Mentions:
    messages: dict[int, StoredMessage] = field(default_factory=dict)
    ranges: dict[int, set[Range]] = field(default_factory=dict)

    def add(self, stored: StoredMessage, ranges: Collection[Range]) -> None:
        if ranges:
            self.messages[stored.seq] = stored
            self.ranges.setdefault(stored.seq, set()).update(ranges)

    def rest(self, stored: StoredMessage) -> str:
        """What a message still says."""
        return blanked(stored.message.content, self.ranges.get(stored.seq, ()))


def echoes_in(reader: TopicReader, answer: StoredMessage, echoes: Collection[Terms]) -> list[Range]:
    found = reader.echoes_in(answer.message.content, echoes)
    return found + [TOOL_CALLS] * any(reader.echoes_in(t, echoes) for t in _beside_body(answer))


def _beside_body(stored: StoredMessage) -> list[str]:
    """The texts of its calls and blocks, which are hidden all together or not at all."""
    message = stored.message
    texts = [*(c.arguments for c in calls_of(message)), *(b.text for b in block_texts(message))]
    fields = (to_dict(call.provider_message_fields) for call in message.tool_calls)
    return texts + [str(text) for one in fields for text in one.values()]


@dataclass(frozen=True)
class MentionFinder:
    database: Database
    embedder: AnyEmbedder
    recipe: Recipe
    reader: TopicReader

    async def find(self, owner: Owner, topic: Topic, mentions: Mentions) -> None:
        found: list[tuple[StoredMessage, Range, Likeness]] = []
        for page in _pages(
            await forgotten.seqs_with(self.database, owner, self.recipe, topic.core)
        ):
            messages = await self._read(owner, topic, page)
            found += await asyncio.to_thread(self._judge, topic, messages)
        same = [(stored, span) for stored, span, likeness in found if likeness is Likeness.SAME]
        unsure = [
            (stored, span) for stored, span, likeness in found if likeness is Likeness.POSSIBLE
        ]
        same += await self._alike(topic, unsure[-_MOST_COMPARED:])
        stated = {stored.seq: stored for stored, _ in same if stored.message.role == "user"}
        # An answer to a message that stays, and that brought the subject up, is no echo.
        raised = {
            stored.seq
            for stored, _, _ in found
            if stored.message.role == "user" and stored.seq not in stated
        }
        for stored, span in same:
            if stored.message.role != "assistant" or stored.parent_seq not in raised:
                mentions.add(stored, [span])
        for page in _pages(sorted(stated)):
            async with self.database.transaction(owner) as connection:
                answers = await forgotten.read_answers(connection, owner, [stated[s] for s in page])
            await asyncio.to_thread(self._add_echoes, topic, answers, mentions)

    async def nearest_statement(self, owner: Owner, description: str) -> str:
        """The user's own clause that has all the words of a description, and is most like it."""
        terms, said = self.reader.terms(description), []
        seqs = await forgotten.seqs_with(self.database, owner, self.recipe, terms)
        async with self.database.transaction(owner) as connection:
            messages = await read_messages(connection, owner, seqs[-_PAGE:])
            hidden = await read_forgotten(connection, owner, seqs[-_PAGE:])
        for stored in reversed(messages):
            if stored.message.role == "user" and stored.reference_summary is None:
                text = blanked(stored.message.content, hidden.get(stored.seq, ()))
                said += self.reader.statements_with(text, terms)
        if not (said := list(dict.fromkeys(said))[:_PAGE]):
            return ""
        vectors = await self._embed([description, *said])
        cosines = vectors[1:] @ vectors[0]
        return said[int(cosines.argmax())] if cosines.max() >= _DESCRIBES else ""

    async def _embed(self, texts: Sequence[str]) -> Floats:
        """Going on without meanings would leave repeats in sight, and report success."""
        try:
            return await self.embedder.embed_texts(texts)
        except Exception as failure:
            raise Unavailable(
                "EMBEDDER_FAILED",
                "the embedder failed, so nothing was forgotten; check it, and retry",
            ) from failure

    async def _read(self, owner: Owner, topic: Topic, seqs: Sequence[int]) -> list[StoredMessage]:
        async with self.database.transaction(owner) as connection:
            messages = await read_messages(connection, owner, seqs)
            if topic.agent:
                agents = await read_agents(connection, owner, {m.thread_no for m in messages})
                messages = [
                    stored for stored in messages if agents[stored.thread_no] == topic.agent
                ]
        return messages

    def _judge(
        self, topic: Topic, messages: Sequence[StoredMessage]
    ) -> list[tuple[StoredMessage, Range, Likeness]]:
        """Each clause that has the topic's core."""
        found = []
        for stored in messages:
            role, name, text = stored.message.role, stored.message.name, stored.message.content
            is_other = role == "user" and name and topic.speakers and name not in topic.speakers
            for span in clauses(text):
                if topic.core <= self.reader.terms(clause := text[slice(*span)]):
                    likeness = (
                        Likeness.NONE if is_other else self.reader.likeness(topic, role, clause)
                    )
                    found.append((stored, span, likeness))
            if any(self.reader.echoes_in(beside, [topic.core]) for beside in _beside_body(stored)):
                found.append((stored, TOOL_CALLS, Likeness.SAME))
        return found

    async def _alike(
        self, topic: Topic, unsure: Sequence[tuple[StoredMessage, Range]]
    ) -> list[tuple[StoredMessage, Range]]:
        if not unsure:
            return []
        sayings = topic.sayings[-_MOST_SAYINGS:]
        texts = [stored.message.content[slice(*span)] for stored, span in unsure]
        vectors = await self._embed([*sayings, *texts])
        cosines = (vectors[len(sayings) :] @ vectors[: len(sayings)].T).max(axis=1)
        return [one for one, cosine in zip(unsure, cosines, strict=True) if cosine >= _SAME_MEANING]

    def _add_echoes(
        self,
        topic: Topic,
        answers: Sequence[tuple[StoredMessage, StoredMessage]],
        mentions: Mentions,
    ) -> None:
        for asked, answer in answers:
            # What the rest of the message says too may be what the answer takes up.
            rest = self.reader.terms(mentions.rest(asked))
            echoes = {topic.core, *(echo for echo in topic.echoes if not echo <= rest)}
            mentions.add(answer, echoes_in(self.reader, answer, echoes))


def _pages(seqs: Sequence[int]) -> list[Sequence[int]]:
    return [seqs[start : start + _PAGE] for start in range(0, len(seqs), _PAGE)]
