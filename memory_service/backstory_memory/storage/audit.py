"""The audit log's table."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from uuid import UUID

from backstory.v1.audit_pb2 import AuditEvent
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.owners import Owner

NEWEST = (datetime(9000, 1, 1, tzinfo=UTC), UUID(int=0))


async def record_events(connection: Connection, events: Iterable[AuditEvent]) -> None:
    fields = attrgetter("id", "tenant", "actor", "action", "user_id", "outcome", "count", "run_id")
    await connection.executemany(
        "INSERT INTO audit_events"
        " (id, tenant, actor, action, subject, outcome, count, run_id, target)"
        " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (id) DO UPDATE"
        " SET time = now(), outcome = excluded.outcome, count = excluded.count",
        [(*fields(event), dict(event.target)) for event in events],
    )


async def list_events(
    connection: Connection,
    tenant: str,
    user_id: str,
    action: str,
    since: datetime,
    before: tuple[datetime, UUID],
    limit: int,
) -> list[AuditEvent]:
    rows = await connection.fetch(
        "SELECT id::text, time, tenant, actor, action, subject AS user_id, target, outcome, count,"
        " run_id FROM audit_events e"
        " WHERE tenant IN ($1, '') AND $2 IN ('', subject) AND $3 IN ('', action) AND time >= $4"
        " AND (time, id) < ($5, $6) ORDER BY time DESC, e.id DESC LIMIT $7",
        *(tenant, user_id, action, since, *before, limit),
    )
    return [AuditEvent(**row) for row in rows]


async def was_erased(connection: Connection, owner: Owner, within: timedelta) -> bool:
    """The log is all that outlives an erased user."""
    query = """
        SELECT true FROM audit_events
        WHERE tenant = $1 AND subject = $2 AND action = 'EraseUser' AND time > now() - $3::interval
    """
    return bool(await connection.fetchval(query, *owner, within))


async def expire_events(database: Database, days: int) -> None:
    async with database.all_owners_transaction() as connection:
        await connection.execute(
            "DELETE FROM audit_events WHERE time < now() - make_interval(days => $1)", days
        )
