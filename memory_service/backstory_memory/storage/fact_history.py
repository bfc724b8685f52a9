"""Works out facts' histories from their statements. Call under the owner's lock."""

from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import groupby

import asyncpg

from backstory_memory.storage.database import Connection
from backstory_memory.storage.fact_changes import raise_version
from backstory_memory.storage.owners import SECONDARY, Owner
from backstory_memory.storage.statements import Said, Slot, runs

# A message's seq, and the start and finish of characters in it.
Span = tuple[int, int, int]

_OF_MESSAGES = f"""
    unnest($3::bigint[]) AS wanted,
    LATERAL (SELECT * FROM statements WHERE {SECONDARY} AND message_seq = wanted OFFSET 0) s
"""


async def derive_facts(
    connection: Connection,
    owner: Owner,
    slots: Collection[Slot],
    *,
    removed: Sequence[asyncpg.Record] = (),
    edited: bool = False,
) -> None:
    """Works out the history of these slots, and which of their passages are outdated.

    `removed` are their statements that were just deleted, and `edited` says that one was changed
    in place. If nothing turns out to differ, the version stays.
    """
    if not slots:
        return
    rows = await connection.fetch(
        f"""
        SELECT s.* FROM unnest($3::text[], $4::text[], $5::text[]) AS slot (type, agent, key),
        LATERAL (
            SELECT statement_no, value, denies, stated_at, unsure, type, agent, key, fact_no,
                valid_until, message_seq, start, message_seq IS NULL OR (
                    SELECT active FROM messages
                    WHERE tenant = $1 AND user_id = $2 AND seq = message_seq
                ) AS counts
            FROM statements
            WHERE {SECONDARY} AND type = slot.type AND agent = slot.agent AND key = slot.key
            OFFSET 0
        ) s
        ORDER BY s.type, s.agent, s.key, stated_at, message_seq, start, statement_no
        """,
        *owner,
        *zip(*set(slots), strict=True),
    )
    places: dict[int, tuple[int | None, datetime | None]] = {}
    for _, of_slot in groupby(rows, slot_of):
        for run in runs(Said(*row[:5]) for row in of_slot if row["counts"]):
            places |= dict.fromkeys(run.numbers, (run.numbers[0], run.valid_until))
    changed = [
        (row, place)
        for row in rows
        if (place := places.get(row["statement_no"], (None, None)))
        != (row["fact_no"], row["valid_until"])
    ]
    if not (changed or removed or edited):
        return
    await connection.executemany(
        "UPDATE statements SET fact_no = $4, valid_until = $5"
        " WHERE tenant = $1 AND user_id = $2 AND statement_no = $3",
        [(*owner, row["statement_no"], *place) for row, place in changed],
    )
    ended = [row for row, (_, until) in changed if bool(until) != bool(row["valid_until"])]
    ended += [row for row in removed if row["valid_until"]]
    await _mark_outdated(connection, owner, {row["message_seq"] for row in ended} - {None})
    were_current = {row["fact_no"] for row in (*rows, *removed) if not row["valid_until"]}
    are_current = {fact_no for fact_no, until in places.values() if not until}
    await raise_version(connection, owner, list(filter(None, were_current | are_current)))


async def refresh_messages(connection: Connection, owner: Owner, seqs: Sequence[int]) -> None:
    """After these messages have left or joined an active branch."""
    rows = await connection.fetch(f"SELECT type, agent, key FROM {_OF_MESSAGES}", *owner, seqs)
    await derive_facts(connection, owner, set(map(slot_of, rows)))
    await _note_profile_change(connection, owner, seqs)


async def refresh_branch(connection: Connection, owner: Owner, thread_no: int, fork: int) -> None:
    """After a thread's active branch has changed, from the depth `fork` on."""
    await refresh_messages(connection, owner, await _seqs_from(connection, owner, thread_no, fork))


async def withdraw_messages(connection: Connection, owner: Owner, seqs: Sequence[int]) -> None:
    """Takes back what these messages state. Call it before they are deleted."""
    rows = await connection.fetch(
        "DELETE FROM statements WHERE tenant = $1 AND user_id = $2"
        f" AND statement_no = ANY(ARRAY(SELECT statement_no FROM {_OF_MESSAGES})) RETURNING *",
        *owner,
        seqs,
    )
    await derive_facts(connection, owner, set(map(slot_of, rows)), removed=rows)
    await _note_profile_change(connection, owner, seqs)


async def withdraw_thread(connection: Connection, owner: Owner, thread_no: int) -> None:
    await withdraw_messages(connection, owner, await _seqs_from(connection, owner, thread_no, 0))


async def add_marks(
    connection: Connection, owner: Owner, spans: Collection[Span], mark: str
) -> None:
    await connection.executemany(
        "INSERT INTO passage_marks (tenant, user_id, message_seq, start, finish, mark)"
        " VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
        [(*owner, *span, mark) for span in spans],
    )


def slot_of(row: asyncpg.Record) -> Slot:
    return Slot(row["type"], row["agent"], row["key"])


def span_of(row: asyncpg.Record) -> Span:
    return row["message_seq"], row["start"], row["finish"]


async def _note_profile_change(connection: Connection, owner: Owner, seqs: Sequence[int]) -> None:
    """The profile's claims follow their messages by themselves, but caches must hear of it."""
    query = """
        SELECT true FROM unnest($3::bigint[]) AS wanted, LATERAL (
            SELECT FROM profile_claims
            WHERE tenant = $1 AND user_id = $2 AND message_seq = wanted LIMIT 1
        ) claim LIMIT 1
    """
    if await connection.fetchval(query, *owner, seqs):
        await raise_version(connection, owner)


async def _seqs_from(connection: Connection, owner: Owner, thread_no: int, depth: int) -> list[int]:
    rows = await connection.fetch(
        f"SELECT seq FROM messages WHERE {SECONDARY} AND thread_no = $3 AND depth >= $4",
        *owner,
        thread_no,
        depth,
    )
    return [row[0] for row in rows]


async def _mark_outdated(connection: Connection, owner: Owner, seqs: Collection[int]) -> None:
    """Makes these messages' marks agree with their statements."""
    if not seqs:
        return
    await connection.executemany(
        "DELETE FROM passage_marks"
        " WHERE tenant = $1 AND user_id = $2 AND message_seq = $3 AND mark = 'outdated'",
        [(*owner, seq) for seq in seqs],
    )
    rows = await connection.fetch(
        f"SELECT message_seq, start, finish, valid_until FROM {_OF_MESSAGES}", *owner, list(seqs)
    )
    await add_marks(connection, owner, {span_of(r) for r in rows if r["valid_until"]}, "outdated")
