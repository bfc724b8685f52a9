"""The second half of a chat turn: stores the answer and frees the thread."""

from collections.abc import Sequence
from dataclasses import dataclass

from backstory.errors import Aborted
from backstory.v1.turn_pb2 import BeginTurnRequest, FinishTurnRequest, FinishTurnResponse
from backstory_memory.arguments import RESERVED_PREFIX
from backstory_memory.statements.extraction import request_extraction
from backstory_memory.statements.forgetter import hide_echoes
from backstory_memory.statements.topics import TopicReader
from backstory_memory.storage.answer_contexts import keep_record
from backstory_memory.storage.database import Connection
from backstory_memory.storage.leases import Lease, lease_left, release_lease
from backstory_memory.storage.messages import read_messages
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.threads import find_links, read_link, read_links, read_thread
from backstory_memory.storage.writer import Writer
from backstory_memory.transcript.appender import Appender, Draft, append_key
from backstory_memory.transcript.branching import move_head
from backstory_memory.transcript.history import Tree


@dataclass(frozen=True)
class Answers:
    writer: Writer
    appender: Appender
    topics: TopicReader

    async def finish(self, owner: Owner, request: FinishTurnRequest) -> FinishTurnResponse:
        drafts = await self.appender.draft(request.messages, request.redaction)
        has_answer = bool(drafts) and drafts[-1].message.role == "assistant"
        if has_answer and request.answer_id:
            drafts[-1].id = request.answer_id
        await self.appender.index(drafts)
        key = append_key(
            owner, f"{RESERVED_PREFIX}turn:{request.turn_id}" if drafts else "", drafts
        )

        async def finish(connection: Connection) -> FinishTurnResponse:
            if earlier := await key.replay(connection, FinishTurnResponse):
                return earlier
            held = await release_lease(connection, owner, request.turn_id)
            if not held and not drafts:
                return FinishTurnResponse()
            lease = held or await _lost_lease(connection, owner, request)
            ids = await self._store_answer(
                connection, owner, lease, drafts, late=not held, is_named=bool(request.answer_id)
            )
            if has_answer and request.HasField("record"):
                await keep_record(connection, owner, ids[-1], request.record)
            if echoes := [frozenset(terms) for terms in lease.forgotten]:
                await hide_echoes(connection, owner, self.topics, echoes, ids)
            if request.extract_facts:
                asked = await read_messages(connection, owner, lease.message_seqs)
                await request_extraction(connection, owner, asked)
            response = FinishTurnResponse(message_ids=ids)
            await key.record(connection, response)
            return response

        return await self.writer.write(owner, finish)

    async def _store_answer(
        self,
        connection: Connection,
        owner: Owner,
        lease: Lease,
        drafts: Sequence[Draft],
        late: bool,
        is_named: bool,
    ) -> list[str]:
        thread = await read_thread(connection, owner, lease.thread_no)
        parent, active = thread.head, True
        if drafts and (lease.regenerates or late):
            parent = await read_link(connection, owner, lease.message_seqs[-1])
            assert parent
            if late:
                # It must not displace what was said since, nor disturb a running turn.
                others = await lease_left(connection, owner, thread, BeginTurnRequest())
                active = parent == thread.head and others is None
            # The thread may hold this very answer, from an earlier try or from a resend.
            tree = Tree(owner, await read_links(connection, owner, thread.thread_no, parent.depth))
            same = tree.follow(parent.seq, [draft.text_hash for draft in drafts])
            is_held = len(same) == len(drafts) and not is_named
            if is_held and (late or not any(link.deleted for link in same)):
                if not late:
                    await move_head(connection, owner, thread, same[-1])
                return [link.id for link in same]
        stored = await self.appender.attach(
            connection, owner, thread, parent, drafts, active=active
        )
        return [message.id for message in stored]


async def _lost_lease(connection: Connection, owner: Owner, request: FinishTurnRequest) -> Lease:
    """What the turn's lease said, before it lapsed and another turn took its place."""
    asked = sorted((await find_links(connection, owner, request.turn_message_ids)).values())
    if not asked:
        raise Aborted(
            "LEASE_LOST",
            "the answer was not stored: its thread was deleted meanwhile, "
            "or another turn began and turn_message_ids doesn't say where the answer belongs",
        )
    return Lease(asked[-1].thread_no, [link.seq for link in asked], regenerates=False)
