"""Collections and their documents. The migration that made the tables explains their layout."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import asyncpg

from backstory.v1.documents_pb2 import Document
from backstory_memory.index.recipe import Recipe
from backstory_memory.storage.changes import log_messages
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.owners import (
    COLLECTION_PREFIX,
    SECONDARY,
    Owner,
    OwnerState,
    adjust_message_count,
)

_DESCRIPTION = "name, metadata, sha256, octet_length(content) AS size_bytes, passages, updated_at"
_NAMED = "tenant = $1 AND user_id = $2 AND name = $3"


class CollectionState(NamedTuple):
    """A collection as of one moment."""

    owner: Owner
    state: OwnerState
    # The threads of the versions that were replaced or deleted, and are still stored.
    retired: Sequence[int]


def _described(row: asyncpg.Record) -> Document:
    return Document(**{name: value for name, value in row.items() if name != "content"})


async def read_collection(database: Database, owner: Owner) -> CollectionState | None:
    for row in await database.call("read_collection", owner):
        state = OwnerState(*(row["owner"][name] for name in OwnerState.__slots__))
        return CollectionState(owner, state, row["retired"])
    return None


async def list_collections(
    connection: Connection, tenant: str, after: str, limit: int
) -> list[tuple[str, int]]:
    """Each one's name, and how many documents it has."""
    rows = await connection.fetch(
        """
        SELECT o.user_id, count(d.name) FROM owners o LEFT JOIN documents d USING (tenant, user_id)
        WHERE o.tenant = $1 AND o.user_id > $2 AND starts_with(o.user_id, $3) AND NOT o.erasing
        GROUP BY o.user_id ORDER BY o.user_id LIMIT $4
        """,
        tenant,
        COLLECTION_PREFIX + after,
        COLLECTION_PREFIX,
        limit,
    )
    return [(user_id.removeprefix(COLLECTION_PREFIX), count) for user_id, count in rows]


async def list_documents(
    connection: Connection, owner: Owner, after: str, limit: int
) -> list[Document]:
    rows = await connection.fetch(
        f"SELECT {_DESCRIPTION} FROM documents WHERE tenant = $1 AND user_id = $2 AND name > $3"
        " ORDER BY name LIMIT $4",
        *owner,
        after,
        limit,
    )
    return [_described(row) for row in rows]


async def find_document(connection: Connection, owner: Owner, name: str) -> Document | None:
    query = f"SELECT {_DESCRIPTION} FROM documents WHERE {_NAMED}"
    row = await connection.fetchrow(query, *owner, name)
    return _described(row) if row else None


async def read_document(
    connection: Connection, owner: Owner, name: str
) -> tuple[Document, str] | None:
    query = f"SELECT {_DESCRIPTION}, content FROM documents WHERE {_NAMED}"
    row = await connection.fetchrow(query, *owner, name)
    return (_described(row), row["content"]) if row else None


async def insert_document(
    connection: Connection,
    owner: Owner,
    name: str,
    thread_no: int,
    content: str,
    metadata: dict[str, Any],
    sha256: str,
    passages: int,
) -> Document:
    (row,) = await connection.fetch(
        f"INSERT INTO documents VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING {_DESCRIPTION}",
        *owner,
        name,
        thread_no,
        content,
        metadata,
        sha256,
        passages,
    )
    return _described(row)


async def retire_document(connection: Connection, owner: Owner, name: str) -> bool:
    """Returns whether there was one."""
    query = f"DELETE FROM documents WHERE {_NAMED} RETURNING thread_no"
    if (thread_no := await connection.fetchval(query, *owner, name)) is None:
        return False
    await connection.execute("INSERT INTO retired_versions VALUES ($1, $2, $3)", *owner, thread_no)
    return True


async def oldest_retired(connection: Connection, owner: Owner) -> tuple[int, float] | None:
    """Its thread, and how many seconds ago it was retired."""
    row = await connection.fetchrow(
        "SELECT thread_no, extract(epoch FROM clock_timestamp() - retired_at)::float8"
        " FROM retired_versions WHERE tenant = $1 AND user_id = $2 ORDER BY retired_at LIMIT 1",
        *owner,
    )
    return (row[0], row[1]) if row else None


async def remove_passages(connection: Connection, owner: Owner, thread_no: int, most: int) -> int:
    """Deletes some of a version's passages, and its thread with the last. Returns how many."""
    rows = await connection.fetch(
        f"SELECT seq FROM messages WHERE {SECONDARY} AND thread_no = $3 AND depth >= 0"
        " ORDER BY depth LIMIT $4",
        *owner,
        thread_no,
        most,
    )
    seqs = [seq for (seq,) in rows]
    mine = "tenant = $1 AND user_id = $2"
    await connection.execute(f"DELETE FROM messages WHERE {mine} AND seq = ANY($3)", *owner, seqs)
    await adjust_message_count(connection, owner, -len(seqs))
    await log_messages(connection, owner, seqs)
    if len(seqs) < most:
        query = f"DELETE FROM threads WHERE {mine} AND thread_no = $3"
        await connection.execute(query, *owner, thread_no)
    return len(seqs)


async def known_vectors(
    connection: Connection, owner: Owner, recipe: Recipe, hashes: Collection[bytes]
) -> dict[bytes, tuple[bytes, bytes]]:
    """By text hash: the vector and the words' signs of the passages that are embedded already."""
    rows = await connection.fetch(
        f"""
        SELECT hash, vector, word_bits FROM unnest($3::bytea[]) AS hash, LATERAL (
            SELECT substr(halfvec_send(embedding), 5) AS vector, word_bits
            FROM (SELECT seq FROM messages WHERE {SECONDARY} AND text_hash = hash OFFSET 0) m,
            LATERAL (
                SELECT * FROM passages WHERE tenant = $1 AND user_id = $2 AND message_seq = m.seq
                OFFSET 0
            ) p WHERE p.recipe = $4 LIMIT 1
        ) known
        """,
        *owner,
        list(hashes),
        recipe.name,
    )
    return {text_hash: (vector, word_bits) for text_hash, vector, word_bits in rows}
