"""Which messages somebody has asked the facts of, and which of them wait for the model."""

from collections.abc import Sequence

from backstory_memory.storage.database import Connection, fetch_column
from backstory_memory.storage.messages import StoredMessage, select_messages
from backstory_memory.storage.owners import OWNED, SECONDARY, Owner

_WAITING = f"{SECONDARY} AND waits_for = 'model'"


async def set_readings(
    connection: Connection, owner: Owner, seqs: Sequence[int], *, waits: bool, by_model: bool
) -> list[int]:
    """Leaves alone those that the model has read. Returns the others, if they still exist."""
    query = f"""
        INSERT INTO readings AS r SELECT tenant, user_id, seq, $4, $5 FROM messages
        WHERE {OWNED} AND seq = ANY($3) AND NOT deleted
        ON CONFLICT (tenant, user_id, message_seq) DO UPDATE SET waits_for = $4, by_model = $5
        WHERE NOT r.by_model RETURNING message_seq
    """
    return await fetch_column(connection, query, *owner, seqs, "model" if waits else None, by_model)


async def list_unread(connection: Connection, owner: Owner, *, by_model: bool) -> list[int]:
    """The user's messages that nobody has asked about or, `by_model`, that it hasn't read."""
    query = f"""
        SELECT seq FROM messages m WHERE {OWNED} AND role = 'user'
            AND NOT deleted AND reference_summary IS NULL AND NOT coalesce((
                SELECT by_model OR NOT $3 FROM readings WHERE {OWNED} AND message_seq = m.seq
            ), false)
    """
    return await fetch_column(connection, query, *owner, by_model)


async def asked_about(connection: Connection, owner: Owner, seqs: Sequence[int]) -> list[int]:
    query = f"SELECT message_seq FROM readings WHERE {OWNED} AND message_seq = ANY($3)"
    return await fetch_column(connection, query, *owner, seqs)


async def list_waiting(connection: Connection, owner: Owner, limit: int | None) -> list[int]:
    """Oldest first, so that the model reads a change after what it changes."""
    query = f"SELECT message_seq FROM readings WHERE {_WAITING} ORDER BY message_seq LIMIT $3"
    return await fetch_column(connection, query, *owner, limit)


async def measure(connection: Connection, owner: Owner, seqs: Sequence[int]) -> int:
    """The stored bytes of these messages."""
    query = f"SELECT sum(octet_length(body)) FROM messages WHERE {OWNED} AND seq = ANY($3)"
    return int(await connection.fetchval(query, *owner, seqs) or 0)


async def read_agents(connection: Connection, owner: Owner, thread_nos: set[int]) -> dict[int, str]:
    query = f"SELECT thread_no, agent FROM threads WHERE {OWNED} AND thread_no = ANY($3)"
    return {row[0]: row[1] for row in await connection.fetch(query, *owner, list(thread_nos))}


async def read_user_turns(
    connection: Connection, owner: Owner, thread_no: int, first_depth: int, last_depth: int
) -> list[StoredMessage]:
    """The user's messages in a stretch of the active branch, in order, less the large ones."""
    turns = f"""
        {SECONDARY} AND thread_no = $3 AND depth BETWEEN $4 AND $5 AND role = 'user'
        AND active AND NOT deleted AND reference_summary IS NULL ORDER BY depth
    """
    return await select_messages(connection, owner, turns, thread_no, first_depth, last_depth)


async def read_speakers(connection: Connection, owner: Owner) -> set[str]:
    """The names on the user's messages, at the start of the history and at its end."""
    named = f"SELECT name, role, deleted FROM messages WHERE {OWNED} ORDER BY seq"
    ends = f"({named} LIMIT 40) UNION ({named} DESC LIMIT 40)"
    query = f"SELECT name FROM ({ends}) ends WHERE role = 'user' AND NOT deleted"
    return set(await fetch_column(connection, query, *owner))
