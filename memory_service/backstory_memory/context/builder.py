"""Assembles a context: reads the thread, lays out the budget, recalls into what is left."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from prometheus_client import Histogram

from backstory.blocks import is_users, whole_text
from backstory.errors import Unavailable
from backstory.serving.tracing import stage
from backstory.v1.context_pb2 import AssembleContextRequest, AssembleContextResponse, SummaryOptions
from backstory.v1.message_pb2 import Message
from backstory.v1.search_pb2 import PATH_DEGRADED
from backstory.v1.turn_pb2 import ContextRecord
from backstory_memory.arguments import agent_of
from backstory_memory.context.budget import DEFAULT_BUDGET, Layout, Past, adopt_stored, lay_out
from backstory_memory.context.collections import Collections
from backstory_memory.context.memories import Memories, fill_prompt
from backstory_memory.context.profile import offer_lines, wants_profile
from backstory_memory.context.record import record_context
from backstory_memory.context.tool_loops import Step, ToolLoops
from backstory_memory.context.window import CHARACTERS_PER_TOKEN, Entry
from backstory_memory.facts.profile import Profile, Profiles
from backstory_memory.facts.selection import FactSelector
from backstory_memory.language import Language
from backstory_memory.language.hiding import Range
from backstory_memory.language.references import (
    MAX_EXPANSION_TOKENS,
    expand,
    named_keys,
    without_references,
)
from backstory_memory.ranking.question import shortened
from backstory_memory.ranking.scope import Scope
from backstory_memory.retrieval.retriever import Query, Retriever, clock_for, hits_for
from backstory_memory.storage.database import Database
from backstory_memory.storage.documents import CollectionState
from backstory_memory.storage.messages import StoredMessage, find_message
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.snapshot import Snapshot, read_snapshot, with_large_bodies
from backstory_memory.storage.summaries import read_forgotten
from backstory_memory.storage.threads import MAX_DEPTH
from backstory_memory.summaries.summariser import Summariser
from backstory_memory.tokens.tokenizer import Tokenizer

# Reading this much of a thread fills a window of any ordinary text.
_BYTES_PER_TOKEN = 6
_EARLIER_TURNS = 4
# Comparing more characters than this with every candidate would take too long.
_LONGEST_ECHO = 8000

_SECTION_TOKENS = Histogram(
    "backstory_memory_context_tokens",
    "The tokens that each section took of a context.",
    ["section"],
    buckets=(0, 64, 256, 1024, 4096, 16384),
)
_SECTIONS = {
    section: _SECTION_TOKENS.labels(section)
    for section in (
        "system",
        "tools",
        "new_turn",
        "profile",
        "notes",
        "summary",
        "window",
        "facts",
        "recall",
    )
}


@dataclass(frozen=True, slots=True)
class ChatTurn:
    """How a chat turn's context differs: its messages are in the thread already."""

    thread_id: str
    before_depth: int
    # The request's messages that are stored, by their seq, without redaction.
    sent: Mapping[int, Message]
    # Resent messages that come before the turn and are not stored.
    unstored: Sequence[Entry]
    # None when the thread must not be folded.
    summary: SummaryOptions | None


