"""Finds the messages that are past an age. Pinned ones never are."""

from collections.abc import Collection
from datetime import datetime

from backstory_memory.storage.database import Connection
from backstory_memory.storage.owners import SECONDARY, Owner

_EXPIRED = "tenant = $1 AND user_id = $2 AND created_at < $3 AND NOT pinned AND NOT deleted"


async def count_expired(connection: Connection, owner: Owner, cutoff: datetime) -> int:
    query = f"SELECT count(*) FROM messages WHERE {_EXPIRED}"
    count: int = await connection.fetchval(query, *owner, cutoff)
    return count


async def find_expired(
    connection: Connection, owner: Owner, cutoff: datetime, after_seq: int, limit: int
) -> dict[int, int]:
    """Each one's seq, and its thread."""
    rows = await connection.fetch(
        f"SELECT seq, thread_no FROM messages WHERE {_EXPIRED} AND seq > $4 ORDER BY seq LIMIT $5",
        *owner,
        cutoff,
        after_seq,
        limit,
    )
    return {row["seq"]: row["thread_no"] for row in rows}


async def emptied_threads(
    connection: Connection, owner: Owner, thread_nos: Collection[int]
) -> list[int]:
    """Returns the threads that hold nothing but the placeholders of deleted messages."""
    rows = await connection.fetch(
        f"""
        SELECT thread_no FROM unnest($3::integer[]) AS t (thread_no) WHERE NOT EXISTS (
            SELECT FROM messages
            WHERE {SECONDARY} AND thread_no = t.thread_no AND depth >= 0 AND NOT deleted OFFSET 0
        )
        """,
        *owner,
        list(thread_nos),
    )
    return [row["thread_no"] for row in rows]
