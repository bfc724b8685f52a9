"""The rows that make messages searchable, one for each passage. Segments are packed from them."""

import struct
from collections.abc import Mapping, Sequence
from datetime import UTC
from itertools import islice

import asyncpg
import numpy as np
from google.protobuf.json_format import MessageToDict
from pgvector import HalfVector

from backstory.errors import Unavailable
from backstory.v1.search_pb2 import SearchFilter
from backstory_memory.index.analysis import Passage
from backstory_memory.index.arrays import Floats
from backstory_memory.index.index import Size
from backstory_memory.index.marks import Mark
from backstory_memory.index.recipe import Recipe
from backstory_memory.index.segment import Entry, Span, with_lead
from backstory_memory.storage.bodies import decode_body
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.owners import OWNED, SECONDARY, Owner
from backstory_memory.storage.segments import PASSAGES_IN_SPAN, PASSAGES_IN_SPANS
from backstory_memory.storage.threads import shown_thread_id

# Handling this many rows holds the event loop for a few milliseconds.
BATCH_ROWS = 200


async def insert_passages(
    connection: Connection, owner: Owner, recipe: Recipe, by_seq: Mapping[int, Sequence[Passage]]
) -> None:
    rows = (
        (*owner, seq, part, *one[:6], *embedding_columns(recipe, *one[6:8]), one.heading, one.call)
        for seq, passages in by_seq.items()
        for part, one in enumerate(passages)
    )
    while batch := list(islice(rows, BATCH_ROWS)):
        await connection.executemany(
            """
            INSERT INTO passages (
                tenant, user_id, message_seq, part, start, finish, traits, periods, terms, entities,
                recipe, model, embedding, word_bits, heading, call
            ) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)
            """,
            batch,
        )


def embedding_columns(recipe: Recipe, vector: bytes, word_bits: bytes) -> tuple[object, ...]:
    """`recipe`, `model`, `embedding` and `word_bits`."""
    if not vector:
        return recipe.analysis, None, None, b""
    halves = HalfVector.from_binary(struct.pack(">HH", recipe.dimensions, 0) + vector)
    return recipe.name, recipe.model, halves, word_bits


async def read_passages(
    source: Database | Connection, owner: Owner, recipe: Recipe, spans: Sequence[Span], most: int
) -> list[asyncpg.Record]:
    """The first passages of ranges that are in order, for `unpack`."""
    arguments = recipe.model, *zip(*spans, strict=True), most
    if isinstance(source, Database):
        return await source.call("read_passages", owner, *arguments)
    query = "SELECT * FROM read_passages($1, $2, $3, $4, $5, $6)"
    return await source.fetch(query, *owner, *arguments)


def unpack(rows: Sequence[asyncpg.Record]) -> list[Entry]:
    entries, text = [], ""
    for outline, key, agent, thread_id, metadata, accesses, start, finish, *rest in rows:
        call, heading, traits, vector, words, codec, body = rest
        if body is not None:
            text = decode_body(codec, body)
        label = agent, shown_thread_id(thread_id), metadata
        passage = start, traits, with_lead(text[start:finish], call, heading), vector, words
        entries.append(Entry._make((*outline, key, label, accesses, len(text), *passage)))
    return entries


async def count_passages(connection: Connection, owner: Owner, span: Span, most: int) -> int:
    query = f"SELECT count(*) FROM (SELECT 1 FROM {PASSAGES_IN_SPAN} LIMIT $5) first"
    count: int = await connection.fetchval(query, *owner, *span, most)
    return count


async def measure_passages(connection: Connection, owner: Owner, spans: Sequence[Span]) -> Size:
    """Estimates the passages' size, counting a character as a byte and leaving out labels."""
    (row,) = await connection.fetch(
        f"""
        SELECT count(*), sum(finish - start + length(heading) + length(call)),
            sum(length(word_bits)),
            2 * sum(length(terms) + length(entities))
        FROM {PASSAGES_IN_SPANS}
        """,
        *owner,
        [low for low, _ in spans],
        [high for _, high in spans],
    )
    return Size._make(total or 0 for total in (*row, 0))


