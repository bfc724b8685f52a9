"""Finds the passages that wait for vectors or were made by another recipe, and replaces them."""

from collections.abc import Mapping, Sequence

import asyncpg

from backstory_memory.index.recipe import Recipe
from backstory_memory.index.segment import LAST_PART, PART_BITS
from backstory_memory.storage.database import Connection
from backstory_memory.storage.owners import SECONDARY, Owner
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
    rows = await connection.fetch(
        "SELECT message_seq FROM passages WHERE tenant = $1 AND user_id = $2"
        " AND recipe NOT IN ($3, $4) ORDER BY message_seq DESC LIMIT $5",
        *owner,
        recipe.name,
        recipe.analysis,
        most,
    )
    return [row[0] for row in rows]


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
    connection: Connection,
    owner: Owner,
    recipe: Recipe,
    by_key: Mapping[int, tuple[bytes, bytes]],
) -> None:
    await connection.executemany(
        """
        UPDATE passages
        SET (recipe, model, embedding, word_bits) = ($6, $7, $8, $9)
        WHERE tenant = $1 AND user_id = $2 AND message_seq = $3 AND part = $4
            AND recipe IS NOT DISTINCT FROM $5
        """,
        [
            (
                *owner,
                key >> PART_BITS,
                key & LAST_PART,
                recipe.analysis,
                *embedding_columns(recipe, *made),
            )
            for key, made in by_key.items()
        ],
    )


async def seqs_after(connection: Connection, owner: Owner, after: int, most: int) -> list[int]:
    query = "SELECT seq FROM messages WHERE tenant = $1 AND user_id = $2 AND seq > $3"
    rows = await connection.fetch(f"{query} ORDER BY seq LIMIT $4", *owner, after, most)
    return [row["seq"] for row in rows]


async def delete_passages(connection: Connection, owner: Owner, seqs: Sequence[int]) -> set[int]:
    """Returns those of the messages that still exist."""
    mine = "tenant = $1 AND user_id = $2"
    query = f"DELETE FROM passages WHERE {mine} AND message_seq = ANY($3)"
    await connection.execute(query, *owner, seqs)
    query = f"SELECT seq FROM messages WHERE {mine} AND seq = ANY($3) AND NOT deleted"
    return {row["seq"] for row in await connection.fetch(query, *owner, seqs)}
