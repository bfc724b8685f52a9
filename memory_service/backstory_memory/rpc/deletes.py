"""Deleting a message, a thread, a user, or what is past an age."""

from dataclasses import dataclass

from backstory.errors import InvalidArgument
from backstory.serving.call import Call
from backstory.v1 import lifecycle_pb2 as pb
from backstory_memory.arguments import agent_of, check_id, owner_of
from backstory_memory.context.tool_loops import ToolLoops
from backstory_memory.recall.retriever import Retriever
from backstory_memory.statements.record import Records
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.threads import find_link, find_thread, seqs_from
from backstory_memory.storage.tombstones import bury_messages
from backstory_memory.storage.writer import Writer
from backstory_memory.transcript.deletion import delete_for_good, delete_thread
from backstory_memory.transcript.erasure import erase_user
from backstory_memory.transcript.retention import MAX_AGE_DAYS, apply_retention


@dataclass(frozen=True)
class DeleteRpcs:
    database: Database
    writer: Writer
    retriever: Retriever
    records: Records
    loops: ToolLoops

    async def DeleteMessage(
        self, request: pb.DeleteMessageRequest, call: Call
    ) -> pb.DeleteMessageResponse:
        owner = owner_of(call, request.user_id)
        message_id = check_id("message_id", request.message_id)

        async def delete(connection: Connection) -> int:
            link = await find_link(connection, owner, message_id)
            return await delete_for_good(connection, owner, link) if link else 0

        return pb.DeleteMessageResponse(messages=await self.writer.write(owner, delete))

    async def DeleteThread(
        self, request: pb.DeleteThreadRequest, call: Call
    ) -> pb.DeleteThreadResponse:
        owner, agent = owner_of(call, request.user_id), agent_of(request.agent)
        thread_id = check_id("thread_id", request.thread_id)

        async def delete(connection: Connection) -> int:
            thread = await find_thread(connection, owner, agent, thread_id)
            if thread is None:
                return 0
            seqs = await seqs_from(connection, owner, thread.thread_no, 0)
            await bury_messages(connection, owner, seqs)
            return await delete_thread(connection, owner, thread.thread_no)

        return pb.DeleteThreadResponse(messages=await self.writer.write(owner, delete))

    async def EraseUser(self, request: pb.EraseUserRequest, call: Call) -> pb.EraseUserResponse:
        owner = owner_of(call, request.user_id)
        response = await erase_user(self.database, owner)
        # Other replicas drop theirs at their next read of this user, or when they need the room.
        self.retriever.forget(owner)
        self.records.forget(owner)
        self.loops.forget(owner)
        return response

    async def ApplyRetention(
        self, request: pb.ApplyRetentionRequest, call: Call
    ) -> pb.ApplyRetentionResponse:
        if request.all_users and request.user_id:
            raise InvalidArgument(
                "CONFLICTING_FIELDS", "both user_id and all_users are set; give only one of them"
            )
        user_id = None if request.all_users else owner_of(call, request.user_id).user_id
        if not 1 <= request.max_age_days <= MAX_AGE_DAYS:
            raise InvalidArgument(
                "BAD_MAX_AGE", f"max_age_days is {request.max_age_days}; give 1 to {MAX_AGE_DAYS}"
            )
        messages = await apply_retention(
            self.database, call.tenant, user_id, request.max_age_days, dry_run=request.dry_run
        )
        return pb.ApplyRetentionResponse(messages=messages)
