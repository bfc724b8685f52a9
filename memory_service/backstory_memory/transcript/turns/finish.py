"""The second half of a chat turn: stores the answer under its question, and frees the thread."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from backstory.v1.turn_pb2 import FinishTurnRequest, FinishTurnResponse, RenewLeaseRequest
from backstory_memory.arguments import RESERVED_PREFIX
from backstory_memory.statements.hiding import echoes_of
from backstory_memory.statements.reading.queue import ReadingQueue
from backstory_memory.storage import leases
from backstory_memory.storage.answer_contexts import keep_record
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.drafts import Draft
from backstory_memory.storage.forgotten import Mark, add_marks
from backstory_memory.storage.leases import Lease
from backstory_memory.storage.messages import read_messages
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.threads import find_links, read_link, read_links, read_thread
from backstory_memory.storage.writer import Writer
from backstory_memory.text.redaction import NOTHING_REDACTED
from backstory_memory.transcript.appender import Appender, append_key
from backstory_memory.transcript.branching import move_head
from backstory_memory.transcript.history import Tree
from backstory_memory.transcript.placement import turn_deleted

SALVAGE_SECONDS = 2


@dataclass
class Answers:
    database: Database
    writer: Writer
    appender: Appender
    readings: ReadingQueue
    _lapsed: set[tuple[Owner, int, str]] = field(default_factory=set)

    async def renew(self, owner: Owner, request: RenewLeaseRequest) -> None:
        so_far = None
        if request.so_far.messages:
            kept = request.so_far
            drafts = await self.appender.draft(owner, kept.messages, kept.redaction)
            del kept.messages[:]
            kept.messages.extend(draft.message for draft in drafts)
            kept.redaction.CopyFrom(NOTHING_REDACTED)
            so_far = kept.SerializeToString()
        # Not through the writer, where it could wait behind an import until the lease had lapsed.
        async with self.database.transaction(owner) as connection:
            await leases.renew_lease(
                connection, owner, request.turn_id, request.lease_seconds, so_far
            )

    async def finish(self, owner: Owner, request: FinishTurnRequest) -> FinishTurnResponse:
        drafts = await self.appender.draft(owner, request.messages, request.redaction)
        if drafts and drafts[-1].message.role == "assistant" and request.answer_id:
            drafts[-1].id = request.answer_id
        await self.appender.index(drafts)
        request_id = f"{RESERVED_PREFIX}turn:{request.turn_id}" if drafts else ""
        key = append_key(owner, request_id, drafts)

        async def finish(connection: Connection) -> FinishTurnResponse:
            ids = await self._end_turn(connection, owner, request, drafts)
            return FinishTurnResponse(message_ids=ids)

        return await self.writer.write(owner, key.once(FinishTurnResponse, finish))

    async def salvage(self, connection: Connection, owner: Owner, thread_no: int) -> bool:
        """Stores what the thread's last turn had answered when its gateway died, if anything."""
        if so_far := await leases.read_so_far(connection, owner, thread_no):
            request = FinishTurnRequest.FromString(so_far)
            drafts = await self.appender.draft(owner, request.messages, request.redaction)
            await self._end_turn(connection, owner, request, drafts)
        return bool(so_far)

    async def sweep(self) -> None:
        """A lease also lapses while Postgres is away, so it must be found lapsed twice."""
        before, self._lapsed = self._lapsed, await leases.lapsed_with_answers(self.database)
        for owner, thread_no, _ in before & self._lapsed:
            await self.writer.write(owner, partial(self._if_lapsed, owner, thread_no))

    async def _if_lapsed(self, owner: Owner, thread_no: int, connection: Connection) -> None:
        if (await leases.lease_left(connection, owner, thread_no) or 0) < 0:
            await self.salvage(connection, owner, thread_no)

    async def _end_turn(
        self, connection: Connection, owner: Owner, request: FinishTurnRequest, drafts: list[Draft]
    ) -> list[str]:
        held = await leases.release_lease(connection, owner, request.turn_id)
        if not (held or drafts or request.turn_message_ids):
            return []
        lease = held or await _lost_lease(connection, owner, request)
        ids = await self._store_answer(connection, owner, lease, drafts, request) if drafts else []
        if drafts and drafts[-1].message.role == "assistant" and request.HasField("record"):
            await keep_record(connection, owner, ids[-1], request.record)
        if lease.forgotten or request.extract_facts:
            seqs = [link.seq for link in (await find_links(connection, owner, ids)).values()]
            said = await read_messages(connection, owner, [*lease.message_seqs, *seqs])
            # The answer was begun before these forgettings, or has made them itself.
            marks = [
                Mark(answer.seq, *span, forget_id)
                for forget_id, terms in lease.forgotten
                for answer in said
                if answer.seq in seqs
                for span in echoes_of(answer, terms, self.appender.reader.language)
            ]
            await add_marks(connection, owner, marks)
            if request.extract_facts:
                await self.readings.add(connection, owner, said)
        return ids

    async def _store_answer(
        self,
        connection: Connection,
        owner: Owner,
        lease: Lease,
        drafts: Sequence[Draft],
        request: FinishTurnRequest,
    ) -> list[str]:
        thread = await read_thread(connection, owner, lease.thread_no)
        question, head = await read_link(connection, owner, lease.message_seqs[-1]), thread.head
        assert question and head
        # The answer must not displace what was said since, nor disturb a later turn.
        active = head.seq == lease.head_seq
        if lease.head_seq is None:
            is_salvaged = head.interrupted and head.parent_seq == question.seq
            others = await leases.lease_left(connection, owner, thread.thread_no)
            active = (head == question or is_salvaged) and others is None
        if head != question and not request.answer_id:
            # The thread may hold this very answer, from an earlier try or from a resend.
            links = await read_links(connection, owner, thread.thread_no, question.depth)
            same = Tree(owner, links).follow(question.seq, [draft.text_hash for draft in drafts])
            is_stale = any(link.interrupted or (link.deleted and active) for link in same)
            if len(same) == len(drafts) and not is_stale:
                if active:
                    await move_head(connection, owner, thread, same[-1])
                return [link.id for link in same]
        keep = not active and (question.active or question.kept)
        stored = await self.appender.attach(
            connection, owner, thread, question, drafts, active, keep
        )
        return [message.id for message in stored]


async def _lost_lease(connection: Connection, owner: Owner, request: FinishTurnRequest) -> Lease:
    """What the turn's lease said, before it lapsed and another turn took its place."""
    asked = sorted((await find_links(connection, owner, request.turn_message_ids)).values())
    if not asked:
        raise turn_deleted()
    return Lease(asked[-1].thread_no, [link.seq for link in asked], head_seq=None)
