"""Deletes messages by age, a batch to a transaction, so that no user's writes wait for long."""

import logging
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta

from prometheus_client import Counter
from pydantic import Field

from backstory.serving.settings import Settings
from backstory_memory.forgetting import delete_messages, delete_thread
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.owners import Owner, lock_owner

log = logging.getLogger(__name__)

# Keeps the cut-off inside what a date can hold.
MAX_AGE_DAYS = 365_000
_BATCH = 500
_EXPIRED = "tenant = $1 AND user_id = $2 AND created_at < $3 AND NOT pinned AND NOT deleted"

_DELETED = Counter("backstory_memory_retention_deleted_total", "Messages deleted for their age.")


class RetentionSettings(Settings):
    retention_days: int = Field(
        0,
        ge=0,
        le=MAX_AGE_DAYS,
        description="Deletes every user's unpinned messages at this age, hourly. 0 keeps them.",
    )


async def apply_retention(
    database: Database, tenant: str | None, user_id: str | None, days: int, *, dry_run: bool = False
) -> int:
    """Returns how many messages it deleted, or would. None stands for every tenant or user."""
    cutoff, total = datetime.now(UTC) - timedelta(days=days), 0
    async for owner in _owners(database, tenant, user_id):
        async with database.transaction(owner) as connection:
            query = f"SELECT count(*) FROM messages WHERE {_EXPIRED}"
            expired = await connection.fetchval(query, *owner, cutoff)
        total += await _expire(database, owner, cutoff) if expired and not dry_run else expired
    if total and not dry_run:
        log.info("retention applied", extra={"messages": total, "max_age_days": days})
    return total


async def _owners(
    database: Database, tenant: str | None, user_id: str | None
) -> AsyncIterator[Owner]:
    if tenant and user_id:
        yield Owner(tenant, user_id)
        return
    after = Owner(tenant or "", "")
    while True:
        scope = database.tenant_transaction(tenant) if tenant else database.all_owners_transaction()
        async with scope as connection:
            rows = await connection.fetch(
                "SELECT tenant, user_id FROM owners WHERE (tenant, user_id) > ($1, $2)"
                " AND tenant = coalesce($3, tenant) ORDER BY tenant, user_id LIMIT $4",
                *after,
                tenant,
                _BATCH,
            )
        for row in rows:
            after = Owner(*row)
            yield after
        if len(rows) < _BATCH:
            return


async def _expire(database: Database, owner: Owner, cutoff: datetime) -> int:
    total = after_seq = 0
    while True:
        async with database.transaction(owner) as connection:
            await lock_owner(connection, owner, create=False)
            rows = await connection.fetch(
                f"SELECT seq, thread_no FROM messages WHERE {_EXPIRED} AND seq > $4"
                " ORDER BY seq LIMIT $5",
                *owner,
                cutoff,
                after_seq,
                _BATCH,
            )
            deleted = await delete_messages(connection, owner, [row["seq"] for row in rows])
            await _drop_emptied(connection, owner, {row["thread_no"] for row in rows})
        total += deleted
        _DELETED.inc(deleted)
        if len(rows) < _BATCH:
            return total
        after_seq = rows[-1]["seq"]


async def _drop_emptied(connection: Connection, owner: Owner, thread_nos: set[int]) -> None:
    """A thread of nothing but placeholders would still tell when its user talked."""
    emptied = await connection.fetch(
        """
        SELECT thread_no FROM threads t WHERE tenant = $1 AND user_id = $2 AND thread_no = ANY($3)
            AND NOT EXISTS (
                SELECT FROM messages m
                WHERE m.tenant = $1 AND m.user_id = $2 AND m.thread_no = t.thread_no AND NOT deleted
            )
        """,
        *owner,
        list(thread_nos),
    )
    for row in emptied:
        await delete_thread(connection, owner, row["thread_no"])
