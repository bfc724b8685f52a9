"""Appending to threads, and listing them."""

import math
from dataclasses import dataclass

from backstory.serving.call import Call
from backstory.v1 import transcript_pb2 as pb
from backstory.zones import check_zone
from backstory_memory.arguments import agent_of, check_id, owner_of
from backstory_memory.rpc.paging import cut_page, page_position, page_size_of, page_token
from backstory_memory.statements.record import Records
from backstory_memory.storage.bodies import decode_body
from backstory_memory.storage.database import Database
from backstory_memory.storage.messages import read_branch
from backstory_memory.storage.owners import list_users
from backstory_memory.storage.threads import MAX_DEPTH, find_thread, list_threads
from backstory_memory.text.references import opening
from backstory_memory.transcript.transcript import Transcript

# gRPC clients accept 4 MiB unless told otherwise.
_PAGE_BYTES = 3 * 2**20
_ROWS_AT_ONCE = 100


@dataclass(frozen=True)
class TranscriptRpcs:
    database: Database
    transcript: Transcript
    records: Records

    async def AppendMessages(
        self, request: pb.AppendMessagesRequest, call: Call
    ) -> pb.AppendMessagesResponse:
        owner, agent = owner_of(call, request.user_id), agent_of(request.agent)
        check_id("thread_id", request.thread_id)
        check_id("request_id", request.request_id, required=False)
        check_zone(request.time_zone)
        response = await self.transcript.append(owner, agent, request)
        self.records.prepare(owner, agent)
        return response

    async def ListMessages(
        self, request: pb.ListMessagesRequest, call: Call
    ) -> pb.ListMessagesResponse:
        owner, agent = owner_of(call, request.user_id), agent_of(request.agent)
        thread_id, size = check_id("thread_id", request.thread_id), page_size_of(request.page_size)
        depth, room = page_position(request.page_token, 0), _PAGE_BYTES
        response = pb.ListMessagesResponse()
        async with self.database.transaction(owner, "repeatable_read") as connection:
            thread = await find_thread(connection, owner, agent, thread_id)
            while thread and not response.next_page_token:
                wanted = min(size - len(response.messages) + 1, _ROWS_AT_ONCE + 1)
                branch = await read_branch(connection, owner, thread.thread_no, depth, wanted)
                for stored in branch:
                    room -= stored.message.ByteSize()
                    if len(response.messages) == size or (room < 0 and response.messages):
                        response.next_page_token = page_token(stored.depth)
                        break
                    response.messages.append(stored.message)
                    depth = stored.depth + 1
                if len(branch) < wanted:
                    break
        return response

    async def ListThreads(
        self, request: pb.ListThreadsRequest, call: Call
    ) -> pb.ListThreadsResponse:
        owner, size = owner_of(call, request.user_id), page_size_of(request.page_size)
        agent = check_id("agent", request.agent, required=False)
        if request.by_activity:
            before, written = page_position(request.page_token, [MAX_DEPTH, math.inf])
        else:
            before, written = page_position(request.page_token, MAX_DEPTH), None
        async with self.database.transaction(owner) as connection:
            rows = await list_threads(connection, owner, agent, int(before), written, size + 1)
        page, token = cut_page(
            rows,
            size,
            lambda row: (
                [row["thread_no"], row["written"]] if request.by_activity else row["thread_no"]
            ),
        )
        threads = [
            pb.Thread(
                agent=row["agent"],
                thread_id=row["thread_id"],
                message_count=row["message_count"],
                updated_at=row["updated_at"],
                preview=row["reference_summary"]
                or opening(decode_body(row["codec"] or 0, row["body"] or b"")),
            )
            for row in page
        ]
        return pb.ListThreadsResponse(threads=threads, next_page_token=token)

    async def ListUsers(self, request: pb.ListUsersRequest, call: Call) -> pb.ListUsersResponse:
        size, after = page_size_of(request.page_size), page_position(request.page_token, "")
        async with self.database.tenant_transaction(call.tenant) as connection:
            users = await list_users(connection, call.tenant, after, size + 1)
        page, token = cut_page(users, size, str)
        return pb.ListUsersResponse(user_ids=page, next_page_token=token)
