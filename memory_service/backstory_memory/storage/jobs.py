"""The queue of background work."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import asyncpg

from backstory_memory.storage.database import Connection
from backstory_memory.storage.owners import Owner

_last_enqueued = -math.inf


@dataclass(frozen=True, slots=True)
class JobClaim:
    """One run's hold on a job."""

    owner: Owner
    job_id: UUID
    token: UUID

    @property
    def parameters(self) -> tuple[str, str, UUID, UUID]:
        return (*self.owner, self.job_id, self.token)


_CLAIMED = "tenant = $1 AND user_id = $2 AND id = $3 AND claim = $4"


async def enqueue(
    connection: Connection,
    owner: Owner,
    kind: str,
    key: str = "",
    payload: dict[str, Any] | None = None,
    delay_seconds: float = 0,
) -> None:
    """Queues a job with the write that calls for it, unless its twin is still waiting."""
    global _last_enqueued
    # Updating the twin locks it, so that it can't start before this write is visible to it.
    await connection.execute(
        """
        INSERT INTO jobs (tenant, user_id, kind, key, payload, run_at)
        VALUES ($1, $2, $3, $4, $5, now() + make_interval(secs => $6))
        ON CONFLICT (tenant, user_id, kind, key) WHERE NOT started
        DO UPDATE SET run_at = least(jobs.run_at, excluded.run_at)
        """,
        *owner,
        kind,
        key,
        payload or {},
        delay_seconds,
    )
    if not delay_seconds:
        _last_enqueued = time.monotonic()


def enqueued_within(seconds: float) -> bool:
    """Whether this process has just queued a job that is due at once."""
    return time.monotonic() - _last_enqueued < seconds


async def claim_jobs(
    connection: Connection, room: dict[str, int], running: Sequence[UUID], lease_seconds: float
) -> list[tuple[JobClaim, str, dict[str, Any], int]]:
    """Leases the oldest due jobs of each kind, up to its `room`. A job waits for a started twin.

    Each comes with its kind, its payload and the number of this attempt.
    """
    rows = await connection.fetch(
        """
        WITH due AS MATERIALIZED (
            SELECT oldest.* FROM unnest($1::text[], $2::integer[]) AS room (kind, places),
            LATERAL (
                SELECT tenant, user_id, id, run_at FROM jobs j
                WHERE kind = room.kind AND failed_at IS NULL AND run_at <= now() AND id <> ALL($3)
                    AND (started OR NOT EXISTS (
                        SELECT FROM jobs twin
                        WHERE (twin.tenant, twin.user_id, twin.kind, twin.key)
                                = (j.tenant, j.user_id, j.kind, j.key)
                            AND twin.started AND twin.failed_at IS NULL
                    ))
                ORDER BY run_at LIMIT room.places FOR UPDATE SKIP LOCKED
            ) oldest
        )
        UPDATE jobs SET started = true, claim = gen_random_uuid(), attempts = attempts + 1,
            run_at = now() + make_interval(secs => $4)
        FROM due WHERE (jobs.tenant, jobs.user_id, jobs.id) = (due.tenant, due.user_id, due.id)
        RETURNING jobs.tenant, jobs.user_id, jobs.id, claim, kind, payload, attempts
        """,
        list(room),
        list(room.values()),
        running,
        lease_seconds,
    )
    return [
        (JobClaim(Owner(tenant, user_id), job_id, token), kind, payload, attempt)
        for tenant, user_id, job_id, token, kind, payload, attempt in rows
    ]


async def is_held(connection: Connection, claim: JobClaim) -> bool:
    return bool(
        await connection.fetchval(f"SELECT true FROM jobs WHERE {_CLAIMED}", *claim.parameters)
    )


async def renew_lease(connection: Connection, claim: JobClaim, seconds: float) -> bool:
    """False if the job is gone, or another run has it."""
    query = f"UPDATE jobs SET run_at = now() + make_interval(secs => $5) WHERE {_CLAIMED}"
    return bool(await connection.fetchval(f"{query} RETURNING true", *claim.parameters, seconds))


async def finish_job(connection: Connection, claim: JobClaim) -> None:
    await connection.execute(f"DELETE FROM jobs WHERE {_CLAIMED}", *claim.parameters)


async def release_job(connection: Connection, claim: JobClaim, delay_seconds: float) -> None:
    """Gives the attempt back, even if the lease has passed to another run meanwhile."""
    await connection.execute(
        """
        UPDATE jobs SET attempts = greatest(attempts - 1, 0), claim = nullif(claim, $4),
            run_at = CASE WHEN claim = $4 THEN now() + make_interval(secs => $5) ELSE run_at END
        WHERE tenant = $1 AND user_id = $2 AND id = $3 AND failed_at IS NULL
        """,
        *claim.parameters,
        delay_seconds,
    )


async def postpone_job(connection: Connection, claim: JobClaim, error: str, seconds: float) -> None:
    await connection.execute(
        "UPDATE jobs SET claim = NULL, error = $5, run_at = now() + make_interval(secs => $6)"
        f" WHERE {_CLAIMED}",
        *claim.parameters,
        error,
        seconds,
    )


async def fail_job(connection: Connection, claim: JobClaim, error: str, attempts: int) -> None:
    await connection.execute(
        "UPDATE jobs SET claim = NULL, error = $5, attempts = $6, failed_at = now()"
        f" WHERE {_CLAIMED}",
        *claim.parameters,
        error,
        attempts,
    )


async def measure_queue(connection: Connection) -> list[asyncpg.Record]:
    return await connection.fetch(
        """
        SELECT kind,
            count(*) FILTER (WHERE failed_at IS NULL) AS pending,
            count(failed_at) AS failed,
            greatest(
                extract(epoch FROM now() - min(run_at) FILTER (WHERE failed_at IS NULL)), 0
            )::float8 AS lag_seconds
        FROM jobs GROUP BY kind
        """
    )


async def list_failed(
    connection: Connection, scope: Owner, after: Sequence[str], limit: int
) -> list[asyncpg.Record]:
    """In the order of user and id. A `scope` without a user is the whole tenant."""
    return await connection.fetch(
        """
        SELECT * FROM jobs
        WHERE tenant = $1 AND $2 IN ('', user_id) AND failed_at IS NOT NULL
            AND (user_id, id::text COLLATE "C") > ($3, $4)
        ORDER BY user_id, id LIMIT $5
        """,
        *scope,
        *after,
        limit,
    )


async def retry_failed(connection: Connection, scope: Owner, ids: Sequence[UUID] | None) -> int:
    status = await connection.execute(
        """
        UPDATE jobs SET failed_at = NULL, attempts = 0, run_at = now()
        WHERE tenant = $1 AND $2 IN ('', user_id) AND failed_at IS NOT NULL
            AND ($3::uuid[] IS NULL OR id = ANY($3))
        """,
        *scope,
        ids,
    )
    return int(status.split()[-1])
