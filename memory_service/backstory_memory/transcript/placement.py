"""Where in a thread incoming messages belong, and which of them it holds already."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from backstory.errors import NotFound
from backstory.v1.transcript_pb2 import AppendMessagesRequest
from backstory.v1.turn_pb2 import BeginTurnRequest
from backstory_memory.storage.database import Connection
from backstory_memory.storage.drafts import Draft
from backstory_memory.storage.keys import keyed
from backstory_memory.storage.messages import read_messages
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.threads import (
    Link,
    Thread,
    create_thread,
    find_link,
    find_thread,
    read_link,
    read_links,
    read_thread,
    threads_holding,
)
from backstory_memory.transcript.history import Tree
from backstory_memory.transcript.replays import is_telling

AUTO_THREAD = "auto"
_AUTO_CANDIDATES = 5
# Candidates are looked up by this many messages from each end of the history.
_AUTO_ENDS = 32
# How many stored messages that the client never saw are looked past.
_UNSEEN_MESSAGES = 500
# A retry comes soon. The same words further back, or longer ago, are an earlier turn.
_RETRY_MESSAGES, RETRY_TIME = 32, timedelta(minutes=2)


@dataclass(slots=True)
class Turn:
    """A chat turn on its way into a thread."""

    owner: Owner
    agent: str
    request: BeginTurnRequest
    # Where the new turn starts among the request's messages. Any before it are resent history.
    start: int
    # The text hash of each of the request's messages.
    hashes: list[bytes]
    # Only the last messages have drafts: the new turn, and any history that the thread lacks.
    drafts: list[Draft]


@dataclass(frozen=True, slots=True)
class Placement:
    thread_id: str
    # None while it doesn't exist.
    thread: Thread | None = None
    # The stored twins of the first messages.
    known: list[Link] = field(default_factory=list)
    # The stored message that the request's remaining messages follow.
    parent: Link | None = None
    # Other turns have followed `parent`, and its answer must not displace them.
    is_overtaken: bool = False

    @classmethod
    def at_head(cls, thread: Thread) -> "Placement":
        return cls(thread.thread_id, thread, [], thread.head)

    @classmethod
    def after(cls, thread: Thread, known: list[Link]) -> "Placement":
        return cls(thread.thread_id, thread, known, known[-1] if known else None)

    @property
    def branches(self) -> bool:
        return self.thread is not None and self.parent != self.thread.head

    async def open_thread(self, connection: Connection, owner: Owner, agent: str) -> Thread:
        return self.thread or await create_thread(connection, owner, agent, self.thread_id)


def turn_deleted() -> NotFound:
    """No SDK retries a 404, and a retry would store what the user has just deleted."""
    return NotFound(
        "TURN_DELETED",
        "this turn's message, thread or user was deleted, so nothing was stored; "
        "to ask it anew, send it as a new message",
    )


async def find_in_thread(
    connection: Connection, owner: Owner, agent: str, thread_id: str, message_id: str
) -> tuple[Thread, Link]:
    thread = await find_thread(connection, owner, agent, thread_id)
    link = await find_link(connection, owner, message_id)
    if thread and link and link.thread_no == thread.thread_no:
        return thread, link
    raise NotFound(
        "MESSAGE_NOT_FOUND",
        f"this thread has no message {message_id[:80]!r}; check the id, agent and thread_id",
    )


async def place_append(
    connection: Connection, owner: Owner, agent: str, request: AppendMessagesRequest
) -> Placement:
    thread_id = request.thread_id
    if replaced_id := request.replaces_message_id:
        within, replaced = await find_in_thread(connection, owner, agent, thread_id, replaced_id)
        parent = await read_link(connection, owner, replaced.parent_seq)
        return Placement(thread_id, within, [], parent)
    thread = await find_thread(connection, owner, agent, thread_id)
    return Placement.at_head(thread) if thread else Placement(thread_id)


async def place_turn(
    connection: Connection, turn: Turn, earlier: Placement | None = None
) -> Placement:
    """`earlier` is given back if its thread hasn't moved, which saves reading a long history."""
    owner, request, hashes = turn.owner, turn.request, turn.hashes
    if earlier and earlier.thread:
        current = await find_thread(connection, owner, turn.agent, earlier.thread_id)
        if current == earlier.thread:
            return earlier
    thread_id = request.context.thread_id
    if request.after_message_id:
        return await _after_message(connection, turn)
    if thread_id == AUTO_THREAD:
        return await _identify_thread(connection, turn)
    if request.replaces_message_id:
        return await _in_place_of_message(connection, turn)
    thread = await find_thread(connection, owner, turn.agent, thread_id)
    if thread is None or thread.head is None:
        return Placement(thread_id, thread)
    if request.resent_history:
        known = Tree(owner, await read_links(connection, owner, thread.thread_no)).align(hashes)
        # Without an answer among them, unknown messages are a new turn and not another history.
        if known or any(sent.role == "assistant" for sent in request.context.messages):
            return Placement.after(thread, known)
    elif _may_be_sent_again(request, thread.head):
        recent = thread.head.depth - len(hashes) - _UNSEEN_MESSAGES
        tree = Tree(owner, await read_links(connection, owner, thread.thread_no, recent))
        if known := tree.at_end(hashes):
            return Placement.after(thread, known)
    if not request.resent_history and len(hashes) == 1 and is_telling(request.context.messages[0]):
        recent = thread.head.depth - _RETRY_MESSAGES
        links = await read_links(connection, owner, thread.thread_no, recent)
        if first := await _earlier_try(connection, owner, links, hashes[0], request.retry):
            return Placement(thread_id, thread, [first], first, is_overtaken=True)
    return Placement.at_head(thread)


