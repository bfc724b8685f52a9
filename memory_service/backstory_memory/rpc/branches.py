"""Listing, switching and merging a thread's branches."""

from collections.abc import Sequence

from backstory.serving.call import Call
from backstory.v1 import transcript_pb2 as pb
from backstory_memory.arguments import agent_of, check_id, owner_of
from backstory_memory.branching import move_head
from backstory_memory.ingest.appender import Appender, Draft
from backstory_memory.ingest.placement import link_in
from backstory_memory.ingest.writer import Writer
from backstory_memory.language.references import opening
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.facts import copy_facts
from backstory_memory.storage.messages import read_messages
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.requests import RetryKey
from backstory_memory.storage.threads import Link, Thread, find_thread, read_links


class BranchRpcs:
    def __init__(self, database: Database, writer: Writer, appender: Appender) -> None:
        self._database = database
        self._writer = writer
        self._appender = appender

    async def ListBranches(
        self, request: pb.ListBranchesRequest, call: Call
    ) -> pb.ListBranchesResponse:
        owner = owner_of(call, request.user_id)
        async with self._database.transaction(owner, "repeatable_read") as connection:
            if (thread := await _thread_of(connection, owner, request)) is None:
                return pb.ListBranchesResponse()
            links = {
                link.seq: link for link in await read_links(connection, owner, thread.thread_no)
            }
            parents = {link.parent_seq for link in links.values()}
            heads = [h for h in links.values() if h.seq not in parents or h == thread.head]
            last = await read_messages(connection, owner, [head.seq for head in heads])
        previews = {stored.seq: opening(stored.message.content) for stored in last}
        return pb.ListBranchesResponse(
            branches=[
                pb.Branch(
                    head_message_id=head.id,
                    active=head.active,
                    own_message_count=len(_own_messages(links, head)),
                    preview=previews.get(head.seq, ""),
                )
                for head in heads
            ]
        )

    async def SwitchBranch(
        self, request: pb.SwitchBranchRequest, call: Call
    ) -> pb.SwitchBranchResponse:
        owner = owner_of(call, request.user_id)

        async def switch(connection: Connection) -> None:
            thread, head = await _branch_of(connection, owner, request)
            await move_head(connection, owner, thread, head)

        await self._writer.write(owner, switch)
        return pb.SwitchBranchResponse()

    async def MergeBranch(
        self, request: pb.MergeBranchRequest, call: Call
    ) -> pb.MergeBranchResponse:
        owner = owner_of(call, request.user_id)
        key = RetryKey(owner, check_id("request_id", request.request_id, required=False), request)

        async def merge(connection: Connection) -> pb.MergeBranchResponse:
            if earlier := await key.replay(connection, pb.MergeBranchResponse):
                return earlier
            thread, head = await _branch_of(connection, owner, request)
            links = {
                link.seq: link for link in await read_links(connection, owner, thread.thread_no)
            }
            originals = await read_messages(connection, owner, _own_messages(links, head))
            drafts = [Draft.copy_of(stored) for stored in originals]
            copies = await self._appender.attach(connection, owner, thread, thread.head, drafts)
            await copy_facts(connection, owner, [o.seq for o in originals], [c.seq for c in copies])
            response = pb.MergeBranchResponse(message_ids=[copy.id for copy in copies])
            await key.record(connection, response)
            return response

        return await self._writer.write(owner, merge)


async def _thread_of(
    connection: Connection,
    owner: Owner,
    request: pb.ListBranchesRequest | pb.SwitchBranchRequest | pb.MergeBranchRequest,
) -> Thread | None:
    agent, thread_id = agent_of(request.agent), check_id("thread_id", request.thread_id)
    return await find_thread(connection, owner, agent, thread_id)


async def _branch_of(
    connection: Connection, owner: Owner, request: pb.SwitchBranchRequest | pb.MergeBranchRequest
) -> tuple[Thread, Link]:
    thread = await _thread_of(connection, owner, request)
    head = await link_in(connection, owner, thread, request.head_message_id)
    assert thread
    return thread, head


def _own_messages(links: dict[int, Link], head: Link) -> Sequence[int]:
    """The branch's messages from where it leaves the active one."""
    own = []
    link: Link | None = head
    while link and not link.active:
        if not link.deleted:
            own.append(link.seq)
        link = links.get(link.parent_seq or 0)
    return own
