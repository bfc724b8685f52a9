"""A labelled conversation, indexed as the server would index it, with no database."""

import asyncio
from collections import Counter
from dataclasses import dataclass

from backstory.v1.message_pb2 import Message
from backstory_memory.encoders.embedder import Embedder
from backstory_memory.fitting.labelled import Conversation
from backstory_memory.index.analysis import Analyser
from backstory_memory.index.index import Index
from backstory_memory.index.segment import PART_BITS, Entry, pack, with_lead
from backstory_memory.language import Language
from backstory_memory.language.clock import Clock
from backstory_memory.ranking.question import Question, shortened
from backstory_memory.retrieval.indexer import Indexer


@dataclass(frozen=True, slots=True)
class Asked:
    question: Question
    evidence: frozenset[str]


@dataclass(frozen=True, slots=True)
class Corpus:
    index: Index
    # The label of the message with each seq.
    ids: list[str]
    questions: list[Asked]


def build_corpus(conversation: Conversation, embedder: Embedder, language: Language) -> Corpus:
    analyser, said = Analyser(language), conversation.messages
    messages = [Message(role=one.role, name=one.name, content=one.content) for one in said]
    for message_to_index, message in zip(messages, said, strict=True):
        message_to_index.created_at.FromDatetime(message.created_at)
    prepared = asyncio.run(Indexer(embedder, language).prepare(messages, whole=True))
    index = Index(analyser, embedder.dimensions)
    threads: dict[str, int] = {}
    depths = Counter[str]()
    entries = []
    for seq, (message, passages) in enumerate(zip(said, prepared, strict=True)):
        thread, text = message.thread_id, message.content
        place = threads.setdefault(thread, len(threads)), depths[thread], True
        origin = message.role, message.name, 0, False, round(message.created_at.timestamp() * 1e6)
        source = bytes(16), ("", thread, ""), 0, len(text)
        for part, one in enumerate(passages):
            start, finish, traits, *analysis, vector, words, stated = one[:9]
            passage = start, traits, with_lead(text[start:finish], "", one.heading), vector, words
            key = seq << PART_BITS | part
            outline = key, *place, *origin, *analysis, True, stated
            entries.append(Entry._make((*outline, *source, *passage)))
        depths[thread] += 1
    if entries:
        index.extend(pack(entries, embedder.dimensions))
    index.settle()

    clock = Clock(max(message.created_at for message in said))
    questions = [
        Asked(
            Question.read(analyser, labelled.question, clock).with_meaning(
                analyser, embedder.read_question(shortened(labelled.question))
            ),
            frozenset(labelled.evidence),
        )
        for labelled in conversation.questions
    ]
    return Corpus(index, [message.id for message in said], questions)
