"""Writes statements, and keeps what derives from them true. Call under the owner's lock."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime

import asyncpg

from backstory_memory.storage.calls import TOOL_CALLS, find_results
from backstory_memory.storage.database import Connection
from backstory_memory.storage.fact_changes import raise_version
from backstory_memory.storage.fact_history import (
    Span,
    add_marks,
    derive_facts,
    refresh_messages,
    span_of,
)
from backstory_memory.storage.messages import read_messages
from backstory_memory.storage.owners import DEFAULT_AGENT, SECONDARY, Owner, count_withdrawal
from backstory_memory.storage.statements import Slot, Statement, plain
from backstory_memory.storage.summaries import discard_covering, read_forgotten
from backstory_memory.text.hiding import Range, blanked

_SLOT = f"{SECONDARY} AND type = $3 AND agent = $4 AND key = $5"


async def add_statements(
    connection: Connection, owner: Owner, statements: Sequence[Statement]
) -> None:
    if not statements:
        return
    await connection.executemany(
        """
        INSERT INTO statements (
            tenant, user_id, type, agent, key, value, denies, origin, stated_at,
            message_seq, start, finish, pinned, access_count, unsure, said_in
        ) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)
        ON CONFLICT DO NOTHING
        """,
        [
            (
                *owner,
                *s.slot,
                s.claim.value,
                s.claim.denies,
                s.origin,
                s.stated_at,
                s.message_seq,
                s.claim.start,
                s.claim.finish,
                s.pinned,
                s.access_count,
                s.claim.unsure,
                "" if s.message_seq or s.agent == DEFAULT_AGENT else s.agent,
            )
            for s in statements
        ],
    )
    await derive_facts(connection, owner, {s.slot for s in statements}, edited=True)


async def add_extracted(
    connection: Connection, owner: Owner, statements: Sequence[Statement], *, restored: bool = False
) -> int:
    """Adds all but the old statements of deleted facts, which are forgotten. Returns how many.

    Nothing new is read from forgotten text, but what an export holds was meant to stay.
    """
    rows = await connection.fetch(
        "SELECT * FROM deleted_facts WHERE tenant = $1 AND user_id = $2 AND digest = ANY($3)",
        *owner,
        [statement.slot.digest for statement in statements],
    )
    deletions = {row["digest"]: row for row in rows}
    kept: list[Statement] = []
    stale: list[Span] = []
    for statement in statements:
        deletion, seq = deletions.get(statement.slot.digest), statement.message_seq or 0
        if deletion and (
            0 < seq <= deletion["through_seq"] or statement.stated_at <= deletion["deleted_at"]
        ):
            if seq and not statement.claim.denies:
                stale.append((seq, statement.claim.start, statement.claim.finish))
        else:
            kept.append(statement)
    await _forget_sentences(connection, owner, stale)
    kept = kept if restored else await _without_forgotten(connection, owner, kept)
    await add_statements(connection, owner, kept)
    return len(kept)


async def put_statement(connection: Connection, owner: Owner, statement: Statement) -> None:
    """Sets the key's pin too. Putting a value again adds no source."""
    await connection.execute(
        f"UPDATE statements SET pinned = false WHERE {_SLOT} AND pinned", *owner, *statement.slot
    )
    before = await connection.fetchrow(
        f"SELECT * FROM statements WHERE {_SLOT} AND stated_at <= $6"
        " ORDER BY stated_at DESC, statement_no DESC LIMIT 1",
        *owner,
        *statement.slot,
        statement.stated_at,
    )
    value = statement.claim.value
    if not (before and before["origin"] == "api" and plain(before["value"]) == plain(value)):
        await add_statements(connection, owner, [statement])
        return
    await connection.execute(
        "UPDATE statements SET value = $4, pinned = $5"
        " WHERE tenant = $1 AND user_id = $2 AND statement_no = $3",
        *owner,
        before["statement_no"],
        value,
        statement.pinned,
    )
    await derive_facts(connection, owner, [statement.slot], edited=True)


async def pin_fact(connection: Connection, owner: Owner, slot: Slot, values: list[str]) -> None:
    """The statements of these values carry the key's pin. With none, it is unpinned."""
    await connection.execute(
        f"UPDATE statements SET pinned = value = ANY($6) AND NOT denies WHERE {_SLOT}",
        *owner,
        *slot,
        values,
    )
    await derive_facts(connection, owner, [slot], edited=True)


async def last_stated(connection: Connection, owner: Owner, slot: Slot) -> datetime | None:
    latest: datetime | None = await connection.fetchval(
        f"SELECT max(stated_at) FROM statements WHERE {_SLOT}", *owner, *slot
    )
    return latest


