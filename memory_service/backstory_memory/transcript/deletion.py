"""Deletes messages and threads, with all that derives from them. Call under the owner's lock."""

from collections.abc import Sequence

from backstory_memory.recall.reindex import REINDEX_JOB
from backstory_memory.storage.calls import find_results, unname_calls
from backstory_memory.storage.changes import log_messages
from backstory_memory.storage.database import Connection
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.owners import Owner, replace_epoch
from backstory_memory.storage.removal import blank_messages, remove_thread
from backstory_memory.storage.statement_writes import withdraw_messages
from backstory_memory.storage.summaries import discard_covering
from backstory_memory.storage.threads import Link, read_links, seqs_from
from backstory_memory.storage.tombstones import bury_messages


async def delete_for_good(connection: Connection, owner: Owner, message: Link) -> int:
    """Deletes a message with the versions that it replaced, and keeps them from coming back."""
    seqs = [message.seq] + [
        link.seq
        for link in await read_links(connection, owner, message.thread_no, message.depth)
        if (link.parent_seq, link.role) == (message.parent_seq, message.role)
        and not (link.active or link.kept or message.kept)
    ]
    await bury_messages(connection, owner, seqs)
    return await delete_messages(connection, owner, seqs)


async def delete_messages(connection: Connection, owner: Owner, seqs: Sequence[int]) -> int:
    await withdraw_messages(connection, owner, seqs)
    if results := await find_results(connection, owner, seqs):
        # Their passages quote the calls, and a cached index can't follow a change of text.
        await unname_calls(connection, owner, results)
        await log_messages(connection, owner, results)
        await replace_epoch(connection, owner)
        await enqueue(connection, owner, REINDEX_JOB)
    await discard_covering(connection, owner, seqs)
    return await blank_messages(connection, owner, seqs)


async def delete_thread(connection: Connection, owner: Owner, thread_no: int) -> int:
    await withdraw_messages(connection, owner, await seqs_from(connection, owner, thread_no, 0))
    return await remove_thread(connection, owner, thread_no)
