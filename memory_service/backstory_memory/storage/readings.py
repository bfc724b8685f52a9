"""Which messages somebody has asked the facts of, and which of them wait for the model."""

from collections.abc import Sequence

from backstory_memory.storage.database import Connection
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import SECONDARY, Owner

_WAITING = f"{SECONDARY} AND waits_for = 'model'"


async def set_readings(
    connection: Connection, owner: Owner, seqs: Sequence[int], *, waits: bool, by_model: bool
) -> list[int]:
    """Leaves alone those that the model has read. Returns the others, if they still exist."""
    rows = await connection.fetch(
        """
        INSERT INTO readings AS r SELECT tenant, user_id, seq, $4, $5 FROM messages
        WHERE tenant = $1 AND user_id = $2 AND seq = ANY($3) AND NOT deleted
        ON CONFLICT (tenant, user_id, message_seq) DO UPDATE SET waits_for = $4, by_model = $5
        WHERE NOT r.by_model RETURNING message_seq
        """,
        *(*owner, seqs, "model" if waits else None, by_model),
    )
    return [row[0] for row in rows]


async def list_unread(connection: Connection, owner: Owner, *, by_model: bool) -> list[int]:
    """The user's messages that nobody has asked about or, `by_model`, that it hasn't read."""
    rows = await connection.fetch(
        """
        SELECT seq FROM messages m WHERE tenant = $1 AND user_id = $2 AND role = 'user'
            AND NOT deleted AND reference_summary IS NULL AND NOT coalesce((
                SELECT by_model OR NOT $3 FROM readings
                WHERE tenant = $1 AND user_id = $2 AND message_seq = m.seq
            ), false)
        """,
        *owner,
        by_model,
    )
    return [row[0] for row in rows]


async def asked_about(connection: Connection, owner: Owner, seqs: Sequence[int]) -> list[int]:
    query = "SELECT message_seq FROM readings WHERE tenant = $1 AND user_id = $2"
    rows = await connection.fetch(f"{query} AND message_seq = ANY($3)", *owner, seqs)
    return [row[0] for row in rows]


async def list_waiting(connection: Connection, owner: Owner, limit: int | None) -> list[int]:
    """Oldest first, so that the model reads a change after what it changes."""
    query = f"SELECT message_seq FROM readings WHERE {_WAITING} ORDER BY message_seq LIMIT $3"
    return [row[0] for row in await connection.fetch(query, *owner, limit)]


async def measure(connection: Connection, owner: Owner, seqs: Sequence[int]) -> int:
    """The stored bytes of these messages."""
    query = "SELECT sum(octet_length(body)) FROM messages WHERE tenant = $1 AND user_id = $2"
    return int(await connection.fetchval(f"{query} AND seq = ANY($3)", *owner, seqs) or 0)


async def read_agents(connection: Connection, owner: Owner, thread_nos: set[int]) -> dict[int, str]:
    query = "SELECT thread_no, agent FROM threads WHERE tenant = $1 AND user_id = $2"
    rows = await connection.fetch(f"{query} AND thread_no = ANY($3)", *owner, list(thread_nos))
    return {row[0]: row[1] for row in rows}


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
