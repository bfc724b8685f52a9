"""Listing, switching and merging a thread's branches."""

from dataclasses import dataclass

from backstory.serving.call import Call
from backstory.v1 import transcript_pb2 as pb
from backstory_memory.arguments import agent_of, check_id, owner_of
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.messages import read_messages
from backstory_memory.storage.threads import find_thread, read_links
from backstory_memory.storage.writer import Writer
from backstory_memory.text.references import opening
from backstory_memory.transcript.branching import move_head
from backstory_memory.transcript.history import own_messages
from backstory_memory.transcript.placement import find_in_thread
from backstory_memory.transcript.transcript import Transcript


@dataclass(frozen=True)
class BranchRpcs:
    database: Database
    writer: Writer
    transcript: Transcript

    async def ListBranches(
        self, request: pb.ListBranchesRequest, call: Call
    ) -> pb.ListBranchesResponse:
        owner, agent = owner_of(call, request.user_id), agent_of(request.agent)
        thread_id = check_id("thread_id", request.thread_id)
        async with self.database.transaction(owner, "repeatable_read") as connection:
            if (thread := await find_thread(connection, owner, agent, thread_id)) is None:
                return pb.ListBranchesResponse()
            links = {
                link.seq: link for link in await read_links(connection, owner, thread.thread_no)
            }
            # A message's first child carries its branch on, and each later child begins one.
            began: dict[int | None, int] = {}
            first_child: dict[int | None, int] = {}
            for seq, link in links.items():
                carries_on = first_child.setdefault(link.parent_seq, seq) == seq
                began[seq] = began.get(link.parent_seq, 0) if carries_on else seq
            heads = [h for h in links.values() if h.seq not in first_child or h == thread.head]
            heads.sort(key=lambda head: began[head.seq])
            last = await read_messages(connection, owner, [head.seq for head in heads])
        previews = {stored.seq: opening(stored.message.content) for stored in last}
        return pb.ListBranchesResponse(
            branches=[
                pb.Branch(
                    head_message_id=head.id,
                    active=head.active,
                    own_message_count=len(own_messages(links, head)),
                    preview=previews.get(head.seq, ""),
                )
                for head in heads
            ]
        )

    async def SwitchBranch(
        self, request: pb.SwitchBranchRequest, call: Call
    ) -> pb.SwitchBranchResponse:
        owner, agent = owner_of(call, request.user_id), agent_of(request.agent)
        thread_id, head_id = check_id("thread_id", request.thread_id), request.head_message_id

        async def switch(connection: Connection) -> None:
            thread, head = await find_in_thread(connection, owner, agent, thread_id, head_id)
            await move_head(connection, owner, thread, head)

        await self.writer.write(owner, switch)
        return pb.SwitchBranchResponse()

    async def MergeBranch(
        self, request: pb.MergeBranchRequest, call: Call
    ) -> pb.MergeBranchResponse:
        owner, agent = owner_of(call, request.user_id), agent_of(request.agent)
        check_id("thread_id", request.thread_id)
        check_id("request_id", request.request_id, required=False)
        return await self.transcript.merge(owner, agent, request)
