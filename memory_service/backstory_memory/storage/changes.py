"""The log by which cached indexes follow Postgres. Write to it under the owner's lock."""

from collections.abc import Iterable

from backstory_memory.index.segment import Span, message_span
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.owners import OWNED, Owner, add_to
from backstory_memory.storage.segments import unseal

# An index that is further behind than this is loaded again.
_KEPT = 1000


async def log_messages(connection: Connection, owner: Owner, seqs: Iterable[int]) -> None:
    """These messages were hidden, shown again or removed."""
    await log_change(connection, owner, map(message_span, seqs))


async def log_change(connection: Connection, owner: Owner, changed: Iterable[Span]) -> None:
    if not (spans := merged(changed)):
        return
    number = await add_to(connection, owner, "last_change")
    await connection.execute(
        f"""
        WITH trimmed AS (DELETE FROM changes WHERE {OWNED} AND change_no = $3::bigint - {_KEPT})
        INSERT INTO changes VALUES ($1, $2, $3, $4, $5)
        """,
        *owner,
        number,
        *zip(*spans, strict=True),
    )
    await unseal(connection, owner, spans)


async def read_changes(
    database: Database, owner: Owner, after: int, through: int
) -> list[Span] | None:
    """What changed between two places in the log. None if it no longer goes back so far."""
    rows = await database.call("read_changes", owner, after, through) if after < through else []
    if len(rows) < through - after:
        return None
    return merged(span for row in rows for span in zip(*row, strict=True))


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, and with those that touch joined."""
    joined: list[Span] = []
    for low, high in sorted(spans):
        if joined and low <= joined[-1][1] + 1:
            joined[-1] = joined[-1][0], max(high, joined[-1][1])
        else:
            joined.append((low, high))
    return joined
