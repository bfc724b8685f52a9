"""An owner is one user of one tenant. Its row orders that user's writes."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple
from uuid import UUID, uuid4

import asyncpg

from backstory.errors import Unavailable
from backstory_memory.storage.lineage import STAMP_BYTES, STAMPS_KEPT, Lineage

if TYPE_CHECKING:
    from backstory_memory.storage.database import Connection

# The owner's rows, in a query whose first two parameters are `*owner`.
OWNED = "tenant = $1 AND user_id = $2"
# The same, in a query that must use a secondary index. The first migration says why.
SECONDARY = 'tenant = $1 COLLATE "POSIX" AND user_id = $2 COLLATE "POSIX"'
# A collection of documents is an owner too. No user's id can begin like this.
COLLECTION_PREFIX = "backstory:collection:"
_HAS_ENTERED = "SELECT current_setting('backstory.user_id') = $1"
_IS_USER = f"NOT erasing AND NOT starts_with(user_id, '{COLLECTION_PREFIX}')"
DEFAULT_AGENT = "default"

_Counter = Literal[
    "last_seq", "last_thread_no", "last_change", "facts_version", "message_count", "withdrawals"
]


class Owner(NamedTuple):
    """A tuple, so that `*owner` fills a query's first two parameters."""

    tenant: str
    user_id: str


def collection_owner(tenant: str, name: str) -> Owner:
    return Owner(tenant, COLLECTION_PREFIX + name)


@dataclass(frozen=True, slots=True)
class OwnerState:
    """What a cache is checked against."""

    # None for a user with no data.
    epoch: UUID | None = None
    last_seq: int = 0
    last_change: int = 0
    facts_version: int = 0
    message_count: int = 0
    time_zone: str = ""
    withdrawals: int = 0

    @classmethod
    def of(cls, row: asyncpg.Record, lineage: Lineage) -> "OwnerState":
        epoch = lineage.epoch(row["epoch"], row["stamps"])
        return cls(epoch, *(row[name] for name in cls.__slots__[1:]))


async def lock_owner(connection: "Connection", owner: Owner, *, create: bool) -> bool:
    """Begins a write: holds the owner's row until the transaction ends, if there is one.

    Without `create`, an erased user stays erased.
    """
    lineage = Lineage(owner)
    row = await connection.fetchrow(
        f"UPDATE owners SET stamps = substr($3 || stamps, 1, {STAMP_BYTES * STAMPS_KEPT})"
        f" WHERE {OWNED} RETURNING erasing, epoch, stamps",
        *owner,
        stamp := os.urandom(STAMP_BYTES),
    )
    erasing = row["erasing"] if row else None
    if row:
        # This write's own stamp is left out, since it may yet be rolled back.
        lineage.epoch(row["epoch"], row["stamps"][STAMP_BYTES:])
    # No row shows of a user who is being erased, but `enter` has then swapped the id.
    if create and erasing is None and await connection.fetchval(_HAS_ENTERED, owner.user_id):
        erasing = await connection.fetchval(
            "INSERT INTO owners (tenant, user_id, stamps) VALUES ($1, $2, $3)"
            " ON CONFLICT (tenant, user_id) DO UPDATE SET stamps = $3 || owners.stamps"
            " RETURNING erasing",
            *owner,
            stamp,
        )
    if erasing or (create and erasing is None):
        raise Unavailable(
            "USER_BEING_ERASED",
            "this user's history is being erased; write again once that has finished",
            retry_after=1,
        )
    return erasing is not None


async def add_to(connection: "Connection", owner: Owner, counter: _Counter, amount: int = 1) -> int:
    """Returns the counter's new value, or 0 if the owner has no row."""
    query = f"UPDATE owners SET {counter} = {counter} + $3 WHERE {OWNED} RETURNING {counter}"
    return await connection.fetchval(query, *owner, amount) or 0


async def replace_epoch(connection: "Connection", owner: Owner) -> None:
    """Makes every replica drop what it has cached of this owner."""
    await connection.execute(f"UPDATE owners SET epoch = $3 WHERE {OWNED}", *owner, uuid4())


async def count_withdrawal(connection: "Connection", owner: Owner) -> None:
    """Something was forgotten, which a prompt that is kept for a tool loop may hold."""
    await add_to(connection, owner, "withdrawals")


async def read_time_zone(connection: "Connection", owner: Owner) -> str:
    query = f"SELECT time_zone FROM owners WHERE {OWNED}"
    return await connection.fetchval(query, *owner) or ""


async def keep_time_zone(connection: "Connection", owner: Owner, name: str) -> None:
    """Without a name, the user's zone stays as it is."""
    if name:
        query = f"UPDATE owners SET time_zone = $3 WHERE {OWNED} AND time_zone <> $3"
        await connection.execute(query, *owner, name)


async def list_owners(
    connection: "Connection", tenant: str | None, after: Owner, limit: int
) -> list[Owner]:
    """The users of one tenant, or of all."""
    rows = await connection.fetch(
        "SELECT tenant, user_id FROM owners WHERE (tenant, user_id) > ($1, $2)"
        f" AND tenant = coalesce($3, tenant) AND {_IS_USER} ORDER BY tenant, user_id LIMIT $4",
        *after,
        tenant,
        limit,
    )
    return [Owner(*row) for row in rows]


async def list_users(connection: "Connection", tenant: str, after: str, limit: int) -> list[str]:
    rows = await connection.fetch(
        f"SELECT user_id FROM owners WHERE tenant = $1 AND user_id > $2 AND {_IS_USER}"
        " ORDER BY user_id LIMIT $3",
        tenant,
        after,
        limit,
    )
    return [row["user_id"] for row in rows]
