"""Erases a user in batches. `backstory.enter` hides the rows that are left meanwhile."""

from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.owners import Owner

# The tables that can be too large for one cascade, with how many rows go at once.
_BATCHES = {
    "documents": 100,
    "segments": 20,
    "passages": 5000,
    "messages": 2000,
    "statements": 5000,
    "tombstones": 10_000,
    "threads": 5000,
}


async def begin_erasure(connection: Connection, owner: Owner) -> None:
    await connection.execute(
        "WITH work AS (DELETE FROM jobs WHERE tenant = $1 AND user_id = $2)"
        " UPDATE owners SET erasing = true WHERE tenant = $1 AND user_id = $2",
        *owner,
    )


async def being_erased(database: Database) -> list[Owner]:
    rows = await database.survey("owners", "SELECT tenant, user_id FROM {table} WHERE erasing")
    return [Owner(**row) for row in rows]


async def erase_batch(connection: Connection, owner: Owner) -> bool:
    """Returns whether the user is gone. It needs a transaction that sees the whole tenant."""
    mine = "WHERE tenant = $1 AND user_id = $2"
    if not await connection.fetchval(f"SELECT erasing FROM owners {mine} FOR UPDATE", *owner):
        return True
    for table, rows in _BATCHES.items():
        batch = f"ARRAY(SELECT ctid FROM {table} {mine} LIMIT {rows})"
        # The owner names the shard. "POSIX" keeps the primary key from being scanned for it.
        status = await connection.execute(
            f'DELETE FROM {table} WHERE user_id = $2 COLLATE "POSIX" AND ctid = ANY({batch})',
            *owner,
        )
        if status == f"DELETE {rows}":
            return False
    await connection.execute(f"DELETE FROM owners {mine}", *owner)
    return True
