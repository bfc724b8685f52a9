"""Adds messages to a thread outside a chat turn: an append, or the merge of a branch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from backstory.v1 import transcript_pb2 as pb
from backstory.v1.message_pb2 import Message
from backstory_memory.arguments import check_text
from backstory_memory.statements.intake import copy_statements
from backstory_memory.statements.reading.queue import ReadingQueue
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.drafts import Draft
from backstory_memory.storage.messages import find_by_source, read_messages
from backstory_memory.storage.owners import Owner, keep_time_zone
from backstory_memory.storage.requests import RetryKey
from backstory_memory.storage.threads import Thread, find_thread, read_links
from backstory_memory.storage.writer import Writer
from backstory_memory.summaries.summariser import Summariser
from backstory_memory.transcript.appender import Appender, append_key, total_redacted
from backstory_memory.transcript.history import own_messages
from backstory_memory.transcript.placement import find_in_thread, place_append
from backstory_memory.transcript.replays import were_deleted


@dataclass(frozen=True)
class Transcript:
    database: Database
    writer: Writer
    appender: Appender
    summariser: Summariser
    readings: ReadingQueue

    async def append(
        self, owner: Owner, agent: str, request: pb.AppendMessagesRequest
    ) -> pb.AppendMessagesResponse:
        if not request.messages:
            return pb.AppendMessagesResponse()
        held = {}
        if any(message.source_id for message in request.messages):
            # These reach Postgres before their messages are checked.
            for at, message in enumerate(request.messages):
                check_text(f"messages[{at}].source_id", message.source_id)
            async with self.database.transaction(owner) as connection:
                thread = await find_thread(connection, owner, agent, request.thread_id)
                held = await _held_sources(connection, owner, thread, request)
        unseen = _unseen(request.messages, held)
        self.appender.settings.check_batch(len(unseen))
        drafts = await self.appender.draft(owner, request.messages, request.redaction)
        await self.appender.index([drafts[at] for at in unseen])
        target = filter(None, (agent, request.thread_id, request.replaces_message_id))
        key = append_key(owner, request.request_id, drafts, *target)

        async def append(connection: Connection) -> pb.AppendMessagesResponse:
            await keep_time_zone(connection, owner, request.time_zone)
            place = await place_append(connection, owner, agent, request)
            # Again, now under the lock, since the thread may have changed meanwhile.
            held = await _held_sources(connection, owner, place.thread, request)
            new = [drafts[at] for at in _unseen(request.messages, held)]
            held |= {draft.message.source_id: draft.id for draft in new if draft.message.source_id}
            ids = [held.get(draft.message.source_id, draft.id) for draft in drafts]
            if not request.restore_deleted:
                deleted = await were_deleted(connection, owner, new)
                ids = ["" if one in deleted else one for one in ids]
                new = [draft for draft in new if draft.id not in deleted]
            if new:
                thread = await place.open_thread(connection, owner, agent)
                stored = await self.appender.attach(connection, owner, thread, place.parent, new)
                await self.summariser.after_append(connection, owner, stored)
                if request.extract_facts:
                    await self.readings.add(connection, owner, stored)
            return pb.AppendMessagesResponse(
                message_ids=ids, redacted=total_redacted(new), stored=len(new)
            )

        once = key.once(pb.AppendMessagesResponse, append)
        return await self.writer.write(owner, once, creates_owner=True)

    async def merge(
        self, owner: Owner, agent: str, request: pb.MergeBranchRequest
    ) -> pb.MergeBranchResponse:
        """Copies a branch's own messages, and their facts, to the end of the active one."""
        key = RetryKey(owner, request.request_id, request)

        async def merge(connection: Connection) -> pb.MergeBranchResponse:
            thread, head = await find_in_thread(
                connection, owner, agent, request.thread_id, request.head_message_id
            )
            links = await read_links(connection, owner, thread.thread_no)
            own = own_messages({link.seq: link for link in links}, head)
            self.appender.settings.check_batch(len(own))
            originals = await read_messages(connection, owner, own)
            drafts = [Draft.copy_of(stored) for stored in originals]
            copies = await self.appender.attach(connection, owner, thread, thread.head, drafts)
            seqs = {old.seq: new.seq for old, new in zip(originals, copies, strict=True)}
            await copy_statements(connection, owner, seqs)
            return pb.MergeBranchResponse(message_ids=[copy.id for copy in copies])

        return await self.writer.write(owner, key.once(pb.MergeBranchResponse, merge))


async def _held_sources(
    connection: Connection, owner: Owner, thread: Thread | None, request: pb.AppendMessagesRequest
) -> dict[str, str]:
    """The request's source ids that the thread holds, each with the id of its message."""
    sources = [message.source_id for message in request.messages if message.source_id]
    if not (thread and sources):
        return {}
    return await find_by_source(
        connection, owner, thread.thread_no, sources, with_deleted=not request.restore_deleted
    )


def _unseen(messages: Sequence[Message], held: Iterable[str]) -> list[int]:
    """The places of the messages that the thread lacks. Only those are embedded and stored.

    A message without a source id is always new. Of those that share one, the first counts.
    """
    unseen, seen = [], set(held)
    for at, message in enumerate(messages):
        if not message.source_id or message.source_id not in seen:
            unseen.append(at)
            seen.add(message.source_id)
    return unseen
