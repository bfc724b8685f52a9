"""Deleting a message, a thread or a user."""

from backstory.serving.call import Call
from backstory.v1 import lifecycle_pb2 as pb
from backstory_memory.arguments import agent_of, check_id, owner_of
from backstory_memory.context.tool_loops import ToolLoops
from backstory_memory.recall.retriever import Retriever
from backstory_memory.statements.record import Records
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.threads import find_links, find_thread, read_links
from backstory_memory.storage.tombstones import bury_messages
from backstory_memory.storage.writer import Writer
from backstory_memory.transcript.deletion import delete_for_good, delete_thread
from backstory_memory.transcript.erasure import erase_user


class DeleteRpcs:
    def __init__(
        self,
        database: Database,
        writer: Writer,
        retriever: Retriever,
        records: Records,
        loops: ToolLoops,
    ) -> None:
        self._database = database
        self._writer = writer
        self._retriever = retriever
        self._records = records
        self._loops = loops

    async def DeleteMessage(
        self, request: pb.DeleteMessageRequest, call: Call
    ) -> pb.DeleteMessageResponse:
        owner = owner_of(call, request.user_id)
        message_id = check_id("message_id", request.message_id)

        async def delete(connection: Connection) -> int:
            found = await find_links(connection, owner, [message_id])
            return sum([await delete_for_good(connection, owner, link) for link in found.values()])

        return pb.DeleteMessageResponse(messages=await self._writer.write(owner, delete))

    async def DeleteThread(
        self, request: pb.DeleteThreadRequest, call: Call
    ) -> pb.DeleteThreadResponse:
        owner, agent = owner_of(call, request.user_id), agent_of(request.agent)
        thread_id = check_id("thread_id", request.thread_id)

        async def delete(connection: Connection) -> int:
            thread = await find_thread(connection, owner, agent, thread_id)
            if thread is None:
                return 0
            links = await read_links(connection, owner, thread.thread_no)
            await bury_messages(connection, owner, [link.seq for link in links])
            return await delete_thread(connection, owner, thread.thread_no)

        return pb.DeleteThreadResponse(messages=await self._writer.write(owner, delete))

    async def EraseUser(self, request: pb.EraseUserRequest, call: Call) -> pb.EraseUserResponse:
        owner = owner_of(call, request.user_id)
        response = await erase_user(self._database, owner)
        # Other replicas drop theirs at their next read of this user, or when they need the room.
        self._retriever.forget(owner)
        self._records.forget(owner)
        self._loops.forget(owner)
        return response