async def _earlier_try(
    connection: Connection, owner: Owner, links: Sequence[Link], text_hash: bytes, is_retry: bool
) -> Link | None:
    """The same question, if another client's turn came between its last try and this one."""
    twins = [link for link in links if link.active and link.text_hash == text_hash]
    if not twins or twins[-1].deleted:
        return None
    replies = (link for link in links if link.parent_seq == twins[-1].seq and link.role != "user")
    if not is_retry and any(not reply.interrupted for reply in replies):
        return None
    (stored,) = await read_messages(connection, owner, [twins[-1].seq])
    return twins[-1] if datetime.now(UTC) - stored.created_at < RETRY_TIME else None


def _may_be_sent_again(request: BeginTurnRequest, head: Link) -> bool:
    """Whether a turn that the thread ends with is this one, and not an earlier one like it."""
    if request.retry or head.role != "assistant":
        return True
    return head.interrupted and (
        request.follows_failure or is_telling(request.context.messages[-1])
    )


async def _in_place_of_message(connection: Connection, turn: Turn) -> Placement:
    owner, request, hashes = turn.owner, turn.request, turn.hashes
    thread, replaced = await find_in_thread(
        connection, owner, turn.agent, request.context.thread_id, request.replaces_message_id
    )
    if replaced.deleted and [replaced.text_hash] == [keyed(owner, one) for one in hashes]:
        raise turn_deleted()
    twins = [
        link
        for link in await read_links(connection, owner, thread.thread_no, replaced.depth)
        if link.parent_seq == replaced.parent_seq
        and not link.deleted
        and [link.text_hash] == hashes
    ]
    if twins:
        return Placement.after(thread, [max(twins, key=lambda link: link.active)])
    parent = await read_link(connection, owner, replaced.parent_seq)
    return Placement(thread.thread_id, thread, [], parent)


async def _after_message(connection: Connection, turn: Turn) -> Placement:
    owner, after_id = turn.owner, turn.request.after_message_id
    thread_id = turn.request.context.thread_id
    if thread_id in ("", AUTO_THREAD) and (link := await find_link(connection, owner, after_id)):
        thread_id = (await read_thread(connection, owner, link.thread_no)).thread_id
    thread, after = await find_in_thread(connection, owner, turn.agent, thread_id, after_id)
    tree = Tree(owner, await read_links(connection, owner, after.thread_no, after.depth))
    known = tree.follow(after.seq, turn.hashes)
    return Placement(thread_id, thread, known, known[-1] if known else after)


async def _identify_thread(connection: Connection, turn: Turn) -> Placement:
    owner, request, hashes = turn.owner, turn.request, turn.hashes
    matches, sent = [], request.context.messages
    # An agent that is run again says all that it said before. Only its calls' ids differ.
    answered = sent[-1].tool_call_id
    said = [one for one, message in zip(hashes, sent, strict=True) if message.role != "tool"]
    ends = [*said[:_AUTO_ENDS], *said[-_AUTO_ENDS:]]
    ends += [keyed(owner, text_hash) for text_hash in ends]
    for thread in await threads_holding(connection, owner, turn.agent, ends, _AUTO_CANDIDATES):
        tree = Tree(owner, await read_links(connection, owner, thread.thread_no))
        known = tree.align(hashes)
        # Many conversations open alike, so one equal message names a thread only if it is retried.
        is_retried = thread.head and _may_be_sent_again(request, thread.head)
        is_opening = known and known[0].parent_seq is None
        if len(known) > 1 or (is_retried and is_opening and tree.at_end(hashes)):
            matches.append(Placement.after(thread, known))
    if answered and len(matches) > 1:
        calls = [
            link.seq for match in matches for link in match.known[-_AUTO_ENDS:] if link.calls_tools
        ]
        asking = {
            stored.thread_no
            for stored in await read_messages(connection, owner, calls)
            if any(call.id == answered for call in stored.message.tool_calls)
        }
        matches = [match for match in matches if match.known[0].thread_no in asking] or matches
    new = Placement(f"{AUTO_THREAD}-{uuid4().hex}")
    return max(matches, key=lambda match: (len(match.known), not match.branches), default=new)
