"""Gathers what bears on the question: passages, documents, facts and parts of large messages."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from backstory.blocks import is_users, whole_text
from backstory.errors import Unavailable
from backstory.v1.context_pb2 import AssembleContextRequest
from backstory_memory.arguments import agent_of
from backstory_memory.context.budget import Layout
from backstory_memory.context.collections import Collections
from backstory_memory.context.memories import Memories
from backstory_memory.context.past import entry_of
from backstory_memory.context.recalled import PackedRecall
from backstory_memory.context.request import Assembly, time_of, wants_recall
from backstory_memory.context.window import Entry
from backstory_memory.recall.query import Query
from backstory_memory.recall.ranking.question import shortened
from backstory_memory.recall.ranking.scope import Scope
from backstory_memory.recall.retriever import Recall, Retriever, clock_for, hits_for
from backstory_memory.statements.record import Records
from backstory_memory.statements.relevance import find_relevant
from backstory_memory.statements.settings import FactSettings
from backstory_memory.statements.view import View
from backstory_memory.storage.database import Database
from backstory_memory.storage.documents import CollectionState
from backstory_memory.storage.forgotten import read_forgotten
from backstory_memory.storage.messages import find_message
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.snapshot import Snapshot
from backstory_memory.storage.statements import Statement
from backstory_memory.text import Language
from backstory_memory.text.clock import Clock
from backstory_memory.text.references import (
    MAX_EXPANSION_TOKENS,
    expand,
    named_keys,
    without_references,
)

# Comparing more characters than this with every candidate would take too long.
_LONGEST_ECHO = 8000


@dataclass(frozen=True, slots=True)
class Gatherer:
    database: Database
    retriever: Retriever
    collections: Collections
    records: Records
    settings: FactSettings
    language: Language

    def begin(self, request: AssembleContextRequest, entries: Sequence[Entry]) -> Query | None:
        """Starts embedding the last user message. None if there is none, or recall is off."""
        question = next((e.message for e in reversed(entries) if is_users(e.message)), None)
        if question is None or not wants_recall(request):
            return None
        text, is_idle = _search_text(question.content), self._is_idle(question.content)
        return self.retriever.begin(text, request.recall.retrieval, is_idle=is_idle)

    async def gather(
        self,
        assembly: Assembly,
        layout: Layout,
        query: Query | None,
        snapshot: Snapshot | None = None,
        view: View | None = None,
        collections: Sequence[CollectionState] | None = None,
    ) -> Memories:
        """Each of the last three is None if Postgres didn't give it in time."""
        request = assembly.request
        question = (
            "" if layout.question is None else layout.entries[layout.question].message.content
        )
        is_idle = self._is_idle(question)
        clock = clock_for(time_of(request), request.time_zone, snapshot.state if snapshot else None)
        memories = Memories(clock, wants_passages=not is_idle)
        # A turn of tool results has no question. The layout has found it in the thread.
        if query := query or self.begin(request, layout.entries):
            memories.recall = await self._recall(assembly, layout, question, query, snapshot, clock)
            if request.recall.collections and not is_idle:
                asked, wanted = memories.recall.ranking.question, hits_for(layout.recall_tokens)
                memories.documents = await self.collections.recall(
                    collections, asked, request.recall.retrieval, wanted
                )
        if snapshot is None:
            memories.degraded_reason = "postgres is late or down: no window, notes or facts"
            return memories
        if view is None:
            memories.degraded_reason = "postgres is late or down: no profile or facts"
        elif wants_recall(request):
            read = memories.recall.ranking.question if memories.recall and not is_idle else None
            memories.view = view
            memories.relevant = find_relevant(view, _search_text(question), read, self.settings)
            if memories.recall:
                memories.recall.ranking.withhold(memories.relevant.confided)
                # Shown again, an instruction would need every later one shown again too.
                asked_of_it = (line for line in layout.profile if line.topic == "instruction")
                memories.recall.ranking.leave_out_quoted(
                    {s.message_seq: line.shown.text for line in asked_of_it for s in line.sources}
                )
        try:
            memories.expansions = await self._expand_references(assembly, layout, question)
        except Unavailable:
            memories.degraded_reason = "postgres is late or down: no references"
        return memories

    def note_shown(
        self, owner: Owner, packed: PackedRecall | None, facts: Iterable[Statement]
    ) -> None:
        """Counts the use of what a context had room for."""
        if packed:
            self.retriever.note_shown(owner, packed.ranking, packed.chosen)
        self.records.note_shown(owner, [one.number for one in facts])

    def _is_idle(self, question: str) -> bool:
        """Nothing earlier answers "hi", and what happens to be nearest may be a secret."""
        return not question.strip() or self.language.is_small_talk(shortened(question))

    async def _recall(
        self,
        assembly: Assembly,
        layout: Layout,
        question: str,
        query: Query,
        snapshot: Snapshot | None,
        clock: Clock,
    ) -> Recall:
        request = assembly.request
        texts = [entry.message.content for entry in layout.entries]
        scope = Scope(
            request.recall.filter,
            thread_no=snapshot.thread_no if snapshot else None,
            shown={e.seq for e in layout.entries if e.seq and not e.is_reference},
            shown_texts=texts,
            asked=question if len(question) <= _LONGEST_ECHO else query.text,
            project=agent_of(request.agent) if request.recall.label_projects else "",
            turn_seq=layout.entries[-1].seq,
        )
        return await self.retriever.recall(
            assembly.owner,
            query,
            scope,
            0 if self._is_idle(question) else hits_for(layout.recall_tokens),
            snapshot.state if snapshot else None,
            clock,
            earlier=texts[: layout.question],
            explain=request.explain,
            explain_ids=request.explain_message_ids,
        )

    async def _expand_references(
        self, assembly: Assembly, layout: Layout, question: str
    ) -> list[str]:
        """The relevant parts of the references that the turn names, or had to be replaced by."""
        whole = {entry.message.id for entry in layout.entries if not entry.is_reference}
        keys = [*layout.turn_references, *named_keys(question)]
        keys = [key for key in dict.fromkeys(keys) if key not in whole]
        if not keys:
            return []
        owner = assembly.owner
        async with self.database.transaction(owner) as connection:
            found = [await find_message(connection, owner, key) for key in keys]
            messages = [stored for stored in found if stored]
            hidden = await read_forgotten(connection, owner, [stored.seq for stored in messages])
        contents = {m.id: whole_text(entry_of(m, hidden, assembly.chat).message) for m in messages}
        # A user's own large message is asked about by its opening and closing lines.
        turn_key = layout.entries[layout.question or 0].message.id
        asked = _search_text(contents.get(turn_key, question))
        share = min(layout.free_tokens * 2 // 3, MAX_EXPANSION_TOKENS) // max(len(contents), 1)
        measures = self.language.terms, assembly.tokenizer.count
        return [
            await asyncio.to_thread(expand, key, content, asked, *measures, share, key == turn_key)
            for key, content in contents.items()
        ]


def _search_text(message: str) -> str:
    return without_references(shortened(message))
