"""A labelled conversation, indexed as the server would index it, with no database."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from backstory.v1.message_pb2 import Message
from backstory_memory.fitting.labelled import Conversation, LabelledQuestion
from backstory_memory.index.analysis import Analyser
from backstory_memory.index.index import Index
from backstory_memory.index.segment import PART_BITS, Entry, Segment, pack, with_lead
from backstory_memory.models.embedder import Embedder
from backstory_memory.recall.indexer import Indexer
from backstory_memory.recall.ranking.question import Question, shortened
from backstory_memory.text import Language
from backstory_memory.text.clock import Clock


@dataclass(frozen=True, slots=True)
class Asked:
    labelled: LabelledQuestion
    question: Question
    # As it was at the time. It grows when the next question is taken.
    index: Index
    # Set if it continues a thread.
    thread_no: int | None


class Corpus:
    """A message's seq is its place in the conversation."""

    def __init__(self, conversation: Conversation, embedder: Embedder, language: Language) -> None:
        self.conversation = conversation
        self._analyser, self._dimensions = Analyser(language), embedder.dimensions
        threads = dict.fromkeys(message.thread_id for message in conversation.messages)
        self._threads = {thread: number for number, thread in enumerate(threads)}
        # Each question, and what the index gains before it.
        self._steps: list[tuple[Segment | None, LabelledQuestion, Question]] = []
        entries = list(self._entries(Indexer(embedder, language)))
        for said, labelled in conversation.in_order():
            added = [entry for of_message in entries[said] for entry in of_message]
            latest = max(message.created_at for message in conversation.messages[: said.stop])
            text, clock = labelled.question, Clock(labelled.asked_at or latest)
            question = Question.read(self._analyser, text, clock).with_meaning(
                self._analyser, embedder.read_question(shortened(text))
            )
            segment = pack(added, self._dimensions) if added else None
            self._steps.append((segment, labelled, question))

    def replay(self) -> Iterator[Asked]:
        index = Index(self._analyser, self._dimensions)
        for segment, labelled, question in self._steps:
            if segment:
                index.extend(segment)
                index.settle()
            yield Asked(labelled, question, index, self._threads.get(labelled.thread_id))

    def _entries(self, indexer: Indexer) -> Iterator[list[Entry]]:
        said = self.conversation.messages
        messages = [Message(**one.model_dump(exclude={"id", "thread_id"})) for one in said]
        prepared = asyncio.run(indexer.prepare(messages, whole=True))
        depths = Counter[str]()
        for seq, (message, passages) in enumerate(zip(said, prepared, strict=True)):
            thread, text = message.thread_id, message.content
            place = self._threads[thread], depths[thread], True
            time = round(message.created_at.timestamp() * 1e6)
            origin = message.role, message.name, 0, False, time
            source = bytes(16), ("", thread, ""), 0, len(text)
            entries = []
            for part, one in enumerate(passages):
                start, end, traits, *analysis, vector, words = one[:8]
                outline = seq << PART_BITS | part, *place, *origin, *analysis, True
                passage = start, traits, with_lead(text[start:end], "", one.heading), vector, words
                entries.append(Entry._make((*outline, *source, *passage)))
            depths[thread] += 1
            yield entries
