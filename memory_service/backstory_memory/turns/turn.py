"""The two halves of a chat turn."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

from backstory.errors import Aborted, AlreadyExists, BackstoryError
from backstory.serving.call import Call
from backstory.v1.transcript_pb2 import AppendMessagesResponse
from backstory.v1.turn_pb2 import (
    BeginTurnRequest,
    BeginTurnResponse,
    FinishTurnRequest,
    FinishTurnResponse,
)
from backstory_memory.arguments import (
    RESERVED_PREFIX,
    agent_of,
)
from backstory_memory.branching import move_head
from backstory_memory.context.budget import Past, lay_out
from backstory_memory.context.builder import ChatTurn, ContextBuilder
from backstory_memory.context.window import Entry
from backstory_memory.facts.extraction import request_extraction
from backstory_memory.ingest.appender import Appender, Draft, append_key, total_redacted
from backstory_memory.ingest.history import Tree
from backstory_memory.ingest.placement import AUTO_THREAD, Placement, place_turn
from backstory_memory.ingest.writer import Writer
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.leases import Lease, is_leased, release_lease, take_lease
from backstory_memory.storage.messages import StoredMessage, read_messages
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.threads import MAX_DEPTH, Link, read_link, read_links, read_thread
from backstory_memory.tokens.tokenizers import Tokenizers

_POLL_SECONDS = 0.05
# A waiting turn gives up this long before its deadline, so that its caller learns why.
_GIVE_UP_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class _Begun:
    thread_id: str
    # The stored twin of each of the request's first messages; of all, unless it is read-only.
    messages: Sequence[Link | StoredMessage]
    # How many of them were stored before this turn.
    known: int


class Turns:
    def __init__(
        self,
        database: Database,
        writer: Writer,
        appender: Appender,
        builder: ContextBuilder,
        tokenizers: Tokenizers,
    ) -> None:
        self._database = database
        self._writer = writer
        self._appender = appender
        self._builder = builder
        self._tokenizers = tokenizers
        # The lease orders turns across replicas. These keep the order of arrival on this one.
        self._lines: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()

    async def begin(self, owner: Owner, request: BeginTurnRequest, call: Call) -> BeginTurnResponse:
        ask, agent = request.context, agent_of(request.context.agent)
        drafts = await self._appender.draft(ask.messages, request.redaction)
        tokenizer = await self._tokenizers.get(ask.tokenizer)
        # The model sees the new turn as typed, not as stored.
        typed = [
            Entry(message, reference_summary=draft.reference_summary)
            for message, draft in zip(ask.messages, drafts, strict=True)
        ]
        for entry, draft in zip(typed, drafts, strict=True):
            entry.message.id = "" if request.read_only else draft.id
        start = _turn_start(request)
        # Refuses a turn that can't fit, before anything is stored.
        lay_out(ask, tokenizer, typed[start:], Past())

        if request.read_only:
            begun = await self._look_up(owner, agent, request, drafts)
        else:
            begun = await self._take_thread(owner, agent, request, drafts, call)
        for index, stored in enumerate(begun.messages):
            typed[index] = replace(typed[index], seq=stored.seq, depth=stored.depth)
            typed[index].message.id = stored.id
        chat = ChatTurn(
            begun.thread_id,
            before_depth=_window_end(begun, start),
            unstored=typed[len(begun.messages) : start],
            summary=None if request.read_only else request.summary,
        )
        try:
            context, folded = await self._builder.assemble_turn(
                owner, ask, tokenizer, typed[start:], chat
            )
        except BackstoryError:
            if not request.read_only:
                with suppress(BackstoryError):
                    await self._writer.write(
                        owner, lambda connection: release_lease(connection, owner, request.turn_id)
                    )
            raise
        return BeginTurnResponse(
            context=context,
            thread_id=begun.thread_id,
            message_ids=[stored.id for stored in begun.messages[start:]],
            redacted=total_redacted(drafts[begun.known : len(begun.messages)]),
            compressed_this_turn=folded,
        )

    async def _look_up(
        self, owner: Owner, agent: str, request: BeginTurnRequest, drafts: Sequence[Draft]
    ) -> _Begun:
        async with self._database.transaction(owner) as connection:
            place = await place_turn(connection, owner, agent, request, drafts)
        known = [link for link in place.known if link.active]
        return _Begun(place.thread_id, known, len(known))

    async def _take_thread(
        self,
        owner: Owner,
        agent: str,
        request: BeginTurnRequest,
        drafts: Sequence[Draft],
        call: Call,
    ) -> _Begun:
        """Waits for the thread, then stores the turn and takes the lease in one transaction."""
        thread_id = request.context.thread_id
        line = (owner, agent, drafts[0].text_hash if thread_id == AUTO_THREAD else thread_id)
        remaining = call.time_remaining()
        waiting = asyncio.timeout(remaining and max(remaining - _GIVE_UP_SECONDS, remaining * 0.8))
        try:
            async with waiting, self._lines.setdefault(line, asyncio.Lock()):
                while True:
                    async with self._database.transaction(owner) as connection:
                        place = await place_turn(connection, owner, agent, request, drafts)
                        is_busy = await _is_busy(connection, owner, place, request)
                    if not is_busy:
                        await self._appender.index(drafts[len(place.known) :])
                        begun = await self._writer.write(
                            owner,
                            lambda locked: self._store_turn(locked, owner, agent, request, drafts),
                            creates_owner=True,
                        )
                        if begun:
                            return begun
                    await asyncio.sleep(_POLL_SECONDS)
        except TimeoutError:
            raise Aborted(
                "THREAD_BUSY",
                "the thread wasn't free in time: an earlier turn is still running; "
                "wait for its answer, then send this again",
                retry_after=1,
            ) from None

    async def _store_turn(
        self,
        connection: Connection,
        owner: Owner,
        agent: str,
        request: BeginTurnRequest,
        drafts: Sequence[Draft],
    ) -> _Begun | None:
        place = await place_turn(connection, owner, agent, request, drafts)
        if await _is_busy(connection, owner, place, request):
            return None
        key = append_key(owner, request.request_id, drafts, agent, request.context.thread_id)
        if earlier := await key.replay(connection, AppendMessagesResponse):
            place = await _at_earlier_copy(connection, owner, place, earlier.message_ids)
        thread = await place.open_thread(connection, owner, agent)
        new = await self._appender.attach(
            connection, owner, thread, place.parent, drafts[len(place.known) :]
        )
        if not new and place.parent and not place.parent.active:
            await move_head(connection, owner, thread, place.parent)
        messages: list[Link | StoredMessage] = [*place.known, *new]
        if not earlier:
            ids = [stored.id for stored in messages]
            await key.record(connection, AppendMessagesResponse(message_ids=ids, stored=len(new)))
        # An earlier answer stays active until there is a new one to replace it.
        regenerates = not new and place.branches
        own = messages[min(len(place.known), _turn_start(request)) :]
        await take_lease(
            connection, owner, thread.thread_no, request, [m.seq for m in own], regenerates
        )
        return _Begun(place.thread_id, messages, len(place.known))

    async def finish(self, owner: Owner, request: FinishTurnRequest) -> FinishTurnResponse:
        turn_id = request.turn_id
        drafts = await self._appender.draft(request.messages, request.redaction)
        await self._appender.index(drafts)
        key = append_key(owner, f"{RESERVED_PREFIX}turn:{turn_id}" if drafts else "", drafts)

        async def finish(connection: Connection) -> FinishTurnResponse:
            if earlier := await key.replay(connection, FinishTurnResponse):
                return earlier
            lease = await release_lease(connection, owner, turn_id)
            if lease is None:
                if not drafts:
                    return FinishTurnResponse()
                raise Aborted(
                    "LEASE_LOST",
                    "the answer was not stored: its thread was deleted meanwhile, "
                    "or it took so long that another turn began",
                )
            ids = await self._store_answer(connection, owner, lease, drafts)
            if request.extract_facts:
                asked = await read_messages(connection, owner, lease.message_seqs)
                await request_extraction(connection, owner, asked)
            response = FinishTurnResponse(message_ids=ids)
            await key.record(connection, response)
            return response

        return await self._writer.write(owner, finish)

    async def _store_answer(
        self, connection: Connection, owner: Owner, lease: Lease, drafts: Sequence[Draft]
    ) -> list[str]:
        thread = await read_thread(connection, owner, lease.thread_no)
        parent = thread.head
        if lease.regenerates and drafts:
            parent = await read_link(connection, owner, lease.message_seqs[-1])
            assert parent
            tree = Tree(await read_links(connection, owner, thread.thread_no, parent.depth))
            same = tree.follow(parent.seq, [draft.text_hash for draft in drafts])
            if len(same) == len(drafts) and not any(link.deleted for link in same):
                await move_head(connection, owner, thread, same[-1])
                return [link.id for link in same]
        stored = await self._appender.attach(connection, owner, thread, parent, drafts)
        return [message.id for message in stored]


def _turn_start(request: BeginTurnRequest) -> int:
    """In a resent history the new turn is what follows the last answer."""
    if not request.resent_history:
        return 0
    roles = [message.role for message in request.context.messages[:-1]]
    return max((index + 1 for index, role in enumerate(roles) if role == "assistant"), default=0)


def _window_end(begun: _Begun, start: int) -> int:
    if start < len(begun.messages):
        return begun.messages[start].depth
    if begun.messages:
        return begun.messages[-1].depth + 1
    return 0 if start else MAX_DEPTH


async def _is_busy(
    connection: Connection, owner: Owner, place: Placement, request: BeginTurnRequest
) -> bool:
    thread = place.thread
    return thread is not None and await is_leased(connection, owner, thread.thread_no, request)


async def _at_earlier_copy(
    connection: Connection, owner: Owner, place: Placement, message_ids: Sequence[str]
) -> Placement:
    """A turn whose messages were stored under its retry key goes on only if they are unanswered."""
    thread = place.thread
    if thread and thread.head and thread.head.id == message_ids[-1]:
        links = await read_links(connection, owner, thread.thread_no)
        return Placement.after(thread, [link for link in links if link.id in message_ids])
    raise AlreadyExists(
        "TURN_ALREADY_TAKEN",
        "this request_id's message is stored, and the thread has moved on; list its messages",
    )
