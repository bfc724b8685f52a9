"""The versions of each agent's notes on a user."""

from datetime import datetime

import asyncpg

from backstory.v1.notes_pb2 import Notes
from backstory_memory.storage.database import Connection
from backstory_memory.storage.owners import Owner

LATEST = 2**31 - 1


async def read_versions(
    connection: Connection, owner: Owner, agent: str, newest: int, limit: int
) -> list[Notes]:
    """From version `newest` backwards."""
    rows = await connection.fetch(
        "SELECT * FROM notes WHERE tenant = $1 AND user_id = $2 AND agent = $3 AND version <= $4"
        " ORDER BY version DESC LIMIT $5",
        *owner,
        agent,
        newest,
        limit,
    )
    return [_notes_of(row) for row in rows]


async def read_latest(connection: Connection, owner: Owner, agent: str) -> Notes:
    """Empty, and at version 0, before the first edit."""
    return next(iter(await read_versions(connection, owner, agent, LATEST, 1)), Notes())


async def add_version(
    connection: Connection,
    owner: Owner,
    agent: str,
    version: int,
    content: str,
    updated_at: datetime | None = None,
) -> Notes:
    (row,) = await connection.fetch(
        "INSERT INTO notes VALUES ($1, $2, $3, $4, $5, coalesce($6, clock_timestamp()))"
        " RETURNING *",
        *owner,
        agent,
        version,
        content,
        updated_at,
    )
    return _notes_of(row)


async def drop_versions(connection: Connection, owner: Owner, agent: str, through: int) -> None:
    await connection.execute(
        "DELETE FROM notes WHERE tenant = $1 AND user_id = $2 AND agent = $3 AND version <= $4",
        *owner,
        agent,
        through,
    )


async def count_notes(connection: Connection, owner: Owner) -> int:
    """How many agents have notes on the user."""
    count: int = await connection.fetchval(
        "SELECT count(DISTINCT agent) FROM notes WHERE tenant = $1 AND user_id = $2", *owner
    )
    return count


def _notes_of(row: asyncpg.Record) -> Notes:
    return Notes(content=row["content"], version=row["version"], updated_at=row["updated_at"])
