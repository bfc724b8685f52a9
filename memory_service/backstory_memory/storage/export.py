"""Reads all that is kept about one user, apart from what can be made again."""

from collections.abc import AsyncGenerator

import asyncpg

from backstory.v1 import archive_pb2 as pb
from backstory_memory.storage.database import Connection
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.notes import LATEST, read_versions
from backstory_memory.storage.owners import SECONDARY, Owner, read_time_zone
from backstory_memory.storage.threads import CONTENT_THREAD_PREFIX

# Subqueries by whole keys keep the plans linear when the statistics are stale.
_ID_OF = "(SELECT id::text FROM messages WHERE tenant = $1 AND user_id = $2 AND seq = {})"
_OF_MESSAGE = "tenant = $1 AND user_id = $2 AND message_seq = m.seq"

_MESSAGES = f"""
SELECT m.*, t.agent, t.thread_id, {_ID_OF.format("m.parent_seq")} AS parent_id,
    (SELECT times FROM access_counts WHERE {_OF_MESSAGE}) AS access_count,
    (SELECT waits_for IS NULL FROM readings WHERE {_OF_MESSAGE}) AS is_read,
    ARRAY(
        SELECT ARRAY[start, finish] FROM passage_marks WHERE {_OF_MESSAGE} AND mark = 'forgotten'
        ORDER BY start, finish
    ) AS forgotten
FROM messages m, LATERAL (
    SELECT agent, thread_id FROM threads
    WHERE tenant = $1 AND user_id = $2 AND thread_no = m.thread_no OFFSET 0
) t
WHERE tenant = $1 AND user_id = $2 ORDER BY seq
"""
_THREADS = f"""
SELECT agent, thread_id, updated_at, {_ID_OF.format("t.head_seq")} AS head_message_id, s.*
FROM threads t LEFT JOIN LATERAL (
    SELECT content AS summary, (
        SELECT id::text FROM messages WHERE {SECONDARY}
            AND thread_no = t.thread_no AND depth = through_depth AND active
    ) AS summary_through_id
    FROM summaries WHERE tenant = $1 AND user_id = $2 AND thread_no = t.thread_no OFFSET 0
) s ON true
WHERE tenant = $1 AND user_id = $2 AND NOT starts_with(thread_id, $3) ORDER BY thread_no
"""
_STATEMENTS = f"""
SELECT type, coalesce(nullif(agent, ''), said_in) AS agent, key, value, denies, origin,
    stated_at, pinned, access_count, unsure,
    {_ID_OF.format("s.message_seq")} AS message_id,
    CASE WHEN message_seq IS NOT NULL THEN jsonb_build_object('start', start, 'finish', finish)
    END AS characters
FROM statements s WHERE tenant = $1 AND user_id = $2 ORDER BY statement_no
"""
_DELETIONS = """
SELECT digest, deleted_at FROM deleted_facts WHERE tenant = $1 AND user_id = $2 ORDER BY digest
"""
_AGENTS = "SELECT DISTINCT agent FROM notes WHERE tenant = $1 AND user_id = $2 ORDER BY agent"

_READINGS = {
    None: pb.FACT_READING_UNSPECIFIED,
    False: pb.FACT_READING_WAITING,
    True: pb.FACT_READING_DONE,
}


async def read_records(
    connection: Connection, owner: Owner
) -> AsyncGenerator[pb.ExportRecord, None]:
    """Call it in a repeatable read, so that the records agree with each other."""
    if time_zone := await read_time_zone(connection, owner):
        yield pb.ExportRecord(time_zone=time_zone)
    async for row in connection.cursor(_MESSAGES, *owner):
        yield pb.ExportRecord(message=_message_of(row))
    async for row in connection.cursor(_THREADS, *owner, CONTENT_THREAD_PREFIX):
        yield pb.ExportRecord(thread=dict(row))
    async for row in connection.cursor(_STATEMENTS, *owner):
        yield pb.ExportRecord(statement=dict(row))
    async for row in connection.cursor(_DELETIONS, *owner):
        yield pb.ExportRecord(deleted_fact=dict(row))
    for (agent,) in await connection.fetch(_AGENTS, *owner):
        versions = await read_versions(connection, owner, agent, LATEST, LATEST)
        yield pb.ExportRecord(notes=pb.ExportedNotes(agent=agent, versions=reversed(versions)))
    yield pb.ExportRecord(end=pb.ExportRecord.End())


def _message_of(row: asyncpg.Record) -> pb.ExportedMessage:
    stored = StoredMessage.from_row(row)
    stored.message.parent_id = row["parent_id"] or ""
    return pb.ExportedMessage(
        agent=row["agent"],
        thread_id="" if row["thread_id"].startswith(CONTENT_THREAD_PREFIX) else row["thread_id"],
        message=stored.message,
        abandoned=not stored.active,
        kept=stored.kept,
        deleted_hash=stored.text_hash if stored.deleted else b"",
        access_count=row["access_count"],
        forgotten=[pb.CharacterRange(start=start, finish=end) for start, end in row["forgotten"]],
        reading=_READINGS[row["is_read"]],
    )
