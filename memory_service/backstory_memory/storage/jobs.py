"""The queue of background work."""

import math
import time
from collections.abc import AsyncIterator, Collection, Sequence
from typing import Any, NamedTuple
from uuid import UUID

import asyncpg

from backstory.v1.lifecycle_pb2 import FailedJob
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.owners import OWNED, Owner

_last_enqueued = -math.inf


class JobClaim(NamedTuple):
    """One run's hold on a job. `*claim` fills the parameters of `_CLAIMED`."""

    tenant: str
    user_id: str
    job_id: UUID
    token: UUID


_CLAIMED = f"{OWNED} AND id = $3 AND claim = $4"
_DELAYED = "run_at = now() + make_interval(secs => $5)"
# Far more than a replica has room for, since others are claiming from the same page.
_PAGE = 32
# A job waits for a started twin.
_DUE = f"""
SELECT tenant, user_id, id::text, kind FROM {{table}} j
WHERE kind = ANY($1::text[]) AND failed_at IS NULL AND run_at <= now() AND NOT EXISTS (
    SELECT FROM {{table}} twin
    WHERE twin.tenant = j.tenant AND twin.user_id = j.user_id AND twin.kind = j.kind
        AND twin.key = j.key AND twin.started AND twin.failed_at IS NULL AND NOT j.started
)
ORDER BY kind, run_at LIMIT {_PAGE}
"""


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
    database: Database, room: dict[str, int], running: Collection[UUID], lease_seconds: float
) -> AsyncIterator[tuple[JobClaim, str, dict[str, Any], int]]:
    """Leases the oldest due jobs of each kind, up to its `room`, one at a time: Citus can't lock
    rows across shards. Each comes with its kind, its payload and the number of this attempt."""
    room = {kind: places for kind, places in room.items() if places > 0}
    unseen = set(room)
    while unseen:
        due = await database.survey("jobs", _DUE, list(unseen))
        for job in due:
            owner, job_id, kind = Owner(job["tenant"], job["user_id"]), UUID(job["id"]), job["kind"]
            if room[kind] and job_id not in running:
                leased = await database.call("claim_job", owner, job_id, lease_seconds)
                for token, payload, attempt in leased:
                    room[kind] -= 1
                    yield JobClaim(*owner, job_id, token), kind, payload, attempt
        unseen = unseen - {job["kind"] for job in due} if len(due) >= _PAGE else set()


async def is_held(connection: Connection, claim: JobClaim) -> bool:
    return bool(await connection.fetchval(f"SELECT true FROM jobs WHERE {_CLAIMED}", *claim))


async def renew_lease(connection: Connection, claim: JobClaim, seconds: float) -> bool:
    """False if the job is gone, or another run has it."""
    query = f"UPDATE jobs SET {_DELAYED} WHERE {_CLAIMED} RETURNING true"
    return bool(await connection.fetchval(query, *claim, seconds))


async def finish_job(connection: Connection, claim: JobClaim) -> None:
    await connection.execute(f"DELETE FROM jobs WHERE {_CLAIMED}", *claim)


async def release_job(connection: Connection, claim: JobClaim, delay_seconds: float) -> None:
    """Gives the attempt back, even if the lease has passed to another run meanwhile."""
    await connection.execute(
        "UPDATE jobs SET attempts = greatest(attempts - 1, 0)"
        f" WHERE {OWNED} AND id = $3 AND failed_at IS NULL",
        *claim[:3],
    )
    query = f"UPDATE jobs SET claim = NULL, {_DELAYED} WHERE {_CLAIMED}"
    await connection.execute(query, *claim, delay_seconds)


async def postpone_job(connection: Connection, claim: JobClaim, error: str, seconds: float) -> None:
    query = f"UPDATE jobs SET claim = NULL, {_DELAYED}, error = $6 WHERE {_CLAIMED}"
    await connection.execute(query, *claim, seconds, error)


async def fail_job(connection: Connection, claim: JobClaim, error: str, attempts: int) -> None:
    query = f"""
        UPDATE jobs SET claim = NULL, error = $5, attempts = $6, failed_at = now()
        WHERE {_CLAIMED}
    """
    await connection.execute(query, *claim, error, attempts)


async def measure_queue(connection: Connection) -> list[asyncpg.Record]:
    return await connection.fetch(
        """
        SELECT kind,
            count(*) FILTER (
                WHERE failed_at IS NULL AND (attempts > 0 OR run_at < now() + '1 minute')
            ) AS pending,
            count(failed_at) AS failed,
            greatest(
                extract(epoch FROM now() - min(run_at) FILTER (WHERE failed_at IS NULL)), 0
            )::float8 AS lag_seconds
        FROM jobs GROUP BY kind
        """
    )


async def list_failed(
    connection: Connection, scope: Owner, after: Sequence[str], limit: int
) -> list[FailedJob]:
    """In the order of user and id. A `scope` without a user is the whole tenant."""
    query = f"""
        SELECT id::text, user_id, kind, attempts, error, failed_at FROM jobs j
        WHERE {_failed_in(scope)} AND (user_id, id::text COLLATE "C") > ($3, $4)
        ORDER BY user_id, j.id LIMIT $5
    """
    return [FailedJob(**row) for row in await connection.fetch(query, *scope, *after, limit)]


async def retry_failed(connection: Connection, scope: Owner, ids: Sequence[UUID] | None) -> int:
    query = f"""
        UPDATE jobs SET failed_at = NULL, attempts = 0, run_at = now()
        WHERE {_failed_in(scope)} AND ($3::uuid[] IS NULL OR id = ANY($3))
    """
    return int((await connection.execute(query, *scope, ids)).split()[-1])


def _failed_in(scope: Owner) -> str:
    """Only a plain equality keeps a user's query to one shard."""
    return f"tenant = $1 AND user_id {'=' if scope.user_id else '>'} $2 AND failed_at IS NOT NULL"