async def delete_fact(connection: Connection, owner: Owner, slot: Slot) -> int:
    """Returns how many values it had had."""
    await connection.execute(
        """
        INSERT INTO deleted_facts (tenant, user_id, digest, deleted_at, through_seq)
        SELECT tenant, user_id, $3, $4, last_seq FROM owners WHERE tenant = $1 AND user_id = $2
        ON CONFLICT (tenant, user_id, digest)
        DO UPDATE SET deleted_at = excluded.deleted_at, through_seq = excluded.through_seq
        """,
        *owner,
        slot.digest,
        datetime.now(UTC),
    )
    rows = await connection.fetch(
        f"DELETE FROM statements WHERE {_SLOT} RETURNING *", *owner, *slot
    )
    # "I like tea" denies that tea is disliked, and isn't forgotten with that dislike.
    sources = [
        span_of(row)
        for row in rows
        if row["message_seq"] and (not row["denies"] or _ends_a_value(row, rows))
    ]
    claims = await connection.fetch(
        f"DELETE FROM profile_claims WHERE {_SLOT} RETURNING *", *owner, *slot
    )
    await _forget_sentences(connection, owner, {*sources, *map(span_of, claims)})
    await derive_facts(connection, owner, [slot], removed=rows)
    await count_withdrawal(connection, owner)
    return sum(row["statement_no"] == row["fact_no"] for row in rows)


async def forget_passages(connection: Connection, owner: Owner, spans: Collection[Span]) -> None:
    """Takes them out of recall, and out of the summaries that cover them."""
    if not spans:
        return
    if callers := [span[0] for span in spans if span[1:] == TOOL_CALLS]:
        results = await find_results(connection, owner, callers)
        spans = [*spans, *((seq, *TOOL_CALLS) for seq in results)]
    await add_marks(connection, owner, spans, "forgotten")
    await count_withdrawal(connection, owner)
    await raise_version(connection, owner)
    await discard_covering(connection, owner, [seq for seq, _, _ in spans])


def is_forgotten(value: str, said: Range, text: str, hidden: Collection[Range]) -> bool:
    """Whether the part of a text that states a value is hidden. Its other clauses may be."""
    return _overlaps(said, hidden) and plain(value) not in plain(
        blanked(text, hidden)[slice(*said)]
    )


async def copy_facts(
    connection: Connection, owner: Owner, originals: Sequence[int], copies: Sequence[int]
) -> None:
    """Gives the copies of messages what their originals state, and what is forgotten of them."""
    pairs = "unnest($3::bigint[], $4::bigint[]) AS pair (message_seq, copy)"
    mine = "USING (message_seq) WHERE tenant = $1 AND user_id = $2"
    for query in (
        f"""
        INSERT INTO passage_marks SELECT tenant, user_id, copy, start, finish, mark
        FROM {pairs} JOIN passage_marks {mine} AND mark = 'forgotten' ON CONFLICT DO NOTHING
        """,
        f"""
        INSERT INTO statements (
            tenant, user_id, type, agent, key, value, denies, origin, stated_at,
            message_seq, start, finish, pinned, unsure
        ) SELECT tenant, user_id, type, agent, key, value, denies, origin, stated_at,
            copy, start, finish, pinned, unsure
        FROM {pairs} JOIN statements {mine} ON CONFLICT DO NOTHING
        """,
    ):
        await connection.execute(query, *owner, originals, copies)
    await refresh_messages(connection, owner, copies)
    # For the marks, which are copied even where no statement is.
    await raise_version(connection, owner)


async def count_facts(connection: Connection, owner: Owner) -> int:
    """Current and superseded."""
    count: int = await connection.fetchval(
        "SELECT count(*) FROM statements"
        " WHERE tenant = $1 AND user_id = $2 AND fact_no = statement_no",
        *owner,
    )
    return count


async def _forget_sentences(connection: Connection, owner: Owner, spans: Collection[Span]) -> None:
    """Where a clause of one is hidden already, its other clauses stay."""
    if spans:
        hidden = await read_forgotten(connection, owner, [seq for seq, _, _ in spans])
        whole = [span for span in spans if not _overlaps(span[1:], hidden.get(span[0], ()))]
        await forget_passages(connection, owner, whole)


async def _without_forgotten(
    connection: Connection, owner: Owner, statements: list[Statement]
) -> list[Statement]:
    seqs = [statement.message_seq for statement in statements if statement.message_seq]
    if not seqs or not (hidden := await read_forgotten(connection, owner, seqs)):
        return statements
    texts = {m.seq: m.message.content for m in await read_messages(connection, owner, list(hidden))}
    return [
        s
        for s in statements
        if (seq := s.message_seq or 0) not in texts
        or not is_forgotten(s.claim.value, (s.claim.start, s.claim.finish), texts[seq], hidden[seq])
    ]


def _overlaps(span: Range, others: Collection[Range]) -> bool:
    return any(start < span[1] and span[0] < finish for start, finish in others)


def _ends_a_value(denial: asyncpg.Record, rows: Sequence[asyncpg.Record]) -> bool:
    return any(row["valid_until"] == denial["stated_at"] for row in rows)
