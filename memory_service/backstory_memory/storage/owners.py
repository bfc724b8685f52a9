"""An owner is one user of one tenant. Its row orders that user's writes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple
from uuid import UUID

import asyncpg

if TYPE_CHECKING:
    from backstory_memory.storage.database import Connection


class Owner(NamedTuple):
    """A tuple, so that `*owner` fills a query's first two parameters."""

    tenant: str
    user_id: str


@dataclass(frozen=True, slots=True)
class OwnerState:
    """What a cache is checked against."""

    # None for a user with no data.
    epoch: UUID | None = None
    version: int = 0
    last_seq: int = 0
    facts_version: int = 0

    @classmethod
    def from_row(cls, row: asyncpg.Record | None) -> "OwnerState":
        if row is None:
            return cls()
        return cls(row["epoch"], row["version"], row["last_seq"], row["facts_version"])


async def lock_owner(connection: "Connection", owner: Owner, *, create: bool) -> OwnerState:
    """Begins a write: raises the version, and holds the row until the transaction ends.

    Without `create`, an erased user stays erased, and the state has no epoch.
    """
    query = "UPDATE owners SET version = version + 1 WHERE tenant = $1 AND user_id = $2 RETURNING *"
    if create:
        query = """
        INSERT INTO owners (tenant, user_id) VALUES ($1, $2)
        ON CONFLICT (tenant, user_id) DO UPDATE SET version = owners.version + 1 RETURNING *
        """
    return OwnerState.from_row(await connection.fetchrow(query, *owner))


async def replace_epoch(connection: "Connection", owner: Owner) -> None:
    """Makes every replica drop what it has cached of this owner."""
    await connection.execute(
        "UPDATE owners SET epoch = gen_random_uuid() WHERE tenant = $1 AND user_id = $2", *owner
    )


async def delete_owner(connection: "Connection", owner: Owner) -> None:
    await connection.execute("DELETE FROM owners WHERE tenant = $1 AND user_id = $2", *owner)


async def list_users(connection: "Connection", tenant: str, after: str, limit: int) -> list[str]:
    rows = await connection.fetch(
        "SELECT user_id FROM owners WHERE tenant = $1 AND user_id > $2 ORDER BY user_id LIMIT $3",
        tenant,
        after,
        limit,
    )
    return [row["user_id"] for row in rows]
