"""Drops bookkeeping that has served its purpose."""

from backstory_memory.storage.database import Database

SWEEP_SECONDS = 3600
_BATCH = 5000


async def expire_retry_keys(database: Database) -> None:
    """A `request_id` is honoured for 7 days."""
    while True:
        async with database.all_owners_transaction() as connection:
            status = await connection.execute(
                """
                DELETE FROM requests WHERE (tenant, user_id, request_id) IN (
                    SELECT tenant, user_id, request_id FROM requests
                    WHERE created_at < now() - interval '7 days' LIMIT $1 FOR UPDATE SKIP LOCKED
                )
                """,
                _BATCH,
            )
        if status != f"DELETE {_BATCH}":
            return
