"""Reads facts with their sources, and records their use."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import asyncpg

from backstory.v1.facts_pb2 import Fact
from backstory_memory.storage.database import Connection
from backstory_memory.storage.owners import SECONDARY, Owner
from backstory_memory.storage.statements import Slot

_ORDER, _OWN = "ORDER BY stated_at, statement_no", "FILTER (WHERE fact_no = f.fact_no)"
# The latest statement gives the spelling. Subqueries by whole keys keep the plan linear
# when the statistics are stale.
_FACTS = f"""
    SELECT f.statement_no, f.type, f.agent, f.key, f.stated_at, f.valid_until, f.model, f.vector,
        slot.*
    FROM statements f, LATERAL (
        SELECT bool_or(pinned) AS pinned,
            sum(access_count) {_OWN} AS access_count,
            array_agg(value {_ORDER}) {_OWN} AS spellings,
            array_agg(origin {_ORDER}) {_OWN} AS origins,
            array_agg(stated_at {_ORDER}) {_OWN} AS times,
            array_agg((
                SELECT id::text FROM messages
                WHERE tenant = $1 AND user_id = $2 AND seq = s.message_seq
            ) {_ORDER}) {_OWN} AS message_ids,
            array_agg(coalesce((
                SELECT agent FROM threads WHERE tenant = $1 AND user_id = $2 AND thread_no = (
                    SELECT thread_no FROM messages
                    WHERE tenant = $1 AND user_id = $2 AND seq = s.message_seq
                )
            ), said_in) {_ORDER}) {_OWN} AS agents
        FROM statements s
        WHERE {SECONDARY} AND type = f.type AND agent = f.agent AND key = f.key
    ) slot
    WHERE f.tenant = $1 AND f.user_id = $2 AND f.fact_no = f.statement_no
"""


class CurrentFact(NamedTuple):
    number: int
    fact: Fact
    # Empty unless the server's embedding model has made one.
    vector: bytes


async def list_facts(
    connection: Connection,
    owner: Owner,
    *,
    agent: str,
    fact_type: str,
    as_of: datetime | None,
    after: Sequence[str],
    limit: int,
) -> list[Fact]:
    """In the order of their slots. An empty agent or type matches any."""
    rows = await connection.fetch(
        f"""{_FACTS}
            AND ($3 = '' OR f.agent IN ('', $3)) AND $4 IN ('', f.type)
            AND CASE WHEN $5::timestamptz IS NULL THEN f.valid_until IS NULL
                ELSE f.stated_at <= $5 AND $5 < coalesce(f.valid_until, 'infinity') END
            AND (f.type, f.agent, f.key) > ($6, $7, $8)
        ORDER BY f.type, f.agent, f.key LIMIT $9
        """,
        *owner,
        agent,
        fact_type,
        as_of,
        *after,
        limit,
    )
    return [_fact(row) for row in rows]


async def read_history(connection: Connection, owner: Owner, slot: Slot) -> list[Fact]:
    rows = await connection.fetch(
        f"{_FACTS} AND f.type = $3 AND f.agent = $4 AND f.key = $5"
        " ORDER BY f.stated_at, f.valid_until, f.statement_no",
        *owner,
        *slot,
    )
    return [_fact(row) for row in rows]


async def read_current(
    connection: Connection, owner: Owner, model: str, numbers: Collection[int] | None = None
) -> Iterator[CurrentFact]:
    """Every agent's, oldest first: all, or those that have these numbers. Built lazily."""
    query = f"{_FACTS} AND f.valid_until IS NULL"
    if numbers is None:
        rows = await connection.fetch(f"{query} ORDER BY f.statement_no", *owner)
    else:
        rows = await connection.fetch(
            "SELECT f.* FROM unnest($3::bigint[]) AS wanted,"
            f" LATERAL ({query} AND f.statement_no = wanted OFFSET 0) f",
            *owner,
            sorted(numbers),
        )
    return (
        CurrentFact(
            row["statement_no"], _fact(row), row["vector"] if row["model"] == model else b""
        )
        for row in rows
    )


async def read_numbered(connection: Connection, owner: Owner, numbers: Sequence[int]) -> list[Fact]:
    """The facts, current or superseded, that these statements belong to by now."""
    rows = await connection.fetch(
        f"""
        SELECT f.* FROM unnest($3::bigint[]) AS wanted, LATERAL (
            SELECT fact_no FROM statements
            WHERE tenant = $1 AND user_id = $2 AND statement_no = wanted OFFSET 0
        ) stated, LATERAL ({_FACTS} AND f.statement_no = stated.fact_no OFFSET 0) f
        """,
        *owner,
        list(numbers),
    )
    return [_fact(row) for row in rows]


async def record_use(
    connection: Connection,
    owner: Owner,
    shown: dict[int, int],
    model: str,
    vectors: dict[int, bytes],
) -> None:
    """Both are by a fact's number, which is never given to another."""
    fact = "tenant = $1 AND user_id = $2 AND statement_no = $3"
    await connection.executemany(
        f"UPDATE statements SET access_count = least(access_count::bigint + $4, 1e9) WHERE {fact}",
        [(*owner, number, times) for number, times in shown.items()],
    )
    await connection.executemany(
        f"UPDATE statements SET model = $4, vector = $5 WHERE {fact}",
        [(*owner, number, model, vector) for number, vector in vectors.items()],
    )


def _fact(row: asyncpg.Record) -> Fact:
    fact = Fact(
        type=row["type"],
        key=row["key"],
        value=row["spellings"][-1],
        agent=row["agent"],
        pinned=row["pinned"] and row["valid_until"] is None,
        access_count=min(row["access_count"], 2**31 - 1),
    )
    fact.valid_from.FromDatetime(row["stated_at"])
    if row["valid_until"]:
        fact.valid_until.FromDatetime(row["valid_until"])
    # A message that says it twice is one source.
    sources = zip(row["origins"], row["times"], row["message_ids"], row["agents"], strict=True)
    for origin, stated_at, message_id, agent in dict.fromkeys(sources):
        source = fact.sources.add(message_id=message_id, origin=origin, agent=agent)
        source.stated_at.FromDatetime(stated_at)
    return fact
