"""Deletes, and finds what has expired. What derives from a message or thread cascades from it."""

from collections.abc import Collection, Sequence
from datetime import datetime

from backstory_memory.storage.changes import log_messages
from backstory_memory.storage.database import Connection, fetch_column, insert_rows
from backstory_memory.storage.keys import keyed, keyed_source
from backstory_memory.storage.owners import OWNED, SECONDARY, Owner, add_to, replace_epoch
from backstory_memory.storage.threads import IS_CONTENT

_EXPIRED = f"{OWNED} AND created_at < $3 AND NOT pinned AND NOT deleted"


async def blank_messages(connection: Connection, owner: Owner, seqs: Sequence[int]) -> int:
    """Replaces messages by placeholders, and returns how many."""
    # The row is deleted and written anew, not updated, so that the cascades run.
    query = f"""
        DELETE FROM messages WHERE {OWNED} AND seq = ANY($3) AND NOT deleted
        RETURNING seq, id, thread_no, parent_seq, depth, active, chain_bytes, role, created_at,
            text_hash, source_id, true AS deleted
    """
    rows = list(map(dict, await connection.fetch(query, *owner, seqs)))
    for row in rows:
        row["text_hash"] = keyed(owner, row["text_hash"])
        row["source_id"] = keyed_source(owner, row["source_id"])
    await insert_rows(connection, owner, "messages", rows)
    await note_removal(connection, owner, [row["seq"] for row in rows])
    query = f"SELECT thread_no FROM threads WHERE {OWNED} AND thread_no = ANY($3) AND {IS_CONTENT}"
    for (thread_no,) in await connection.fetch(query, *owner, [row["thread_no"] for row in rows]):
        await remove_thread(connection, owner, thread_no)
    return len(rows)


async def remove_thread(connection: Connection, owner: Owner, thread_no: int) -> int:
    """Returns how many messages it had."""
    seqs: list[int] = await connection.fetchval(
        f"""
        WITH thread AS (DELETE FROM threads WHERE {OWNED} AND thread_no = $3),
        gone AS (
            DELETE FROM messages WHERE {SECONDARY} AND thread_no = $3 AND depth >= 0
            RETURNING seq, deleted
        ) SELECT ARRAY(SELECT seq FROM gone WHERE NOT deleted)
        """,
        *owner,
        thread_no,
    )
    await note_removal(connection, owner, seqs)
    return len(seqs)


async def note_removal(connection: Connection, owner: Owner, seqs: Sequence[int]) -> None:
    await add_to(connection, owner, "message_count", -len(seqs))
    await log_messages(connection, owner, seqs)


async def remove_placeholders(connection: Connection, owner: Owner, seqs: Sequence[int]) -> None:
    """Makes room for the deleted messages to be stored again, in the same places."""
    query = f"DELETE FROM messages WHERE {OWNED} AND seq = ANY($3) AND deleted"
    await connection.execute(query, *owner, seqs)
    await log_messages(connection, owner, seqs)
    await replace_epoch(connection, owner)


async def count_expired(connection: Connection, owner: Owner, cutoff: datetime) -> int:
    query = f"SELECT count(*) FROM messages WHERE {_EXPIRED}"
    count: int = await connection.fetchval(query, *owner, cutoff)
    return count


async def find_expired(
    connection: Connection, owner: Owner, cutoff: datetime, after_seq: int, limit: int
) -> dict[int, int]:
    """Each one's seq, and its thread."""
    query = f"""
        SELECT seq, thread_no FROM messages WHERE {_EXPIRED} AND seq > $4
        ORDER BY seq LIMIT $5
    """
    rows = await connection.fetch(query, *owner, cutoff, after_seq, limit)
    return {row["seq"]: row["thread_no"] for row in rows}


async def emptied_threads(
    connection: Connection, owner: Owner, thread_nos: Collection[int]
) -> list[int]:
    """Returns the threads that hold nothing but the placeholders of deleted messages."""
    query = f"""
        SELECT thread_no FROM unnest($3::integer[]) AS t (thread_no) WHERE NOT EXISTS (
            SELECT FROM messages
            WHERE {SECONDARY} AND thread_no = t.thread_no AND depth >= 0 AND NOT deleted OFFSET 0
        )
    """
    return await fetch_column(connection, query, *owner, list(thread_nos))
