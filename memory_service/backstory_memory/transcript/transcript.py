"""Adds messages to a thread outside a chat turn: an append, or the merge of a branch."""

from dataclasses import dataclass

from backstory.v1 import transcript_pb2 as pb
from backstory_memory.statements.intake import copy_statements
from backstory_memory.statements.reading.queue import ReadingQueue
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.drafts import Draft
from backstory_memory.storage.messages import find_by_source, read_messages
from backstory_memory.storage.owners import Owner, keep_time_zone
from backstory_memory.storage.requests import RetryKey
from backstory_memory.storage.threads import find_thread, read_links
from backstory_memory.storage.writer import Writer
from backstory_memory.summaries.summariser import Summariser
from backstory_memory.transcript.appender import Appender, append_key, total_redacted
from backstory_memory.transcript.history import own_messages
from backstory_memory.transcript.placement import find_branch, place_append, sift_by_source
from backstory_memory.transcript.replays import were_deleted
from backstory_memory.transcript.validation import MessageSettings


@dataclass(frozen=True)
class Transcript:
    database: Database
    writer: Writer
    appender: Appender
    summariser: Summariser
    readings: ReadingQueue
    limits: MessageSettings

    async def append(
        self, owner: Owner, agent: str, request: pb.AppendMessagesRequest
    ) -> pb.AppendMessagesResponse:
        if not request.messages:
            return pb.AppendMessagesResponse()
        unseen = await self._unseen(owner, agent, request)
        self.limits.check_batch(len(unseen))
        drafts = await self.appender.draft(owner, request.messages, request.redaction)
        await self.appender.index([drafts[at] for at in unseen])
        target = filter(None, (agent, request.thread_id, request.replaces_message_id))
        key = append_key(owner, request.request_id, drafts, *target)
        with_deleted = not request.restore_deleted

        async def append(connection: Connection) -> pb.AppendMessagesResponse:
            if earlier := await key.replay(connection, pb.AppendMessagesResponse):
                return earlier
            await keep_time_zone(connection, owner, request.time_zone)
            place = await place_append(connection, owner, agent, request)
            # Again, now under the lock: the thread may have changed since `_unseen` looked.
            ids, new = await sift_by_source(connection, owner, place.thread, drafts, with_deleted)
            if with_deleted and (deleted := await were_deleted(connection, owner, new)):
                ids = ["" if one in deleted else one for one in ids]
                new = [draft for draft in new if draft.id not in deleted]
            if new:
                thread = await place.open_thread(connection, owner, agent)
                stored = await self.appender.attach(connection, owner, thread, place.parent, new)
                await self.summariser.after_append(connection, owner, stored)
                if request.extract_facts:
                    await self.readings.add(connection, owner, stored)
            response = pb.AppendMessagesResponse(
                message_ids=ids, redacted=total_redacted(new), stored=len(new)
            )
            await key.record(connection, response)
            return response

        return await self.writer.write(owner, append, creates_owner=True)

    async def _unseen(
        self, owner: Owner, agent: str, request: pb.AppendMessagesRequest
    ) -> list[int]:
        """The places of the messages that the thread lacks, so that only those are embedded.

        A message without a source id is always new. Of those that share one, the first counts.
        """
        sources = [message.source_id for message in request.messages]
        held: dict[str, str] = {}
        if any(sources):
            async with self.database.transaction(owner) as connection:
                if thread := await find_thread(connection, owner, agent, request.thread_id):
                    held = await find_by_source(
                        connection,
                        owner,
                        thread.thread_no,
                        sources,
                        with_deleted=not request.restore_deleted,
                    )
        unseen, seen = [], set(held)
        for at, source in enumerate(sources):
            if not source or source not in seen:
                unseen.append(at)
                seen.add(source)
        return unseen

    async def merge(
        self, owner: Owner, agent: str, request: pb.MergeBranchRequest
    ) -> pb.MergeBranchResponse:
        """Copies a branch's own messages, and their facts, to the end of the active one."""
        key = RetryKey(owner, request.request_id, request)

        async def merge(connection: Connection) -> pb.MergeBranchResponse:
            if earlier := await key.replay(connection, pb.MergeBranchResponse):
                return earlier
            thread, head = await find_branch(connection, owner, agent, request)
            links = await read_links(connection, owner, thread.thread_no)
            own = own_messages({link.seq: link for link in links}, head)
            self.limits.check_batch(len(own))
            originals = await read_messages(connection, owner, own)
            drafts = [Draft.copy_of(stored) for stored in originals]
            copies = await self.appender.attach(connection, owner, thread, thread.head, drafts)
            seqs = {old.seq: new.seq for old, new in zip(originals, copies, strict=True)}
            await copy_statements(connection, owner, seqs)
            response = pb.MergeBranchResponse(message_ids=[copy.id for copy in copies])
            await key.record(connection, response)
            return response

        return await self.writer.write(owner, merge)
