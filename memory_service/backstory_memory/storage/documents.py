"""Collections and their documents. The migration that made the tables explains their layout."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, cast

import asyncpg
from google.protobuf.json_format import MessageToDict

from backstory.v1.documents_pb2 import Document
from backstory_memory.index.recipe import Recipe
from backstory_memory.storage.database import Connection, Database, fetch_column
from backstory_memory.storage.lineage import Lineage
from backstory_memory.storage.messages import StoredMessage, select_messages
from backstory_memory.storage.owners import COLLECTION_PREFIX, OWNED, SECONDARY, Owner, OwnerState
from backstory_memory.storage.removal import note_removal

_DESCRIPTION = """
name, metadata, sha256, octet_length(content) AS size_bytes, passages, updated_at, indexing
"""
_NAMED = f"{OWNED} AND name = $3"


class CollectionState(NamedTuple):
    """A collection as of one moment."""

    owner: Owner
    state: OwnerState
    # The threads of the versions that were replaced or deleted, or are still being indexed.
    retired: Sequence[int]
    is_indexing: bool


class Versions(NamedTuple):
    """The threads of a document. One that doesn't exist has neither."""

    recalled: int | None = None
    being_indexed: int | None = None


def _described(row: asyncpg.Record) -> Document:
    return Document(**{name: value for name, value in row.items() if name != "content"})


async def read_collection(database: Database, owner: Owner) -> CollectionState | None:
    lineage = Lineage(owner)
    for row in await database.call("read_collection", owner):
        state = OwnerState.of(row["owner"], lineage)
        return CollectionState(owner, state, row["retired"], row["indexing"])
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
    query = f"""
        SELECT {_DESCRIPTION} FROM documents WHERE {OWNED} AND name > $3
        ORDER BY name LIMIT $4
    """
    return list(map(_described, await connection.fetch(query, *owner, after, limit)))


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
    connection: Connection, owner: Owner, document: Document, content: str, versions: Versions
) -> Document:
    """A version that is being indexed is hidden, until `publish_version`."""
    latest, earlier = versions.recalled, None
    if versions.being_indexed:
        latest, earlier = versions.being_indexed, versions.recalled
        query = "INSERT INTO retired_versions VALUES ($1, $2, $3, NULL)"
        await connection.execute(query, *owner, latest)
    (row,) = await connection.fetch(
        "INSERT INTO documents VALUES ($1, $2, $3, $4, $5, $6, $7, $8, now(), $9, $10)"
        f" RETURNING {_DESCRIPTION}",
        *owner,
        document.name,
        latest,
        content,
        MessageToDict(document.metadata),
        document.sha256,
        document.passages,
        bool(versions.being_indexed),
        earlier,
    )
    return _described(row)


async def remove_document(connection: Connection, owner: Owner, name: str) -> Versions:
    """Its versions are left for the caller to retire."""
    query = f"DELETE FROM documents WHERE {_NAMED} RETURNING thread_no, indexing, earlier_no"
    if (row := await connection.fetchrow(query, *owner, name)) is None:
        return Versions()
    latest, indexing, earlier = row
    return Versions(earlier, latest) if indexing else Versions(latest)


async def retire_version(connection: Connection, owner: Owner, thread_no: int) -> None:
    await connection.execute(
        "INSERT INTO retired_versions VALUES ($1, $2, $3)"
        " ON CONFLICT (tenant, user_id, thread_no) DO UPDATE SET retired_at = excluded.retired_at",
        *owner,
        thread_no,
    )


async def is_latest(connection: Connection, owner: Owner, name: str, thread_no: int) -> bool:
    """Whether this version is the one that waits to be indexed."""
    query = f"SELECT true FROM documents WHERE {_NAMED} AND thread_no = $4 AND indexing"
    return bool(await connection.fetchval(query, *owner, name, thread_no))


async def last_passage(connection: Connection, owner: Owner, version: int) -> StoredMessage | None:
    last = f"{SECONDARY} AND thread_no = $3 AND depth >= 0 ORDER BY depth DESC LIMIT 1"
    return next(iter(await select_messages(connection, owner, last, version)), None)


async def publish_version(
    connection: Connection, owner: Owner, name: str, passages: int
) -> int | None:
    """Shows the version that was indexed. Returns the earlier one, for the caller to retire."""
    query = f"SELECT thread_no, earlier_no FROM documents WHERE {_NAMED}"
    ((latest, earlier),) = await connection.fetch(query, *owner, name)
    query = (
        f"UPDATE documents SET (passages, indexing, earlier_no) = ($4, false, NULL) WHERE {_NAMED}"
    )
    await connection.execute(query, *owner, name, passages)
    query = f"DELETE FROM retired_versions WHERE {OWNED} AND thread_no = $3"
    await connection.execute(query, *owner, latest)
    return cast(int | None, earlier)


async def oldest_retired(connection: Connection, owner: Owner) -> tuple[int, float] | None:
    """Its thread, and how many seconds ago it was retired."""
    row = await connection.fetchrow(
        "SELECT thread_no, extract(epoch FROM clock_timestamp() - retired_at)::float8"
        f" FROM retired_versions WHERE {OWNED}"
        " AND retired_at IS NOT NULL ORDER BY retired_at LIMIT 1",
        *owner,
    )
    return (row[0], row[1]) if row else None


async def remove_passages(connection: Connection, owner: Owner, version: int, most: int) -> int:
    """Deletes some of a version's passages, and its thread with the last. Returns how many."""
    query = f"""
        SELECT seq FROM messages WHERE {SECONDARY} AND thread_no = $3 AND depth >= 0
        ORDER BY depth LIMIT $4
    """
    seqs = await fetch_column(connection, query, *owner, version, most)
    await connection.execute(f"DELETE FROM messages WHERE {OWNED} AND seq = ANY($3)", *owner, seqs)
    await note_removal(connection, owner, seqs)
    if len(seqs) < most:
        query = f"DELETE FROM threads WHERE {OWNED} AND thread_no = $3"
        await connection.execute(query, *owner, version)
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
            LATERAL (SELECT * FROM passages WHERE {OWNED} AND message_seq = m.seq OFFSET 0) p
            WHERE p.recipe = $4 LIMIT 1
        ) known
        """,
        *owner,
        list(hashes),
        recipe.name,
    )
    return {text_hash: (vector, word_bits) for text_hash, vector, word_bits in rows}