async def scan_passages(
    database: Database,
    owner: Owner,
    model: str,
    spans: Sequence[Span],
    most: int,
    signs: asyncpg.BitString | None,
) -> list[asyncpg.Record]:
    """The last passages of the ranges, in order: each one's outline, and its Hamming distance."""
    edges = zip(*reversed(spans), strict=True)
    return (await database.call("scan_passages", owner, model, *edges, most, signs))[::-1]


async def compare_passages(
    database: Database, owner: Owner, model: str, keys: list[int], vector: Floats
) -> Floats:
    (row,) = await database.call("compare_passages", owner, model, keys, vector)
    return np.array(row["cosines"], np.float32)


async def read_marks(database: Database, owner: Owner) -> list[Mark]:
    rows = await database.call("read_marks", owner)
    if not rows:
        # An erase hides the marks too, and passages that were read before it still need theirs.
        async with database.transaction(owner) as connection:
            query = f"SELECT true FROM owners WHERE {OWNED}"
            if not await connection.fetchval(query, *owner):
                raise Unavailable("USER_BEING_ERASED", "this user was erased meanwhile; ask again")
    return [Mark(*row) for row in rows]


async def matching_seqs(connection: Connection, owner: Owner, wanted: SearchFilter) -> list[int]:
    since, until = (
        getattr(wanted, bound).ToDatetime(UTC) if wanted.HasField(bound) else None
        for bound in ("since", "until")
    )
    seqs: list[int] = await connection.fetchval(
        f"""
        SELECT ARRAY(
            SELECT seq FROM messages
            WHERE {OWNED} AND (active OR kept) AND NOT deleted
                AND (cardinality($3::text[] || $4::text[] || $9::text[]) = 0 OR thread_no IN (
                    SELECT thread_no FROM threads WHERE {OWNED}
                        AND (cardinality($3) = 0 OR agent = ANY($3))
                        AND (cardinality($4) = 0 OR thread_id = ANY($4))
                        AND thread_id <> ALL($9)
                ))
                AND (cardinality($5::text[]) = 0 OR role = ANY($5))
                AND created_at >= coalesce($6::timestamptz, '-infinity')
                AND created_at < coalesce($7::timestamptz, 'infinity')
                -- `@>` is quick, but also accepts a longer list or a wider object as a value.
                AND ($8::jsonb = '{{}}' OR (metadata @> $8 AND metadata || $8 = metadata))
        )
        """,
        *owner,
        list(wanted.agents),
        list(wanted.thread_ids),
        list(wanted.roles),
        since,
        until,
        MessageToDict(wanted.metadata),
        list(wanted.except_thread_ids),
    )
    return seqs


async def add_access_counts(connection: Connection, owner: Owner, times: Mapping[str, int]) -> None:
    """`times` is by message id, since a user who was erased meanwhile may have reused the seqs."""
    await connection.execute(
        f"""
        INSERT INTO access_counts
        SELECT $1, $2, m.seq, shown.times
        FROM unnest($3::uuid[], $4::integer[]) AS shown (id, times), LATERAL (
            SELECT seq FROM messages
            WHERE {SECONDARY} AND id = shown.id AND NOT deleted
            FOR KEY SHARE SKIP LOCKED
        ) m
        ON CONFLICT (tenant, user_id, message_seq)
        DO UPDATE SET times = least(access_counts.times + excluded.times, 1000000)
        """,
        *owner,
        *zip(*sorted(times.items()), strict=True),
    )


async def read_access_counts(connection: Connection, owner: Owner) -> list[list[int]]:
    """The seqs of the messages that have been recalled, and how often each was."""
    query = f"SELECT array_agg(message_seq), array_agg(times) FROM access_counts WHERE {OWNED}"
    (row,) = await connection.fetch(query, *owner)
    return [column or [] for column in row]
