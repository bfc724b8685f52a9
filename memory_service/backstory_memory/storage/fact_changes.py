"""The owner's `facts_version`, and the log of which facts each version touched."""

from collections.abc import Collection

from backstory_memory.storage.database import Connection
from backstory_memory.storage.owners import Owner

# A cache that is further behind than this reads all the facts again.
_KEPT_VERSIONS = 256


async def raise_version(
    connection: Connection, owner: Owner, fact_nos: Collection[int] = ()
) -> None:
    """Call it under the owner's lock, after any change to facts, the profile or passages' marks."""
    version = await connection.fetchval(
        "UPDATE owners SET facts_version = facts_version + 1 WHERE tenant = $1 AND user_id = $2"
        " RETURNING facts_version",
        *owner,
    )
    if version is None:
        return
    await connection.execute(
        f"""
        WITH trimmed AS (
            DELETE FROM fact_changes WHERE tenant = $1 AND user_id = $2
                AND version <= $3::bigint - {_KEPT_VERSIONS}
        )
        INSERT INTO fact_changes VALUES ($1, $2, $3, $4)
        """,
        *owner,
        version,
        list(fact_nos),
    )


async def changed_facts(
    connection: Connection, owner: Owner, after: int, through: int
) -> set[int] | None:
    """The facts that these versions touched, or None if the log no longer says."""
    rows = await connection.fetch(
        "SELECT fact_nos FROM fact_changes"
        " WHERE tenant = $1 AND user_id = $2 AND version > $3 AND version <= $4",
        *owner,
        after,
        through,
    )
    return {number for row in rows for number in row[0]} if len(rows) == through - after else None
