"""Which messages wait to be read for facts."""

from collections.abc import Sequence
from typing import Literal

from backstory_memory.storage.database import Connection
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import SECONDARY, Owner

Reader = Literal["rule", "model"]


async def queue_readings(connection: Connection, owner: Owner, seqs: Sequence[int]) -> None:
    await connection.execute(
        "INSERT INTO readings SELECT $1, $2, unnest($3::bigint[]), 'rule' ON CONFLICT DO NOTHING",
        *owner,
        seqs,
    )


async def queue_unread(connection: Connection, owner: Owner) -> int:
    """Queues every message of the user's that was never read. Returns how many now wait."""
    await connection.execute(
        """
        INSERT INTO readings SELECT tenant, user_id, seq, 'rule' FROM messages
        WHERE tenant = $1 AND user_id = $2 AND role = 'user' AND NOT deleted
            AND reference_summary IS NULL
        ON CONFLICT DO NOTHING
        """,
        *owner,
    )
    count: int = await connection.fetchval(
        f"SELECT count(*) FROM readings WHERE {SECONDARY} AND waits_for IS NOT NULL",
        *owner,
    )
    return count


async def waiting(connection: Connection, owner: Owner, reader: Reader, limit: int) -> list[int]:
    """Newest first, so that a conversation overtakes a backfill."""
    rows = await connection.fetch(
        f"SELECT message_seq FROM readings WHERE {SECONDARY} AND waits_for = $3"
        " ORDER BY message_seq DESC LIMIT $4",
        *owner,
        reader,
        limit,
    )
    return [row[0] for row in rows]


async def pass_on(
    connection: Connection, owner: Owner, seqs: Sequence[int], reader: Reader | None
) -> set[int]:
    """Hands messages to their next reader, or to none. Returns those that still exist."""
    rows = await connection.fetch(
        "UPDATE readings SET waits_for = $4"
        " WHERE tenant = $1 AND user_id = $2 AND message_seq = ANY($3) RETURNING message_seq",
        *owner,
        seqs,
        reader,
    )
    return {row[0] for row in rows}


async def withdraw(connection: Connection, owner: Owner) -> None:
    """The waiting messages become unread, for a later backfill to find."""
    await connection.execute(
        f"DELETE FROM readings WHERE {SECONDARY} AND waits_for IS NOT NULL", *owner
    )


async def read_with_agents(
    connection: Connection, owner: Owner, seqs: Sequence[int]
) -> list[tuple[StoredMessage, str]]:
    rows = await connection.fetch(
        """
        SELECT m.*, (
            SELECT agent FROM threads WHERE tenant = $1 AND user_id = $2 AND thread_no = m.thread_no
        ) AS agent
        FROM messages m WHERE tenant = $1 AND user_id = $2 AND seq = ANY($3) AND NOT deleted
        """,
        *owner,
        seqs,
    )
    return [(StoredMessage.from_row(row), row["agent"]) for row in rows]


async def read_user_turns(
    connection: Connection, owner: Owner, thread_no: int, first_depth: int, last_depth: int
) -> list[StoredMessage]:
    """The user's messages in a stretch of the active branch, in order, less the large ones."""
    rows = await connection.fetch(
        f"SELECT * FROM messages WHERE {SECONDARY} AND thread_no = $3 AND depth BETWEEN $4 AND $5"
        " AND role = 'user' AND active AND NOT deleted AND reference_summary IS NULL"
        " ORDER BY depth",
        *owner,
        thread_no,
        first_depth,
        last_depth,
    )
    return [StoredMessage.from_row(row) for row in rows]


async def read_speakers(connection: Connection, owner: Owner) -> set[str]:
    """The names on the user's messages, at the start of the history and at its end."""
    end = (
        "(SELECT name, role, deleted FROM messages"
        " WHERE tenant = $1 AND user_id = $2 ORDER BY seq {} LIMIT 40)"
    )
    rows = await connection.fetch(
        f"SELECT name FROM ({end.format('ASC')} UNION {end.format('DESC')}) ends"
        " WHERE role = 'user' AND NOT deleted",
        *owner,
    )
    return {row[0] for row in rows}
