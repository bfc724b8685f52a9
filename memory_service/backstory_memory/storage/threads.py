"""Threads, and the shape of their trees of messages."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

import asyncpg

from backstory_memory.storage.changes import log_messages
from backstory_memory.storage.database import Connection, fetch_column
from backstory_memory.storage.messages import parse_id
from backstory_memory.storage.owners import OWNED, SECONDARY, Owner, add_to

# Directly stored content gets a hidden thread of its own, so that it has no neighbours in recall.
CONTENT_THREAD_PREFIX = "backstory:content:"
IS_CONTENT = f"starts_with(thread_id, '{CONTENT_THREAD_PREFIX}')"
MAX_DEPTH = 2**31 - 1
_NUMBERED = f"{OWNED} AND thread_no = $3"


class Link(NamedTuple):
    """A message's place in its thread, without its text."""

    seq: int
    id: str
    thread_no: int
    parent_seq: int | None
    depth: int
    chain_bytes: int
    text_hash: bytes
    role: str
    calls_tools: bool
    active: bool
    deleted: bool
    kept: bool
    interrupted: bool


_LINKS = """
SELECT seq, id::text, thread_no, parent_seq, depth, chain_bytes, text_hash, role,
    coalesce(extras ? 'tool_calls', false), active, deleted, kept,
    coalesce(extras ? 'interrupted', false)
FROM messages
"""


class Thread(NamedTuple):
    thread_no: int
    thread_id: str
    head: Link | None


def shown_thread_id(thread_id: str) -> str:
    return "" if thread_id.startswith(CONTENT_THREAD_PREFIX) else thread_id


async def find_thread(
    connection: Connection, owner: Owner, agent: str, thread_id: str
) -> Thread | None:
    query = f"SELECT * FROM threads WHERE {SECONDARY} AND agent = $3 AND thread_id = $4"
    row = await connection.fetchrow(query, *owner, agent, thread_id)
    return await _with_head(connection, owner, row) if row else None


async def read_thread(connection: Connection, owner: Owner, thread_no: int) -> Thread:
    (row,) = await connection.fetch(f"SELECT * FROM threads WHERE {_NUMBERED}", *owner, thread_no)
    return await _with_head(connection, owner, row)


async def _with_head(connection: Connection, owner: Owner, row: asyncpg.Record) -> Thread:
    head = await read_link(connection, owner, row["head_seq"])
    return Thread(row["thread_no"], row["thread_id"], head)


async def create_thread(connection: Connection, owner: Owner, agent: str, thread_id: str) -> Thread:
    thread_no = await add_to(connection, owner, "last_thread_no")
    query = "INSERT INTO threads VALUES ($1, $2, $3, $4, $5)"
    await connection.execute(query, *owner, thread_no, agent, thread_id)
    return Thread(thread_no, thread_id, None)


async def thread_length(connection: Connection, owner: Owner, thread_no: int) -> int:
    """Of the active branch; 0 for a thread that is gone."""
    head = f"SELECT head_seq FROM threads WHERE {_NUMBERED}"
    query = f"SELECT depth + 1 FROM messages WHERE {OWNED} AND seq = ({head})"
    return await connection.fetchval(query, *owner, thread_no) or 0


async def set_head(connection: Connection, owner: Owner, thread_no: int, seq: int | None) -> None:
    query = f"UPDATE threads SET head_seq = $4, updated_at = now() WHERE {_NUMBERED}"
    await connection.execute(query, *owner, thread_no, seq)


async def backdate_thread(connection: Connection, owner: Owner, head: Link, time: datetime) -> None:
    """Does nothing to a thread that has moved on from `head`."""
    query = f"""
        UPDATE threads SET updated_at = least(updated_at, $5)
        WHERE {_NUMBERED} AND head_seq = $4
    """
    await connection.execute(query, *owner, head.thread_no, head.seq, time)


async def read_link(connection: Connection, owner: Owner, seq: int | None) -> Link | None:
    query = f"{_LINKS} WHERE {OWNED} AND seq = $3"
    row = await connection.fetchrow(query, *owner, seq) if seq else None
    return Link(*row) if row else None


async def find_links(connection: Connection, owner: Owner, ids: Iterable[str]) -> dict[str, Link]:
    """The link of each message that exists, by the message's id."""
    rows = await connection.fetch(
        "SELECT m.* FROM unnest($3::uuid[]) AS wanted,"
        f" LATERAL ({_LINKS} WHERE {SECONDARY} AND id = wanted OFFSET 0) m",
        *owner,
        list(filter(None, map(parse_id, ids))),
    )
    return {row["id"]: Link(*row) for row in rows}


