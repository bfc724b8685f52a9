"""The rows of the transcript."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

import asyncpg
from google.protobuf.json_format import MessageToDict, ParseDict

from backstory.blocks import whole_text
from backstory.v1.message_pb2 import Message
from backstory_memory.storage.bodies import decode_body
from backstory_memory.storage.database import Connection
from backstory_memory.storage.keys import keyed_source
from backstory_memory.storage.owners import SECONDARY, Owner, adjust_message_count
from backstory_memory.text.references import summarised_length

# What a role marker, or a reference without its summary, takes in a window.
_MESSAGE_BYTES = 20
_REFERENCE_BYTES = 150
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(slots=True)
class StoredMessage:
    """A message, with its place in its thread."""

    # Counts the owner's messages in commit order.
    seq: int
    thread_no: int
    parent_seq: int | None
    depth: int
    # The `window_bytes` of its branch, up to and including it.
    chain_bytes: int
    text_hash: bytes
    message: Message
    # Set if it is so large that a window shows it as a reference.
    reference_summary: str | None = None
    # It is on the branch that ends at the thread's head.
    active: bool = True
    deleted: bool = False
    # It is recalled even while it is off that branch.
    kept: bool = False

    @property
    def id(self) -> str:
        return self.message.id

    @property
    def created_at(self) -> datetime:
        return self.message.created_at.ToDatetime(UTC)

    @property
    def unread_length(self) -> int:
        """In characters, if it is large and was read without its body."""
        length = summarised_length(self.reference_summary) if self.reference_summary else 0
        return length if length and len(whole_text(self.message)) < length else 0

    @classmethod
    def from_row(cls, row: asyncpg.Record) -> "StoredMessage":
        """From all the columns of `messages`."""
        since = row["created_at"] - _EPOCH
        message = Message(
            # A quarter of the time that `FromDatetime` takes, for each message of each window.
            created_at={
                "seconds": since.days * 86_400 + since.seconds,
                "nanos": since.microseconds * 1000,
            },
            id=str(row["id"]),
            role=row["role"],
            name=row["name"],
            content=decode_body(row["codec"], row["body"]),
            importance=row["importance"],
            pinned=row["pinned"],
            source_id=row["source_id"],
        )
        if row["metadata"]:
            message.metadata.update(row["metadata"])
        if row["extras"]:
            ParseDict(row["extras"], message)
        return cls(
            row["seq"],
            row["thread_no"],
            row["parent_seq"],
            row["depth"],
            row["chain_bytes"],
            row["text_hash"],
            message,
            row["reference_summary"],
            row["active"],
            row["deleted"],
            row["kept"],
        )


def text_hash(message: Message) -> bytes:
    """Covers only what survives a chat client, which trims text and gives calls new ids."""
    calls = [call.function.name for call in message.tool_calls]
    parts = [MessageToDict(part) for part in message.parts]
    text = json.dumps([message.role, message.content.strip(), calls, parts], sort_keys=True)
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def window_bytes(message: Message, reference_summary: str | None) -> int:
    """What a message adds to `chain_bytes`."""
    calls = sum(call.function.ByteSize() for call in message.tool_calls)
    if reference_summary is not None:
        return _REFERENCE_BYTES + calls + len(reference_summary.encode())
    return _MESSAGE_BYTES + calls + len(message.content.encode())


def parse_id(message_id: str) -> UUID | None:
    try:
        return UUID(message_id)
    except ValueError:
        return None


async def reserve_seqs(connection: Connection, owner: Owner, count: int) -> range:
    last = await connection.fetchval(
        "UPDATE owners SET last_seq = last_seq + $3 WHERE tenant = $1 AND user_id = $2"
        " RETURNING last_seq",
        *owner,
        count,
    )
    return range(last - count + 1, last + 1)


async def insert_messages(
    connection: Connection, owner: Owner, messages: Sequence[StoredMessage]
) -> None:
    await connection.executemany(
        """
        INSERT INTO messages (
            tenant, user_id, seq, id, thread_no, parent_seq, depth, active, chain_bytes, text_hash,
            deleted, role, name, created_at, body, reference_summary, importance, pinned, metadata,
            extras, source_id, kept
        ) VALUES (
            $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19,
            $20, $21, $22
        )
        """,
        [(*owner, *_columns(stored)) for stored in messages],
    )
    await adjust_message_count(connection, owner, sum(not m.deleted for m in messages))


def _columns(stored: StoredMessage) -> tuple[Any, ...]:
    message = stored.message
    extras = Message(
        tool_calls=message.tool_calls,
        tool_call_id=message.tool_call_id,
        parts=message.parts,
        interrupted=message.interrupted,
    )
    return (
        stored.seq,
        message.id,
        stored.thread_no,
        stored.parent_seq,
        stored.depth,
        stored.active,
        stored.chain_bytes,
        stored.text_hash,
        stored.deleted,
        message.role,
        message.name,
        stored.created_at,
        message.content.encode(),
        stored.reference_summary,
        message.importance,
        message.pinned,
        MessageToDict(message.metadata) if message.metadata.fields else None,
        MessageToDict(extras, preserving_proto_field_name=True) if extras.ByteSize() else None,
        message.source_id or None,
        stored.kept,
    )


async def find_message(
    connection: Connection, owner: Owner, message_id: str
) -> StoredMessage | None:
    row = await connection.fetchrow(
        f"SELECT * FROM messages WHERE {SECONDARY} AND id = $3",
        *owner,
        parse_id(message_id),
    )
    return StoredMessage.from_row(row) if row else None


async def find_by_source(
    connection: Connection,
    owner: Owner,
    thread_no: int,
    source_ids: Sequence[str],
    *,
    with_deleted: bool = True,
) -> dict[str, str]:
    """The ids of the thread's messages that have these source ids."""
    names = {keyed_source(owner, one): one for one in source_ids if with_deleted}
    names |= {one: one for one in source_ids}
    rows = await connection.fetch(
        "SELECT source_id, id::text FROM messages"
        f" WHERE {SECONDARY} AND thread_no = $3 AND source_id = ANY($4) ORDER BY deleted DESC",
        *owner,
        thread_no,
        list(names),
    )
    return {names[row["source_id"]]: row["id"] for row in rows}


async def read_messages(
    connection: Connection, owner: Owner, seqs: Sequence[int]
) -> list[StoredMessage]:
    """The messages of `seqs` that still exist, oldest first."""
    rows = await connection.fetch(
        "SELECT * FROM messages WHERE tenant = $1 AND user_id = $2 AND seq = ANY($3)"
        " AND NOT deleted ORDER BY seq",
        *owner,
        seqs,
    )
    return [StoredMessage.from_row(row) for row in rows]


async def read_branch(
    connection: Connection, owner: Owner, thread_no: int, from_depth: int, limit: int
) -> list[StoredMessage]:
    """A stretch of the active branch, oldest first, with each message's `parent_id`."""
    rows = await connection.fetch(
        f"""
        SELECT m.*, (
            SELECT id FROM messages p
            WHERE p.tenant = $1 AND p.user_id = $2 AND p.seq = m.parent_seq
        ) AS parent_id
        FROM messages m
        WHERE {SECONDARY} AND thread_no = $3 AND depth >= $4 AND active AND NOT deleted
        ORDER BY depth LIMIT $5
        """,
        *owner,
        thread_no,
        from_depth,
        limit,
    )
    branch = [StoredMessage.from_row(row) for row in rows]
    for stored, row in zip(branch, rows, strict=True):
        stored.message.parent_id = str(row["parent_id"] or "")
    return branch
