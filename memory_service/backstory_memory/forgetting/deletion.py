"""Deletes messages and threads, with all that derives from them. Call under the owner's lock."""

from collections.abc import Sequence

from backstory_memory.storage.database import Connection
from backstory_memory.storage.fact_history import withdraw_messages, withdraw_thread
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.removal import blank_messages, remove_thread
from backstory_memory.storage.summaries import discard_from


async def delete_messages(connection: Connection, owner: Owner, seqs: Sequence[int]) -> int:
    await withdraw_messages(connection, owner, seqs)
    count, first_depths = await blank_messages(connection, owner, seqs)
    for thread_no, depth in first_depths.items():
        await discard_from(connection, owner, thread_no, depth)
    return count


async def delete_thread(connection: Connection, owner: Owner, thread_no: int) -> int:
    await withdraw_thread(connection, owner, thread_no)
    return await remove_thread(connection, owner, thread_no)
