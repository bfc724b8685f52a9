"""What each tenant holds, and what it has spent on the model. Days are those of UTC."""

from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta

from backstory.v1.usage_pb2 import RecordChatTokensRequest
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.owners import COLLECTION_PREFIX

# Each gives some fields of `GetUsageResponse`. Citus can't join a sharded table to a local one.
_STORED = (
    "count(*) AS users, sum(message_count) AS messages FROM owners"
    f" WHERE NOT erasing AND NOT starts_with(user_id, '{COLLECTION_PREFIX}')",
    "sum(octet_length(body)) AS bytes FROM messages WHERE true",
)
_SPENT = (
    "sum(tokens_in) AS chat_tokens_in, sum(tokens_out) AS chat_tokens_out FROM chat_spending",
    "sum(tokens) AS job_tokens FROM job_spending",
)


async def read_usage(
    connection: Connection, tenant: str | None, days: int
) -> dict[str, Counter[str]]:
    """Of one tenant, or of each. It reads every message's row, though not its text."""
    first_day = datetime.now(UTC).date() - timedelta(days - 1)
    whose, named = ("tenant = $1", [tenant]) if tenant else ("true", [])
    usage: dict[str, Counter[str]] = defaultdict(Counter)
    for query in (*_STORED, *(f"{spent} WHERE day >= '{first_day}'" for spent in _SPENT)):
        rows = await connection.fetch(f"SELECT tenant, {query} AND {whose} GROUP BY 1", *named)
        for row in map(dict, rows):
            usage[row.pop("tenant")].update({name: int(value) for name, value in row.items()})
    return usage


async def record_chat_tokens(
    connection: Connection, tenant: str, total: RecordChatTokensRequest
) -> None:
    await connection.execute(
        "INSERT INTO chat_spending AS c VALUES ($1, $2, $3, $4, $5)"
        " ON CONFLICT (tenant, day, gateway_run) DO UPDATE"
        " SET tokens_in = greatest(c.tokens_in, $4), tokens_out = greatest(c.tokens_out, $5)",
        *(tenant, date.fromisoformat(total.day), total.gateway_run),
        *(total.tokens_in, total.tokens_out),
    )


async def spent_today(database: Database, tenant: str) -> int:
    query = "SELECT sum(tokens) FROM job_spending WHERE tenant = $1 AND day = $2"
    async with database.tenant_transaction(tenant) as connection:
        return int(await connection.fetchval(query, tenant, datetime.now(UTC).date()) or 0)


async def add_spending(database: Database, tenant: str, kind: str, tokens: int) -> None:
    async with database.tenant_transaction(tenant) as connection:
        await connection.execute(
            "INSERT INTO job_spending AS s VALUES ($1, $2, $3, $4)"
            " ON CONFLICT (tenant, day, kind) DO UPDATE SET tokens = s.tokens + $4",
            *(tenant, datetime.now(UTC).date(), kind, tokens),
        )
