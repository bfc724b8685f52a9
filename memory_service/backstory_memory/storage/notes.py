"""The versions of each agent's notes on a user."""

from datetime import UTC

from backstory.v1.notes_pb2 import Notes
from backstory_memory.storage.database import Connection
from backstory_memory.storage.owners import OWNED, Owner

LATEST = 2**31 - 1
_FIELDS = "version, content, updated_at"
_THROUGH = f"{OWNED} AND agent = $3 AND version <= $4"


async def read_versions(
    connection: Connection, owner: Owner, agent: str, newest: int, limit: int
) -> list[Notes]:
    """From version `newest` backwards."""
    query = f"SELECT {_FIELDS} FROM notes WHERE {_THROUGH} ORDER BY version DESC LIMIT $5"
    return [Notes(**row) for row in await connection.fetch(query, *owner, agent, newest, limit)]


async def read_latest(connection: Connection, owner: Owner, agent: str) -> Notes:
    """Empty, and at version 0, before the first edit."""
    return next(iter(await read_versions(connection, owner, agent, LATEST, 1)), Notes())


async def add_version(connection: Connection, owner: Owner, agent: str, notes: Notes) -> Notes:
    """Notes without a date get the present one."""
    date = notes.updated_at.ToDatetime(UTC) if notes.HasField("updated_at") else None
    query = f"""
        INSERT INTO notes VALUES ($1, $2, $3, $4, $5, coalesce($6, clock_timestamp()))
        RETURNING {_FIELDS}
    """
    (row,) = await connection.fetch(query, *owner, agent, notes.version, notes.content, date)
    return Notes(**row)


async def drop_versions(connection: Connection, owner: Owner, agent: str, through: int) -> None:
    await connection.execute(f"DELETE FROM notes WHERE {_THROUGH}", *owner, agent, through)
