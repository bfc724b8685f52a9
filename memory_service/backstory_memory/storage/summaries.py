"""A thread's summary, and the messages that it doesn't cover yet."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from backstory_memory.storage.database import Connection
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import OWNED, SECONDARY, Owner

SUMMARY_JOB = "summary"
# Lets a run of appends or deletes end first, so that it costs one fold.
SUMMARY_DELAY_SECONDS = 2


class Summary(NamedTuple):
    """The defaults are those of a thread that has none."""

    through_depth: int = -1
    content: str = ""
    limits: dict[str, Any] | None = None


async def read_summary(connection: Connection, owner: Owner, thread_no: int) -> Summary:
    query = f"SELECT through_depth, content, limits FROM summaries WHERE {OWNED} AND thread_no = $3"
    row = await connection.fetchrow(query, *owner, thread_no)
    return Summary(*row) if row else Summary()


async def write_summary(
    connection: Connection, owner: Owner, thread_no: int, summary: Summary
) -> None:
    query = """
        INSERT INTO summaries VALUES ($1, $2, $3, $4, $5, $6)
        ON CONFLICT (tenant, user_id, thread_no)
        DO UPDATE SET through_depth = $4, content = $5, limits = $6
    """
    await connection.execute(query, *owner, thread_no, *summary)


async def discard_from(connection: Connection, owner: Owner, thread_no: int, depth: int) -> None:
    """Drops a summary that covers `depth`, where the active branch has changed, and remakes it."""
    query = f"""
        DELETE FROM summaries WHERE {OWNED} AND thread_no = $3 AND through_depth >= $4
        RETURNING limits
    """
    if row := await connection.fetchrow(query, *owner, thread_no, depth):
        payload = {"thread_no": thread_no, "remake": True, "limits": row["limits"]}
        key = f"{thread_no} remake"
        await enqueue(connection, owner, SUMMARY_JOB, key, payload, SUMMARY_DELAY_SECONDS)


async def discard_covering(connection: Connection, owner: Owner, seqs: Sequence[int]) -> None:
    """Drops and remakes the summaries that may quote these messages."""
    rows = await connection.fetch(
        "SELECT thread_no, min(depth) FROM messages"
        f" WHERE {OWNED} AND seq = ANY($3) AND active AND NOT deleted GROUP BY thread_no",
        *owner,
        seqs,
    )
    for thread_no, depth in rows:
        await discard_from(connection, owner, thread_no, depth)


async def read_stretch(
    connection: Connection, owner: Owner, thread_no: int, depths: range, limit: int
) -> list[StoredMessage]:
    """The active branch at `depths`, oldest first. A large message comes without its body."""
    rows = await connection.fetch(
        f"""
        SELECT seq, id, thread_no, parent_seq, depth, active, kept, chain_bytes, text_hash, deleted,
            role, name, created_at, reference_summary, importance, pinned, source_id,
            NULL AS metadata, extras - 'parts' AS extras,
            CASE WHEN reference_summary IS NULL THEN codec ELSE 0 END AS codec,
            CASE WHEN reference_summary IS NULL THEN body ELSE '' END AS body
        FROM messages
        WHERE {SECONDARY} AND thread_no = $3 AND depth >= $4 AND depth < $5
            AND active AND NOT deleted
        ORDER BY depth LIMIT $6
        """,
        *owner,
        thread_no,
        depths.start,
        depths.stop,
        limit,
    )
    return [StoredMessage.from_row(row) for row in rows]
