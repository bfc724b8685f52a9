"""Erases a user in batches. `backstory.enter` hides the rows that are left meanwhile."""

from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.owners import OWNED, Owner
from backstory_memory.storage.threads import IS_CONTENT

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


async def begin_erasure(connection: Connection, owner: Owner) -> tuple[int, int, int]:
    """Returns how many messages and threads the user had, and how many agents had notes."""
    ((messages, threads, notes),) = await connection.fetch(
        f"""
        SELECT (SELECT message_count FROM owners WHERE {OWNED}),
            (SELECT count(*) FROM threads WHERE {OWNED} AND NOT {IS_CONTENT}),
            (SELECT count(DISTINCT agent) FROM notes WHERE {OWNED})
        """,
        *owner,
    )
    await connection.execute(
        f"WITH work AS (DELETE FROM jobs WHERE {OWNED})"
        f" UPDATE owners SET erasing = true WHERE {OWNED}",
        *owner,
    )
    return messages, threads, notes


async def being_erased(database: Database) -> list[Owner]:
    rows = await database.survey("owners", "SELECT tenant, user_id FROM {table} WHERE erasing")
    return [Owner(**row) for row in rows]


async def erase_batch(database: Database, owner: Owner) -> bool:
    """Returns whether the user is gone."""
    # The whole tenant, since a user who is being erased can't be entered.
    async with database.tenant_transaction(owner.tenant) as connection:
        query = f"SELECT erasing FROM owners WHERE {OWNED} FOR UPDATE"
        if not await connection.fetchval(query, *owner):
            return True
        for table, rows in _BATCHES.items():
            batch = f"ARRAY(SELECT ctid FROM {table} WHERE {OWNED} LIMIT {rows})"
            # The owner names the shard. "POSIX" keeps the primary key from being scanned for it.
            status = await connection.execute(
                f'DELETE FROM {table} WHERE user_id = $2 COLLATE "POSIX" AND ctid = ANY({batch})',
                *owner,
            )
            if status == f"DELETE {rows}":
                return False
        await connection.execute(f"DELETE FROM owners WHERE {OWNED}", *owner)
        return True
