"""A labelled conversation, indexed as the server would index it, with no database."""

import asyncio
from collections import Counter
from dataclasses import dataclass

from backstory.v1.message_pb2 import Message
from backstory_memory.encoders.embedder import QUESTION_TOKENS, Embedder
from backstory_memory.fitting.labelled import Conversation
from backstory_memory.index.analysis import Analyser
from backstory_memory.index.index import Index, Source
from backstory_memory.language import Language
from backstory_memory.ranking.question import Question, shortened
from backstory_memory.retrieval.indexer import Indexer


@dataclass(frozen=True, slots=True)
class Asked:
    question: Question
    evidence: frozenset[str]


@dataclass(frozen=True, slots=True)
class Corpus:
    index: Index
    questions: list[Asked]


def build_corpus(conversation: Conversation, embedder: Embedder, language: Language) -> Corpus:
    analyser, said = Analyser(language), conversation.messages
    messages = [Message(name=message.name, content=message.content) for message in said]
    for message_to_index, message in zip(messages, said, strict=True):
        message_to_index.created_at.FromDatetime(message.created_at)
    prepared = asyncio.run(Indexer(embedder, language).prepare(messages))
    index = Index(analyser, embedder.dimensions)
    threads: dict[str, int] = {}
    depths = Counter[str]()
    for seq, (message, passages) in enumerate(zip(said, prepared, strict=True), 1):
        thread = message.thread_id
        place = thread, threads.setdefault(thread, len(threads)), depths[thread]
        speaker = message.role, message.name
        source = Source(
            len(message.content), seq, message.id, "", *place, *speaker, message.created_at
        )
        index.extend([(source, passage) for passage in passages])
        depths[thread] += 1
    index.settle()

    today = max(message.created_at for message in said).date()
    questions = [
        Asked(
            Question.read(analyser, labelled.question, today).with_meaning(
                analyser, embedder.embed(shortened(labelled.question), QUESTION_TOKENS)
            ),
            frozenset(labelled.evidence),
        )
        for labelled in conversation.questions
    ]
    return Corpus(index, questions)
