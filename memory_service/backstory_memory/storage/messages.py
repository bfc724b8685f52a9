"""The rows of the transcript."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from functools import partial
from operator import itemgetter
from typing import Any
from uuid import UUID

import asyncpg
from google.protobuf.json_format import MessageToDict, ParseDict

from backstory.blocks import whole_text
from backstory.v1.message_pb2 import Message
from backstory_memory.storage.bodies import decode_body
from backstory_memory.storage.database import Connection, insert_rows
from backstory_memory.storage.keys import keyed_source
from backstory_memory.storage.owners import OWNED, SECONDARY, Owner, add_to
from backstory_memory.text.references import summarised_length

# What a role marker, or a reference without its summary, takes in a window.
_MESSAGE_BYTES = 20
_REFERENCE_BYTES = 150
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(slots=True)
class StoredMessage:
    """A message, with its place in its thread."""

    message: Message
    # Counts the owner's messages in commit order.
    seq: int
    thread_no: int
    parent_seq: int | None
    depth: int
    # The `window_bytes` of its branch, up to and including it.
    chain_bytes: int
    text_hash: bytes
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
        return cls(message, *_of_row(row))

    def to_row(self) -> dict[str, Any]:
        message = self.message
        extras = Message(
            tool_calls=message.tool_calls,
            tool_call_id=message.tool_call_id,
            parts=message.parts,
            interrupted=message.interrupted,
        )
        as_json = partial(MessageToDict, preserving_proto_field_name=True)
        return {name: getattr(self, name) for name in _COLUMNS} | {
            "id": message.id,
            "role": message.role,
            "name": message.name,
            "created_at": self.created_at,
            "body": message.content.encode(),
            "importance": message.importance,
            "pinned": message.pinned,
            "source_id": message.source_id or None,
            "metadata": as_json(message.metadata) if message.metadata.fields else None,
            "extras": as_json(extras) if extras.ByteSize() else None,
        }


# Every field but the message is a column of the same name.
_COLUMNS = [field.name for field in fields(StoredMessage)[1:]]
_of_row = itemgetter(*_COLUMNS)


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
    last = await add_to(connection, owner, "last_seq", count)
    return range(last - count + 1, last + 1)


async def insert_messages(
    connection: Connection, owner: Owner, messages: Sequence[StoredMessage]
) -> None:
    await insert_rows(connection, owner, "messages", [stored.to_row() for stored in messages])
    await add_to(connection, owner, "message_count", sum(not one.deleted for one in messages))


async def select_messages(
    connection: Connection, owner: Owner, condition: str, *arguments: object
) -> list[StoredMessage]:
    """`condition` begins with `OWNED` or `SECONDARY`, and its own parameters with $3."""
    rows = await connection.fetch(f"SELECT * FROM messages WHERE {condition}", *owner, *arguments)
    return [StoredMessage.from_row(row) for row in rows]


async def find_message(connection: Connection, owner: Owner, key: str) -> StoredMessage | None:
    found = await select_messages(connection, owner, f"{SECONDARY} AND id = $3", parse_id(key))
    return found[0] if found else None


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
    existing = f"{OWNED} AND seq = ANY($3) AND NOT deleted ORDER BY seq"
    return await select_messages(connection, owner, existing, seqs)


async def read_branch(
    connection: Connection, owner: Owner, thread_no: int, from_depth: int, limit: int
) -> list[StoredMessage]:
    """A stretch of the active branch, oldest first, with each message's `parent_id`."""
    query = f"""
        SELECT m.*, (SELECT id FROM messages WHERE {OWNED} AND seq = m.parent_seq) AS parent_id
        FROM messages m
        WHERE {SECONDARY} AND thread_no = $3 AND depth >= $4 AND active AND NOT deleted
        ORDER BY depth LIMIT $5
    """
    rows = await connection.fetch(query, *owner, thread_no, from_depth, limit)
    branch = [StoredMessage.from_row(row) for row in rows]
    for stored, row in zip(branch, rows, strict=True):
        stored.message.parent_id = str(row["parent_id"] or "")
    return branch
