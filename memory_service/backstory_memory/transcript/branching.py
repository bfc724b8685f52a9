"""Changes which branch of a thread is active, and all that follows from it."""

from backstory_memory.storage.database import Connection
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.statement_writes import refresh_messages
from backstory_memory.storage.summaries import discard_from
from backstory_memory.storage.threads import Link, Thread, activate_path, seqs_from, set_head


async def move_head(
    connection: Connection, owner: Owner, thread: Thread, head: Link | None, *, keep: bool = False
) -> None:
    """Under the owner's lock. With no `head`, the next message is a new root.

    With `keep`, the messages that leave the active branch stay in recall.
    """
    if (head and head.seq) == (thread.head and thread.head.seq):
        return
    fork = await activate_path(connection, owner, thread.thread_no, head, keep)
    await set_head(connection, owner, thread.thread_no, head.seq if head else None)
    await discard_from(connection, owner, thread.thread_no, fork)
    moved = await seqs_from(connection, owner, thread.thread_no, fork)
    await refresh_messages(connection, owner, moved)
