"""Deletes messages by age, a batch to a transaction, so that no user's writes wait for long."""

import logging
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta

from prometheus_client import Counter

from backstory_memory.storage.database import Database
from backstory_memory.storage.owners import Owner, list_owners, lock_owner
from backstory_memory.storage.removal import count_expired, emptied_threads, find_expired
from backstory_memory.transcript.deletion import delete_messages, delete_thread

log = logging.getLogger(__name__)

# Keeps the cut-off inside what a date can hold.
MAX_AGE_DAYS = 365_000
_BATCH = 500

_DELETED = Counter("backstory_memory_retention_deleted_total", "Messages deleted for their age.")


async def apply_retention(
    database: Database, tenant: str | None, user_id: str | None, days: int, *, dry_run: bool = False
) -> int:
    """Returns how many messages it deleted, or would. None stands for every tenant or user."""
    cutoff, total = datetime.now(UTC) - timedelta(days=days), 0
    async for owner in _owners(database, tenant, user_id):
        async with database.transaction(owner) as connection:
            expired = await count_expired(connection, owner, cutoff)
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
            owners = await list_owners(connection, tenant, after, _BATCH)
        for owner in owners:
            yield owner
        if len(owners) < _BATCH:
            return
        after = owners[-1]


async def _expire(database: Database, owner: Owner, cutoff: datetime) -> int:
    total = after_seq = 0
    while True:
        async with database.transaction(owner) as connection:
            await lock_owner(connection, owner, create=False)
            threads = await find_expired(connection, owner, cutoff, after_seq, _BATCH)
            deleted = await delete_messages(connection, owner, list(threads))
            # A thread of nothing but placeholders would still tell when its user talked.
            for thread_no in await emptied_threads(connection, owner, set(threads.values())):
                await delete_thread(connection, owner, thread_no)
        total += deleted
        _DELETED.inc(deleted)
        if len(threads) < _BATCH:
            return total
        after_seq = max(threads)
