"""The first half of a chat turn: takes the thread, stores the turn, and builds its context."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from weakref import WeakValueDictionary

from backstory.errors import Aborted, AlreadyExists, BackstoryError
from backstory.serving.call import Call
from backstory.v1.message_pb2 import Message
from backstory.v1.transcript_pb2 import AppendMessagesResponse
from backstory.v1.turn_pb2 import BeginTurnRequest, BeginTurnResponse
from backstory_memory.arguments import agent_of
from backstory_memory.context.budget import Past, lay_out
from backstory_memory.context.builder import ContextBuilder
from backstory_memory.context.request import Assembly, ChatTurn
from backstory_memory.context.window import Entry
from backstory_memory.models.tokens.tokenizers import Tokenizers
from backstory_memory.storage.audit import was_erased
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.drafts import Draft
from backstory_memory.storage.forgotten import read_forgotten
from backstory_memory.storage.leases import Lease, lease_left, release_lease, take_lease
from backstory_memory.storage.messages import StoredMessage, read_branch, read_messages
from backstory_memory.storage.owners import Owner, keep_time_zone
from backstory_memory.storage.threads import MAX_DEPTH, Link, find_links, read_links, read_thread
from backstory_memory.storage.writer import Writer
from backstory_memory.transcript.appender import Appender, append_key, total_redacted
from backstory_memory.transcript.branching import move_head
from backstory_memory.transcript.history import own_messages
from backstory_memory.transcript.placement import (
    AUTO_THREAD,
    RETRY_TIME,
    Placement,
    Turn,
    place_turn,
    turn_deleted,
)
from backstory_memory.transcript.replays import is_telling, rewords, were_deleted
from backstory_memory.transcript.turns.finish import Answers

_POLL_SECONDS = 0.05
# A waiting turn gives up before its deadline, so that its caller learns why.
_SHARE_OF_DEADLINE = 0.9
# A lease also lapses when Postgres is away, with its holder alive. So a turn that finds a lapsed
# one waits this long for the holder to renew it or to store its answer.
_GRACE_SECONDS = 2
# The most messages of one answer, with its tool calls and their results.
_STEPS = 64


@dataclass(frozen=True, slots=True)
class _Begun:
    thread_id: str
    # The stored twin of each of the request's first messages; of all, unless it is read-only.
    messages: Sequence[Link | StoredMessage]
    # The messages that this turn stored.
    new: Sequence[Draft] = ()
    # For a read-only turn after a given message: the depth at which its branch leaves the active
    # one, and its own messages from there on.
    fork: int | None = None
    detour: Sequence[Entry] = ()
    # The answer that the turn's retry key was given before.
    answer: Message | None = None


@dataclass(frozen=True)
class Turns:
    database: Database
    writer: Writer
    appender: Appender
    builder: ContextBuilder
    tokenizers: Tokenizers
    answers: Answers
    # The lease orders turns across replicas. These keep the order of arrival on this one.
    _lines: WeakValueDictionary[object, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    async def begin(self, owner: Owner, request: BeginTurnRequest, call: Call) -> BeginTurnResponse:
        ask, start = request.context, _turn_start(request)
        hashes = await self.appender.hash_history(owner, ask.messages[:start], request.redaction)
        drafts = await self.appender.draft(
            owner, ask.messages, request.redaction, slice(start, None)
        )
        hashes += [draft.text_hash for draft in drafts]
        turn = Turn(owner, agent_of(ask.agent), request, start, hashes, drafts)
        tokenizer = await self.tokenizers.get(ask.tokenizer)
        # The model sees the new turn as typed, not as stored.
        typed = []
        for message, draft in zip(ask.messages[start:], drafts, strict=True):
            message.id = "" if request.read_only else draft.id
            typed.append(Entry(message, reference_summary=draft.reference_summary))
        # Refuses a turn that can't fit, before anything is stored.
        lay_out(ask, tokenizer, typed, Past())
        if names := ask.recall.collections:
            await self.builder.collections.open(owner.tenant, names, ask.recall.retrieval)

        begun = await (self._look_up(turn) if request.read_only else self._take_thread(turn, call))
        if begun.answer:
            return BeginTurnResponse(thread_id=begun.thread_id, answer=begun.answer)
        for index, stored in enumerate(begun.messages[start:]):
            typed[index] = replace(typed[index], seq=stored.seq, depth=stored.depth)
            typed[index].message.id = stored.id
        unstored = ask.messages[len(begun.messages) : start]
        for message in unstored:
            message.id = ""
        chat = ChatTurn(
            begun.thread_id,
            entries=typed,
            before_depth=_window_end(begun, start),
            unstored=[*begun.detour, *map(Entry, unstored)],
            sent={one.seq: sent for one, sent in zip(begun.messages, ask.messages, strict=False)},
            summary=None if request.read_only else request.summary,
        )
        try:
            context = await self.builder.assemble(Assembly(owner, ask, tokenizer, chat))
        except BackstoryError:
            if not request.read_only:
                with suppress(BackstoryError):
                    release = partial(release_lease, owner=owner, turn_id=request.turn_id)
                    await self.writer.write(owner, release)
            raise
        return BeginTurnResponse(
            context=context.response,
            thread_id=begun.thread_id,
            message_ids=[stored.id for stored in begun.messages[start:]],
            redacted=total_redacted(begun.new),
            compressed_this_turn=context.folded,
            record=context.record,
        )

    async def _look_up(self, turn: Turn) -> _Begun:
        async with self.database.transaction(turn.owner) as connection:
            place = await place_turn(connection, turn)
            known = [link for link in place.known if link.active]
            if known or not turn.request.after_message_id:
                return _Begun(place.thread_id, known)
            fork, detour = await _detour(connection, turn.owner, turn.request.after_message_id)
        return _Begun(place.thread_id, [], fork=fork, detour=detour)

    async def _take_thread(self, turn: Turn, call: Call) -> _Begun:
        """Waits for the thread, then stores the turn and takes the lease in one transaction."""
        owner = turn.owner
        thread_id = turn.request.context.thread_id or turn.request.after_message_id
        name = (owner, turn.agent, turn.hashes[0] if thread_id == AUTO_THREAD else thread_id)
        line, place = self._lines.setdefault(name, asyncio.Lock()), None
        seconds = (call.time_remaining() or 0) * _SHARE_OF_DEADLINE
        give_up = asyncio.get_running_loop().time() + seconds
        grace = min(_GRACE_SECONDS, seconds / 2)
        try:
            # This limit is set only while another turn is in the way. Any other delay is left to
            # the call's deadline, whose error names it.
            async with asyncio.timeout_at(give_up if line.locked() else None) as limit, line:
                while True:
                    async with self.database.transaction(owner) as connection:
                        place = await place_turn(connection, turn, place)
                        left = await _lease_left(connection, turn, place)
                    if left is not None and left <= 0:
                        grace -= _POLL_SECONDS
                    if left is None or (left <= 0 and grace <= 0):
                        limit.reschedule(None)
                        await self.appender.index(await self._unknown(turn, place))
                        store = partial(self._store_turn, turn=turn, place=place)
                        if begun := await self.writer.write(owner, store, creates_owner=True):
                            return begun
                    limit.reschedule(give_up)
                    await asyncio.sleep(_POLL_SECONDS)
        except TimeoutError:
            raise Aborted(
                "THREAD_BUSY",
                "the thread wasn't free in time: an earlier turn is still running; "
                "wait for its answer, then send this again",
                retry_after=1,
            ) from None

    async def _unknown(self, turn: Turn, place: Placement) -> list[Draft]:
        """The drafts of the messages that the thread lacks."""
        request, known = turn.request, len(place.known)
        undrafted = slice(known, len(turn.hashes) - len(turn.drafts))
        earlier = await self.appender.draft(
            turn.owner, request.context.messages, request.redaction, undrafted
        )
        for draft in earlier:
            draft.is_resent = True
        turn.drafts = earlier + turn.drafts
        return turn.drafts[len(turn.drafts) - (len(turn.hashes) - known) :]

    async def _store_turn(
        self, connection: Connection, turn: Turn, place: Placement
    ) -> _Begun | None:
        """None if another turn has taken the thread first."""
        owner, request = turn.owner, turn.request
        place = await place_turn(connection, turn, place)
        if (await _lease_left(connection, turn, place) or 0) > 0:
            return None
        if place.thread and await self.answers.salvage(connection, owner, place.thread.thread_no):
            place = await place_turn(connection, turn)
        await keep_time_zone(connection, owner, request.context.time_zone)
        history = [b"".join(turn.hashes[: turn.start]).hex()] if turn.start else []
        asked = turn.drafts[turn.start - len(turn.hashes) :]
        replaced = filter(None, [request.replaces_message_id])
        target = (turn.agent, request.context.thread_id, *history, *replaced)
        key = append_key(owner, request.request_id, asked, *target)
        if earlier := await key.replay(connection, AppendMessagesResponse):
            place, answer = await _at_earlier_copy(connection, turn, earlier.message_ids)
            if answer:
                return _Begun(place.thread_id, [], answer=answer)
        is_unknown_retry = request.follows_failure and not place.known
        if is_unknown_retry and await was_erased(connection, owner, RETRY_TIME):
            raise turn_deleted()
        drafts = await _without_deleted(connection, turn, await self._unknown(turn, place))
        thread = await place.open_thread(connection, owner, turn.agent)
        keep = await _is_guessed_edit(connection, turn, place, drafts)
        new = await self.appender.attach(connection, owner, thread, place.parent, drafts, keep=keep)
        head = new[-1] if new else place.parent if place.is_overtaken else thread.head
        if not new and place.parent and not place.parent.active:
            await move_head(connection, owner, thread, head := place.parent, keep=keep)
        messages: list[Link | StoredMessage] = [*place.known, *new]
        if request.request_id and not earlier:
            ids = [stored.id for stored in messages]
            await key.record(connection, AppendMessagesResponse(message_ids=ids, stored=len(new)))
        # An earlier answer stays active until there is a new one to replace it.
        assert head
        own = [stored.seq for stored in messages[min(len(place.known), turn.start) :]]
        await take_lease(connection, owner, request, Lease(thread.thread_no, own, head.seq))
        return _Begun(place.thread_id, messages, drafts)


async def _lease_left(connection: Connection, turn: Turn, place: Placement) -> float | None:
    thread = place.thread
    return thread and await lease_left(connection, turn.owner, thread.thread_no, turn.request)


async def _without_deleted(connection: Connection, turn: Turn, drafts: list[Draft]) -> list[Draft]:
    """What a stale client resends of a deleted thread is stored as placeholders."""
    deleted = await were_deleted(connection, turn.owner, drafts)
    if turn.request.retry and drafts:
        retried = replace(drafts[-1], is_resent=True)
        if is_telling(retried.message) and await were_deleted(connection, turn.owner, [retried]):
            raise turn_deleted()
    return [draft.as_deleted(turn.owner) if draft.id in deleted else draft for draft in drafts]


async def _is_guessed_edit(
    connection: Connection, turn: Turn, place: Placement, drafts: Sequence[Draft]
) -> bool:
    """Whether a resent history displaces messages that the user may never have taken back.

    It may come from another chat that opens alike, or from a device that is behind.
    """
    request, thread = turn.request, place.thread
    if not (thread and place.branches and request.resent_history) or request.after_message_id:
        return False
    if place.parent and not place.parent.active:
        return True
    depth = place.parent.depth + 1 if place.parent else 0
    displaced = await read_branch(connection, turn.owner, thread.thread_no, depth, 1)
    return bool(drafts and displaced) and not rewords(drafts[0].message, displaced[0].message)


async def _detour(connection: Connection, owner: Owner, head_id: str) -> tuple[int, list[Entry]]:
    (head,) = (await find_links(connection, owner, [head_id])).values()
    if head.active:
        return head.depth + 1, []
    links = {link.seq: link for link in await read_links(connection, owner, head.thread_no)}
    seqs = own_messages(links, head)
    forgotten = await read_forgotten(connection, owner, seqs)
    stored = await read_messages(connection, owner, seqs)
    fork = head
    while (parent := links.get(fork.parent_seq or 0)) and not parent.active:
        fork = parent
    return fork.depth, [Entry.of(one).without(forgotten.get(one.seq, ())) for one in stored]


def _turn_start(request: BeginTurnRequest) -> int:
    """In a resent history the new turn is what follows the last answer."""
    if not request.resent_history:
        return 0
    messages = request.context.messages
    starts = range(len(messages) - 1, 0, -1)
    return next((start for start in starts if messages[start - 1].role == "assistant"), 0)


def _window_end(begun: _Begun, start: int) -> int:
    if start < len(begun.messages):
        return begun.messages[start].depth
    if begun.messages:
        return begun.messages[-1].depth + 1
    if begun.fork is not None:
        return begun.fork
    return 0 if start else MAX_DEPTH


async def _at_earlier_copy(
    connection: Connection, turn: Turn, message_ids: Sequence[str]
) -> tuple[Placement, Message | None]:
    """Where a turn's retry key stored its messages, and their whole answer if they have one."""
    owner = turn.owner
    known = sorted((await find_links(connection, owner, message_ids)).values())
    if not known or known[-1].deleted:
        raise turn_deleted()
    thread = await read_thread(connection, owner, known[-1].thread_no)
    place = Placement.after(thread, known)
    if thread.head == known[-1]:
        return place, None
    if turn.request.replays_answer and known[-1].active:
        later = await read_branch(connection, owner, thread.thread_no, known[-1].depth + 1, _STEPS)
        answer = list(takewhile(lambda stored: stored.message.role != "user", later))
        last = answer[-1].message if answer else None
        is_whole = last and last.role == "assistant" and not last.interrupted
        return replace(place, is_overtaken=len(answer) < len(later)), last if is_whole else None
    raise AlreadyExists(
        "TURN_ALREADY_TAKEN",
        "this retry key's message is stored, and the thread has moved on; list its messages",
    )
