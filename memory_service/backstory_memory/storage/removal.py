"""Deletes. What derives from a message or a thread cascades from it."""

from collections.abc import Sequence

from backstory_memory.storage.changes import log_messages
from backstory_memory.storage.database import Connection
from backstory_memory.storage.keys import keyed, keyed_source
from backstory_memory.storage.owners import SECONDARY, Owner, adjust_message_count, replace_epoch
from backstory_memory.storage.threads import CONTENT_THREAD_PREFIX, MAX_DEPTH


async def blank_messages(
    connection: Connection, owner: Owner, seqs: Sequence[int]
) -> tuple[int, dict[int, int]]:
    """Replaces messages by placeholders.

    Returns how many, and for each thread whose active branch lost one, the least such depth.
    """
    # The row is deleted and written anew, not updated, so that the cascades run.
    rows = await connection.fetch(
        """
        DELETE FROM messages WHERE tenant = $1 AND user_id = $2 AND seq = ANY($3) AND NOT deleted
        RETURNING tenant, user_id, seq, id, thread_no, parent_seq, depth, active, chain_bytes,
            role, created_at, text_hash, source_id
        """,
        *owner,
        seqs,
    )
    await connection.executemany(
        """
        INSERT INTO messages (
            tenant, user_id, seq, id, thread_no, parent_seq, depth, active, chain_bytes,
            role, created_at, text_hash, source_id, deleted
        ) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, true)
        """,
        [
            (*row[:11], keyed(owner, row[11]), row[12] and keyed_source(owner, row[12]))
            for row in rows
        ],
    )
    await adjust_message_count(connection, owner, -len(rows))
    await log_messages(connection, owner, [row["seq"] for row in rows])
    contents = await connection.fetch(
        "SELECT thread_no FROM threads WHERE tenant = $1 AND user_id = $2 AND thread_no = ANY($3)"
        " AND starts_with(thread_id, $4)",
        *owner,
        [row["thread_no"] for row in rows],
        CONTENT_THREAD_PREFIX,
    )
    for (thread_no,) in contents:
        await remove_thread(connection, owner, thread_no)
    depths: dict[int, int] = {}
    for row in rows:
        if row["active"]:
            depths[row["thread_no"]] = min(depths.get(row["thread_no"], MAX_DEPTH), row["depth"])
    return len(rows), depths


async def remove_thread(connection: Connection, owner: Owner, thread_no: int) -> int:
    """Returns how many messages it had."""
    seqs: list[int] = await connection.fetchval(
        f"""
        WITH thread AS (DELETE FROM threads WHERE tenant = $1 AND user_id = $2 AND thread_no = $3),
        gone AS (
            DELETE FROM messages WHERE {SECONDARY} AND thread_no = $3 AND depth >= 0
            RETURNING seq, deleted
        ) SELECT ARRAY(SELECT seq FROM gone WHERE NOT deleted)
        """,
        *owner,
        thread_no,
    )
    await adjust_message_count(connection, owner, -len(seqs))
    await log_messages(connection, owner, seqs)
    return len(seqs)


async def count_transcript(connection: Connection, owner: Owner) -> tuple[int, int]:
    """The owner's messages and threads."""
    (row,) = await connection.fetch(
        """
        SELECT (SELECT message_count FROM owners WHERE tenant = $1 AND user_id = $2),
            (SELECT count(*) FROM threads
             WHERE tenant = $1 AND user_id = $2 AND NOT starts_with(thread_id, $3))
        """,
        *owner,
        CONTENT_THREAD_PREFIX,
    )
    return row[0], row[1]


async def remove_placeholders(connection: Connection, owner: Owner, seqs: Sequence[int]) -> None:
    """Makes room for the deleted messages to be stored again, in the same places."""
    await connection.execute(
        "DELETE FROM messages WHERE tenant = $1 AND user_id = $2 AND seq = ANY($3) AND deleted",
        *owner,
        seqs,
    )
    await log_messages(connection, owner, seqs)
    await replace_epoch(connection, owner)