async def find_link(connection: Connection, owner: Owner, message_id: str) -> Link | None:
    return next(iter((await find_links(connection, owner, [message_id])).values()), None)


async def read_links(
    connection: Connection, owner: Owner, thread_no: int, from_depth: int = 0
) -> list[Link]:
    """Every branch, in the order of arrival."""
    query = f"{_LINKS} WHERE {SECONDARY} AND thread_no = $3 AND depth >= $4 ORDER BY seq"
    return [Link(*row) for row in await connection.fetch(query, *owner, thread_no, from_depth)]


async def seqs_from(connection: Connection, owner: Owner, thread_no: int, depth: int) -> list[int]:
    query = f"SELECT seq FROM messages WHERE {SECONDARY} AND thread_no = $3 AND depth >= $4"
    return await fetch_column(connection, query, *owner, thread_no, depth)


async def activate_path(
    connection: Connection, owner: Owner, thread_no: int, head: Link | None, keep: bool
) -> int:
    """Marks the path to `head` as the active one. Returns the first depth that changed."""
    path = await connection.fetch(
        f"""
        WITH RECURSIVE path AS (
            SELECT seq, parent_seq, depth FROM messages WHERE {OWNED} AND seq = $3 AND NOT active
            UNION ALL
            SELECT m.* FROM path, LATERAL (
                SELECT seq, parent_seq, depth FROM messages
                WHERE {OWNED} AND seq = path.parent_seq AND NOT active OFFSET 0
            ) m
        ) SELECT seq, depth FROM path
        """,
        *owner,
        head.seq if head else None,
    )
    fork: int = min((row["depth"] for row in path), default=head.depth + 1 if head else 0)
    flipped = await connection.fetch(
        f"UPDATE messages SET active = seq = ANY($5), kept = $6 AND active WHERE {SECONDARY}"
        " AND thread_no = $3 AND depth >= $4 AND active <> (seq = ANY($5)) RETURNING seq",
        *owner,
        thread_no,
        fork,
        [row["seq"] for row in path],
        keep,
    )
    await log_messages(connection, owner, [row["seq"] for row in flipped])
    return fork


async def threads_holding(
    connection: Connection, owner: Owner, agent: str, hashes: Sequence[bytes], limit: int
) -> list[Thread]:
    """The agent's threads that hold most of these texts; among equals, the latest written."""
    rows = await connection.fetch(
        f"""
        SELECT t.* FROM (
            SELECT thread_no, count(DISTINCT text_hash) AS held FROM messages
            WHERE {SECONDARY} AND text_hash = ANY($4) GROUP BY thread_no
        ) found, LATERAL (
            SELECT * FROM threads WHERE {OWNED} AND thread_no = found.thread_no OFFSET 0
        ) t
        WHERE agent = $3 AND NOT {IS_CONTENT}
        ORDER BY held DESC, updated_at DESC LIMIT $5
        """,
        *owner,
        agent,
        hashes,
        limit,
    )
    return [await _with_head(connection, owner, row) for row in rows]


async def list_threads(
    connection: Connection,
    owner: Owner,
    agent: str,
    before_no: int,
    written_before: float | None,
    limit: int,
) -> list[asyncpg.Record]:
    """Each with its count of messages and the body of its first.

    The newest come first, or with `written_before`, in seconds of Unix time, the latest written.
    """
    page, order = "thread_no < $4 AND $6::float8 IS NULL", "thread_no DESC"
    if written_before is not None:
        page = "(date_part('epoch', updated_at), thread_no) < ($6, $4)"
        order = "updated_at DESC, thread_no DESC"
    return await connection.fetch(
        f"""
        SELECT t.thread_no, agent, thread_id, updated_at, date_part('epoch', updated_at) AS written,
            first.codec, first.body, first.reference_summary, (
                SELECT count(*) FROM messages m
                WHERE {SECONDARY} AND m.thread_no = t.thread_no AND depth >= 0
                    AND active AND NOT deleted
            ) AS message_count
        FROM (
            SELECT * FROM threads
            WHERE {OWNED} AND $3 IN ('', agent) AND {page} AND NOT {IS_CONTENT}
            ORDER BY {order} LIMIT $5
        ) t LEFT JOIN LATERAL (
            SELECT codec, CASE WHEN reference_summary IS NULL THEN body END AS body,
                reference_summary
            FROM messages m
            WHERE {SECONDARY} AND m.thread_no = t.thread_no AND depth >= 0
                AND active AND length(body) > 0
            ORDER BY depth LIMIT 1
        ) first ON true
        ORDER BY {order}
        """,
        *owner,
        agent,
        before_no,
        limit,
        written_before,
    )
