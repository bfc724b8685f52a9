"""Reads all that is kept about one user, apart from what can be made again."""

from collections.abc import AsyncGenerator

import asyncpg

from backstory.v1 import archive_pb2 as pb
from backstory_memory.storage.database import Connection
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.notes import LATEST, read_versions
from backstory_memory.storage.owners import OWNED, SECONDARY, Owner, read_time_zone
from backstory_memory.storage.statement_reads import read_lasting
from backstory_memory.storage.statements import AS_EXPORTED, Statement
from backstory_memory.storage.threads import IS_CONTENT, shown_thread_id

# Subqueries by whole keys keep the plans linear when the statistics are stale.
_ID_OF = f"(SELECT id::text FROM messages WHERE {OWNED} AND seq = {{}})"
_OF_MESSAGE = f"{OWNED} AND message_seq = m.seq"

_MESSAGES = f"""
SELECT m.*, t.agent, t.thread_id, {_ID_OF.format("m.parent_seq")} AS parent_id,
    (SELECT times FROM access_counts WHERE {_OF_MESSAGE}) AS access_count,
    (SELECT (waits_for IS NULL)::int + by_model::int FROM readings WHERE {_OF_MESSAGE}) AS reading,
    ARRAY(
        SELECT ARRAY[start, finish, forget_id] FROM passage_marks
        WHERE {_OF_MESSAGE} AND mark = 'forgotten' ORDER BY start, finish
    ) AS forgotten
FROM messages m, LATERAL (
    SELECT agent, thread_id FROM threads WHERE {OWNED} AND thread_no = m.thread_no OFFSET 0
) t
WHERE {OWNED} ORDER BY seq
"""
_THREADS = f"""
SELECT agent, thread_id, updated_at, {_ID_OF.format("t.head_seq")} AS head_message_id, s.*
FROM threads t LEFT JOIN LATERAL (
    SELECT content AS summary, (
        SELECT id::text FROM messages WHERE {SECONDARY}
            AND thread_no = t.thread_no AND depth = through_depth AND active
    ) AS summary_through_id
    FROM summaries WHERE {OWNED} AND thread_no = t.thread_no OFFSET 0
) s ON true
WHERE {OWNED} AND NOT {IS_CONTENT} ORDER BY thread_no
"""
_DELETIONS = f"SELECT digest, deleted_at FROM deleted_facts WHERE {OWNED} ORDER BY digest"
_AGENTS = f"SELECT DISTINCT agent FROM notes WHERE {OWNED} ORDER BY agent"

_READINGS = {
    None: pb.FACT_READING_UNSPECIFIED,
    0: pb.FACT_READING_WAITING,
    1: pb.FACT_READING_DONE,
    2: pb.FACT_READING_BY_MODEL,
}


async def read_records(
    connection: Connection, owner: Owner
) -> AsyncGenerator[pb.ExportRecord, None]:
    """Call it in a repeatable read, so that the records agree with each other."""
    if time_zone := await read_time_zone(connection, owner):
        yield pb.ExportRecord(time_zone=time_zone)
    async for row in connection.cursor(_MESSAGES, *owner):
        yield pb.ExportRecord(message=_message_of(row))
    async for row in connection.cursor(_THREADS, *owner):
        yield pb.ExportRecord(thread=dict(row))
    for said in sorted(await read_lasting(connection, owner), key=lambda one: one.number):
        if not said.is_hidden:
            yield pb.ExportRecord(statement=_statement_of(said))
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
        thread_id=shown_thread_id(row["thread_id"]),
        message=stored.message,
        abandoned=not stored.active,
        kept=stored.kept,
        deleted_hash=stored.text_hash if stored.deleted else b"",
        access_count=row["access_count"],
        forgotten=[
            pb.CharacterRange(start=a, finish=b, forget_id=by) for a, b, by in row["forgotten"]
        ],
        reading=_READINGS[row["reading"]],
    )


def _statement_of(said: Statement) -> pb.ExportedStatement:
    same = ("message_id", "stated_at", "until", "ends", "requests", *AS_EXPORTED)
    characters = pb.CharacterRange(start=said.start, finish=said.finish)
    return pb.ExportedStatement(
        agent=said.slot.agent or ("" if said.message_seq else said.said_in),
        characters=characters if said.message_seq else None,
        labels=said.labels if said.origin == "model" else None,
        **{name: getattr(said, name) for name in same},
    )