class ContextBuilder:
    def __init__(
        self,
        database: Database,
        retriever: Retriever,
        facts: FactSelector,
        profiles: Profiles,
        summariser: Summariser,
        language: Language,
        loops: ToolLoops,
        longest_in_window: Callable[[int], int],
    ) -> None:
        self._database = database
        self._retriever = retriever
        self._collections = Collections(database, retriever)
        self._facts = facts
        self._profiles = profiles
        self._summariser = summariser
        self._language = language
        self._loops = loops
        self._longest_in_window = longest_in_window

    async def assemble(
        self, owner: Owner, request: AssembleContextRequest, tokenizer: Tokenizer
    ) -> AssembleContextResponse:
        turn = [Entry(message) for message in request.messages]
        # The question is embedded while Postgres is read.
        query = self._begin_query(request, turn)
        try:
            reading = self._read(owner, request, request.thread_id, MAX_DEPTH)
            snapshot = await self._retriever.read_state(reading, request.recall.retrieval)
        except Unavailable:
            if not _recalls(request) or query is None:
                raise
            layout = lay_out(request, tokenizer, turn, Past())
            return (await self._complete(owner, request, tokenizer, layout, None, None, query))[0]
        return (await self._assemble(owner, request, tokenizer, turn, snapshot, query, None))[0]

    async def assemble_turn(
        self,
        owner: Owner,
        request: AssembleContextRequest,
        tokenizer: Tokenizer,
        turn: Sequence[Entry],
        chat: ChatTurn,
    ) -> tuple[AssembleContextResponse, ContextRecord, bool]:
        """The context, its record, and whether the thread was folded into its summary for it."""
        query = self._begin_query(request, turn)
        snapshot = await self._read(owner, request, chat.thread_id, chat.before_depth)
        return await self._assemble(owner, request, tokenizer, turn, snapshot, query, chat)

    async def _assemble(
        self,
        owner: Owner,
        request: AssembleContextRequest,
        tokenizer: Tokenizer,
        turn: Sequence[Entry],
        snapshot: Snapshot,
        query: Query | None,
        chat: ChatTurn | None,
    ) -> tuple[AssembleContextResponse, ContextRecord, bool]:
        profile = await self._read_profile(owner, request, snapshot)
        past = self._with_profile(
            _past(snapshot, chat, self._longest(request)), profile, request, turn
        )
        if chat is None:
            turn, past = adopt_stored(turn, past)
        layout = lay_out(request, tokenizer, turn, past)
        opened = None
        if names := request.recall.collections:
            opened = await self._collections.open(owner.tenant, names, request.recall.retrieval)
        thread_id = chat.thread_id if chat else request.thread_id
        step = Step.of(owner, request, thread_id, snapshot, opened or (), past.history, turn)
        if step and (grown := await self._loops.resume(step, layout, tokenizer)):
            return *grown, False
        folded = False
        if chat and chat.summary is not None and snapshot.thread_no is not None:
            folded = await self._summariser.before_turn(
                owner,
                snapshot.thread_no,
                before_depth=chat.before_depth,
                # One huge turn leaves a tiny window, which is no reason for a tiny summary.
                window_tokens=max(layout.window_tokens, _nominal_window(request) // 4),
                unsummarised_tokens=layout.history_tokens,
                tokenizer=tokenizer,
                options=chat.summary,
            )
        if chat and folded:
            snapshot = await self._read(owner, request, chat.thread_id, chat.before_depth)
            past = replace(_past(snapshot, chat, self._longest(request)), profile=past.profile)
            layout = lay_out(request, tokenizer, turn, past)
        context, record = await self._complete(
            owner, request, tokenizer, layout, snapshot, profile, query, opened, chat
        )
        if step and not context.degraded:
            self._loops.keep(step, context, record)
        return context, record, folded

    def _begin_query(self, request: AssembleContextRequest, turn: Sequence[Entry]) -> Query | None:
        question = next((e.message for e in reversed(turn) if is_users(e.message)), None)
        if question is None or not _recalls(request):
            return None
        return self._retriever.begin(_asked(question.content), request.recall.retrieval)

    async def _read(
        self, owner: Owner, request: AssembleContextRequest, thread_id: str, before_depth: int
    ) -> Snapshot:
        agent, max_bytes = agent_of(request.agent), _nominal_window(request) * _BYTES_PER_TOKEN
        snapshot = await read_snapshot(
            self._database, owner, agent, thread_id, before_depth, max_bytes
        )
        longest = self._longest(request) * CHARACTERS_PER_TOKEN
        return await with_large_bodies(self._database, owner, snapshot, longest, max_bytes)

    def _longest(self, request: AssembleContextRequest) -> int:
        """In tokens, of a message that a window shows whole."""
        return request.reference_tokens or self._longest_in_window(_nominal_window(request))

    async def _read_profile(
        self, owner: Owner, request: AssembleContextRequest, snapshot: Snapshot
    ) -> Profile | None:
        """None if it has changed and Postgres is late."""
        if not wants_profile(request, self._profiles.default_tokens):
            return Profile()
        if profile := self._profiles.cached(owner, snapshot.state):
            return profile
        try:
            reading = self._profiles.load(owner, snapshot.state)
            return await self._retriever.read_state(reading, request.recall.retrieval)
        except Unavailable:
            return None

    def _with_profile(
        self,
        past: Past,
        profile: Profile | None,
        request: AssembleContextRequest,
        turn: Sequence[Entry],
    ) -> Past:
        lines = profile.lines(agent_of(request.agent), request.recall.filter) if profile else []
        # With no turn, an unanswered end of the thread is the turn.
        said = [e.message for e in turn if e.message.role != "system"]
        said = said or [e.message for e in past.history[-1:] if e.message.role != "assistant"]
        budget = request.token_budget or DEFAULT_BUDGET
        offer = offer_lines(lines, request.profile, budget, self._profiles.default_tokens, said)
        return replace(past, profile=offer)

    async def _complete(
        self,
        owner: Owner,
        request: AssembleContextRequest,
        tokenizer: Tokenizer,
        layout: Layout,
        snapshot: Snapshot | None,
        profile: Profile | None,
        query: Query | None,
        opened: Sequence[CollectionState] | None = None,
        chat: ChatTurn | None = None,
    ) -> tuple[AssembleContextResponse, ContextRecord]:
        """With no snapshot Postgres is away, and only a cache can answer. A chat gets a record."""
        state = snapshot.state if snapshot else None
        question = (
            "" if layout.question is None else layout.entries[layout.question].message.content
        )
        # Nothing earlier answers "hi", and what happens to be nearest may be a confidence.
        is_idle = not question.strip() or self._language.is_small_talk(shortened(question))
        memories = Memories(
            clock_for(_now(request), request.time_zone, state), wants_passages=not is_idle
        )
        names, options = request.recall.collections, request.recall.retrieval
        if query := query or self._begin_query(request, layout.entries):
            earlier = layout.entries[: layout.question][-_EARLIER_TURNS:]
            scope = Scope(
                request.recall.filter,
                thread_no=snapshot.thread_no if snapshot else None,
                shown={e.seq for e in layout.entries if e.seq and not e.is_reference},
                shown_texts=[entry.message.content for entry in layout.entries],
                asked=question if len(question) <= _LONGEST_ECHO else query.text,
                project=agent_of(request.agent) if request.recall.label_projects else "",
                turn_seq=layout.entries[-1].seq,
            )
            memories.recall = await self._retriever.recall(
                owner,
                query,
                scope,
                state=state,
                clock=memories.clock,
                earlier=[entry.message.content for entry in earlier],
                max_tokens=layout.recall_tokens,
                explain=request.explain,
                explain_ids=request.explain_message_ids,
            )
            if names and memories.wants_passages:
                asked, wanted = memories.recall.ranking.question, hits_for(layout.recall_tokens)
                memories.documents = await self._collections.recall(opened, asked, options, wanted)
        missing = "" if profile else "postgres is late or down: no profile"
        missing = missing if snapshot else "postgres is late or down: no window, notes or facts"
        try:
            if snapshot and _recalls(request):
                facts = await self._facts.select(
                    owner,
                    snapshot.state,
                    agent_of(request.agent),
                    _asked(question),
                    await query.vector() if query else None,
                    request.recall.filter.agents,
                )
                memories.facts = [
                    fact
                    for fact in facts
                    if (fact.pinned or memories.wants_passages)
                    and not (profile and profile.outdates(fact))
                ]
            if snapshot:
                memories.expansions = await self._expand(owner, layout, question, tokenizer, chat)
        except Unavailable:
            missing = "postgres is late or down: no facts or references"

        with stage("pack"):
            response, packed, cited = fill_prompt(layout, memories, tokenizer)
        if request.explain:
            response.report.profile_left_out.extend(layout.profile_left_out)
        else:
            # Printing them as JSON would cost every turn more than the profile itself does.
            for line in response.report.profile:
                line.ClearField("sources")
        if missing:
            response.degraded, response.path = True, PATH_DEGRADED
            response.degraded_reason = missing
        if packed:
            self._retriever.note_shown(owner, packed.ranking, packed.chosen)
        numbers = self._facts.note_shown(owner, response.report.facts)
        record = ContextRecord()
        if chat and snapshot:
            held = packed, cited, profile or Profile(), numbers, snapshot.through_depth
            record = record_context(response, *held)
        for section, histogram in _SECTIONS.items():
            histogram.observe(getattr(response.report.usage, section))
        return response, record

    async def _expand(
        self,
        owner: Owner,
        layout: Layout,
        question: str,
        tokenizer: Tokenizer,
        chat: ChatTurn | None,
    ) -> list[str]:
        """The relevant parts of the references that the turn names, or had to be replaced by."""
        whole = {entry.message.id for entry in layout.entries if not entry.is_reference}
        keys = [*layout.turn_references, *named_keys(question)]
        keys = [key for key in dict.fromkeys(keys) if key not in whole]
        if not keys:
            return []
        async with self._database.transaction(owner) as connection:
            found = [await find_message(connection, owner, key) for key in keys]
            messages = [stored for stored in found if stored]
            hidden = await read_forgotten(connection, owner, [stored.seq for stored in messages])
        contents = {m.id: whole_text(_entry(m, hidden, chat).message) for m in messages}
        # A user's own large message is asked about by its opening and closing lines.
        turn_key = layout.entries[layout.question or 0].message.id
        asked = _asked(contents.get(turn_key, question))
        share = min(layout.free_tokens * 2 // 3, MAX_EXPANSION_TOKENS) // max(len(contents), 1)
        measures = self._language.terms, tokenizer.count
        return [
            await asyncio.to_thread(expand, key, content, asked, *measures, share, key == turn_key)
            for key, content in contents.items()
        ]


def _recalls(request: AssembleContextRequest) -> bool:
    return request.recall.max_tokens > 0 or not request.recall.HasField("max_tokens")


def _now(request: AssembleContextRequest) -> datetime | None:
    """The new turn's `created_at`. The turn begins at the last user message."""
    for message in reversed(request.messages):
        if message.HasField("created_at"):
            return message.created_at.ToDatetime(UTC)
        if message.role == "user":
            break
    return None


def _nominal_window(request: AssembleContextRequest) -> int:
    budget = request.token_budget or DEFAULT_BUDGET
    return min(request.max_window_tokens or budget, budget)


def _asked(text: str) -> str:
    return without_references(shortened(text))


def _entry(
    stored: StoredMessage, forgotten: Mapping[int, Sequence[Range]], chat: ChatTurn | None
) -> Entry:
    """What is forgotten is a range of the stored text, so that text is shown even if resent."""
    if ranges := forgotten.get(stored.seq):
        return Entry.of(stored).without(ranges)
    return Entry.of(stored).as_sent(chat.sent.get(stored.seq) if chat else None)


def _past(snapshot: Snapshot, chat: ChatTurn | None, longest_message: int) -> Past:
    tail = [_entry(one, snapshot.forgotten, chat) for one in snapshot.tail]
    return Past(
        history=[*tail, *(chat.unstored if chat else ())],
        is_whole=snapshot.is_whole,
        notes=snapshot.notes,
        summary=snapshot.summary,
        after_depth=snapshot.through_depth if chat else -1,
        longest_message=longest_message,
    )
