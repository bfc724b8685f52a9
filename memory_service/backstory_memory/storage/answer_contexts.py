"""The record of each answer's context, and the messages that it points to."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from backstory.v1.turn_pb2 import ContextRecord
from backstory_memory.storage.database import Connection
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import OWNED, SECONDARY, Owner


class Quoted(NamedTuple):
    stored: StoredMessage
    agent: str
    thread_id: str


async def keep_record(
    connection: Connection, owner: Owner, message_id: str, record: ContextRecord
) -> None:
    """An answer that was given again, word for word, gets the later record."""
    await connection.execute(
        f"""
        INSERT INTO answer_contexts
        SELECT tenant, user_id, seq, $4 FROM messages WHERE {SECONDARY} AND id = $3 AND NOT deleted
        ON CONFLICT (tenant, user_id, message_seq) DO UPDATE SET record = excluded.record
        """,
        *owner,
        message_id,
        record.SerializeToString(),
    )


async def read_record(connection: Connection, owner: Owner, seq: int) -> ContextRecord | None:
    query = f"SELECT record FROM answer_contexts WHERE {OWNED} AND message_seq = $3"
    record = await connection.fetchval(query, *owner, seq)
    return None if record is None else ContextRecord.FromString(record)


async def read_quoted(
    connection: Connection, owner: Owner, ids: Sequence[bytes]
) -> dict[bytes, Quoted]:
    """The messages by id, leaving out deleted ones and those of a document's earlier version."""
    rows = await connection.fetch(
        f"""
        SELECT m.*, t.* FROM unnest($3::uuid[]) AS wanted, LATERAL (
            SELECT * FROM messages WHERE {SECONDARY} AND id = wanted AND NOT deleted OFFSET 0
        ) m, LATERAL (
            SELECT agent, thread_id FROM threads WHERE {OWNED} AND thread_no = m.thread_no OFFSET 0
        ) t
        WHERE (SELECT true FROM retired_versions WHERE {OWNED} AND thread_no = m.thread_no) IS NULL
        """,
        *owner,
        [UUID(bytes=key) for key in set(ids)],
    )
    return {
        row["id"].bytes: Quoted(StoredMessage.from_row(row), row["agent"], row["thread_id"])
        for row in rows
    }
