"""The tokens that a tenant's jobs have spent on the model today, by the clock of UTC."""

from datetime import UTC, datetime

from backstory_memory.storage.database import Database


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
