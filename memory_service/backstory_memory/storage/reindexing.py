"""Finds the passages that wait for vectors or were made by another recipe, and replaces them."""

from collections.abc import Mapping, Sequence

import asyncpg

from backstory_memory.index.recipe import Recipe
from backstory_memory.index.segment import PART_BITS
from backstory_memory.storage.database import Connection, fetch_column
from backstory_memory.storage.owners import OWNED, SECONDARY, Owner
from backstory_memory.storage.passages import embedding_columns


async def announce_recipe(
    connection: Connection, recipe: Recipe, lapse_seconds: float, *, is_starting: bool
) -> bool:
    """Returns whether no replica that is still running has started since with another."""
    await connection.execute(
        """
        INSERT INTO recipes VALUES ($1, now(), now()) ON CONFLICT (name) DO UPDATE
        SET seen_at = now(), started_at = CASE WHEN $2 THEN now() ELSE recipes.started_at END
        """,
        recipe.name,
        is_starting,
    )
    newest = await connection.fetchval(
        "SELECT name FROM recipes WHERE seen_at > now() - make_interval(secs => $1)"
        " ORDER BY started_at DESC LIMIT 1",
        lapse_seconds,
    )
    return bool(newest == recipe.name)


async def stale_owners(connection: Connection, recipe: Recipe) -> list[tuple[Owner, str]]:
    """Each with a recipe, other than this, that some of their passages have."""
    # Unlike `<>`, two ranges can use the index, so this costs nothing when all is current.
    rows = await connection.fetch(
        "SELECT tenant, user_id, recipe FROM passages WHERE recipe < $1"
        " UNION SELECT tenant, user_id, recipe FROM passages WHERE recipe > $1",
        recipe.name,
    )
    return [(Owner(tenant, user_id), name) for tenant, user_id, name in rows]


async def stale_seqs(connection: Connection, owner: Owner, recipe: Recipe, most: int) -> list[int]:
    """The messages of the latest passages that another recipe made."""
    query = f"""
        SELECT message_seq FROM passages WHERE {OWNED} AND recipe NOT IN ($3, $4)
        ORDER BY message_seq DESC LIMIT $5
    """
    return await fetch_column(connection, query, *owner, recipe.name, recipe.analysis, most)


async def unembedded_passages(
    connection: Connection, owner: Owner, recipe: Recipe, most: int
) -> list[asyncpg.Record]:
    return await connection.fetch(
        f"SELECT message_seq << {PART_BITS} | part AS key, message_seq, start, finish, heading"
        f" FROM passages WHERE {SECONDARY} AND recipe = $3 LIMIT $4",
        *owner,
        recipe.analysis,
        most,
    )


async def add_embeddings(
    connection: Connection, owner: Owner, recipe: Recipe, by_key: Mapping[int, tuple[bytes, bytes]]
) -> None:
    query = f"""
        UPDATE passages SET (recipe, model, embedding, word_bits) = ($6, $7, $8, $9)
        WHERE {OWNED} AND message_seq = $3 AND part = $4 AND recipe IS NOT DISTINCT FROM $5
    """
    rows = [
        (*owner, *divmod(key, 2**PART_BITS), recipe.analysis, *embedding_columns(recipe, *made))
        for key, made in by_key.items()
    ]
    await connection.executemany(query, rows)


async def seqs_after(connection: Connection, owner: Owner, after: int, most: int) -> list[int]:
    query = f"SELECT seq FROM messages WHERE {OWNED} AND seq > $3 ORDER BY seq LIMIT $4"
    return await fetch_column(connection, query, *owner, after, most)


async def delete_passages(connection: Connection, owner: Owner, seqs: Sequence[int]) -> set[int]:
    """Returns those of the messages that still exist."""
    query = f"DELETE FROM passages WHERE {OWNED} AND message_seq = ANY($3)"
    await connection.execute(query, *owner, seqs)
    query = f"SELECT seq FROM messages WHERE {OWNED} AND seq = ANY($3) AND NOT deleted"
    return set(await fetch_column(connection, query, *owner, seqs))
