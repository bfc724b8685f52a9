"""Finds the messages that may mention what is being forgotten."""

from collections.abc import Collection, Sequence

import numpy as np

from backstory_memory.index.analysis import TERM
from backstory_memory.index.postings import Postings
from backstory_memory.index.recipe import Recipe
from backstory_memory.index.segment import PART_BITS
from backstory_memory.storage import segments
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.messages import StoredMessage, select_messages
from backstory_memory.storage.owners import OWNED, SECONDARY, Owner

# How far along its thread an answer can reach, with its tool calls and their results.
_LONGEST_ANSWER = 64


async def last_seq(connection: Connection, owner: Owner) -> int:
    query = f"SELECT last_seq FROM owners WHERE {OWNED}"
    return await connection.fetchval(query, *owner) or 0


async def seqs_with(
    database: Database, owner: Owner, recipe: Recipe, terms: Collection[int]
) -> list[int]:
    """In order, the messages of every branch that have a passage with all the terms."""
    if not terms:
        return []
    wanted, seqs = np.array(list(terms), np.int64), set()
    sealed = await segments.scan_segments(database, owner, recipe, wanted, None, with_dates=False)
    for part in sealed:
        postings = Postings()
        postings.extend(0, part.sketch.postings)
        rows = np.flatnonzero(np.bincount(postings.find(wanted)[1]) == len(wanted))
        seqs.update((part.sketch.places["key"][rows] >> PART_BITS).tolist())
    gaps = segments.gaps([part.span for part in sealed], segments.EVERY_KEY)
    async with database.transaction(owner) as connection:
        unsealed = await connection.fetch(
            f"""
            SELECT message_seq FROM {segments.PASSAGES_IN_SPANS}
            WHERE NOT EXISTS (
                SELECT FROM unnest($5::bytea[]) term WHERE position(term IN terms) = 0
            )
            """,
            *owner,
            *zip(*gaps, strict=True),
            [term.tobytes() for term in wanted.astype(TERM)],
        )
    return sorted(seqs.union(row[0] for row in unsealed))


async def read_answers(
    connection: Connection, owner: Owner, asked: Sequence[StoredMessage]
) -> list[tuple[StoredMessage, StoredMessage]]:
    """Each message with each that follows it, on any branch, before the user speaks again."""
    if not asked:
        return []
    rows = await connection.fetch(
        f"""
        WITH RECURSIVE chain AS (
            SELECT seq AS asked, seq, thread_no, depth, 0 AS step
            FROM unnest($3::bigint[], $4::integer[], $5::integer[]) AS first (seq, thread_no, depth)
            UNION ALL
            SELECT asked, child.*, step + 1 FROM chain, LATERAL (
                SELECT seq, thread_no, depth FROM messages
                WHERE {SECONDARY} AND thread_no = chain.thread_no AND depth = chain.depth + 1
                    AND parent_seq = chain.seq AND role <> 'user' OFFSET 0
            ) child WHERE step < {_LONGEST_ANSWER}
        )
        SELECT asked, m.* FROM chain,
        LATERAL (SELECT * FROM messages WHERE {OWNED} AND seq = chain.seq OFFSET 0) m
        WHERE step > 0 AND NOT deleted
        """,
        *owner,
        *zip(*((one.seq, one.thread_no, one.depth) for one in asked), strict=True),
    )
    by_seq = {one.seq: one for one in asked}
    return [(by_seq[row["asked"]], StoredMessage.from_row(row)) for row in rows]


async def read_answers_after(connection: Connection, owner: Owner, seq: int) -> list[StoredMessage]:
    later = f"{OWNED} AND seq > $3 AND role <> 'user' AND NOT deleted"
    return await select_messages(connection, owner, later, seq)


async def latest_notes(connection: Connection, owner: Owner) -> dict[str, str]:
    """The text of each agent's notes, by the agent's name."""
    rows = await connection.fetch(
        f"SELECT DISTINCT ON (agent) agent, content FROM notes WHERE {OWNED}"
        " ORDER BY agent, version DESC",
        *owner,
    )
    return {row["agent"]: row["content"] for row in rows}
