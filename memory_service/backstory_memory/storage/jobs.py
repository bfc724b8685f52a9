"""The queue of background work."""

from typing import Any

from backstory_memory.storage.database import Connection
from backstory_memory.storage.owners import Owner


async def enqueue(
    connection: Connection,
    owner: Owner,
    kind: str,
    key: str = "",
    payload: dict[str, Any] | None = None,
    delay_seconds: float = 0,
) -> None:
    """Queues a job with the write that calls for it, unless its twin is still waiting."""
    await connection.execute(
        """
        INSERT INTO jobs (tenant, user_id, kind, key, payload, run_at)
        VALUES ($1, $2, $3, $4, $5, now() + make_interval(secs => $6))
        ON CONFLICT (tenant, user_id, kind, key) WHERE attempts = 0 DO NOTHING
        """,
        *owner,
        kind,
        key,
        payload or {},
        delay_seconds,
    )
