"""Keyed hashes by which a deleted message is recognised when a client sends it again.

Saying the same thing anew is no replay. So a text is recognised only together with its date or its
source id, or in the part of a resent history that comes before the new turn.
"""

import hashlib
from collections.abc import Iterable, Sequence
from datetime import datetime

import asyncpg

from backstory.keyed_ids import is_plain_hash, keyed_id
from backstory_memory.storage.database import Connection, fetch_column
from backstory_memory.storage.keys import import_key, keyed, keyed_source
from backstory_memory.storage.owners import OWNED, Owner


def tombstones_of(
    owner: Owner, text_hash: bytes, said_at: datetime | None, source_id: str, *, is_resent: bool
) -> list[bytes]:
    circumstances = [
        said_at and f"at {said_at.timestamp()}",
        keyed_source(owner, source_id),
        # What 0.2 stored under a plain hash is sent under a keyed id by now.
        is_plain_hash(source_id) and keyed_source(owner, keyed_id(import_key(owner), source_id)),
        is_resent and "resent",
    ]
    text = keyed(owner, text_hash)
    return [keyed(owner, hashlib.blake2b(text + c.encode()).digest()) for c in circumstances if c]


async def add_tombstones(
    connection: Connection, owner: Owner, messages: Iterable[asyncpg.Record]
) -> None:
    digests = {
        digest
        for row in messages
        for digest in tombstones_of(
            owner, row["text_hash"], row["created_at"], row["source_id"] or "", is_resent=True
        )
    }
    query = "INSERT INTO tombstones SELECT $1, $2, unnest($3::bytea[]) ON CONFLICT DO NOTHING"
    await connection.execute(query, *owner, list(digests))


async def bury_messages(connection: Connection, owner: Owner, seqs: Sequence[int]) -> None:
    """Call it before they are deleted."""
    query = f"SELECT text_hash, created_at, source_id FROM messages WHERE {OWNED} AND seq = ANY($3)"
    await add_tombstones(connection, owner, await connection.fetch(query, *owner, seqs))


async def find_tombstones(connection: Connection, owner: Owner, digests: list[bytes]) -> set[bytes]:
    query = f"SELECT digest FROM tombstones WHERE {OWNED} AND digest = ANY($3)"
    return set(await fetch_column(connection, query, *owner, digests)) if digests else set()
