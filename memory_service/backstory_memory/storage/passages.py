"""The rows that make messages searchable."""

import struct
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.json_format import MessageToDict
from pgvector import HalfVector

from backstory.v1.search_pb2 import SearchFilter
from backstory_memory.index.analysis import TERM
from backstory_memory.index.index import Passage, Source
from backstory_memory.index.marks import Mark
from backstory_memory.index.postings import term_weight
from backstory_memory.ranking.candidates import Statistics
from backstory_memory.ranking.question import Question
from backstory_memory.storage.bodies import decode_body
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import SECONDARY, Owner
from backstory_memory.storage.threads import CONTENT_THREAD_PREFIX

# A message as the SQL type `indexed_message` has it.
IndexedMessage = Any


class Recipe(NamedTuple):
    """What passages are made with."""

    model: str
    # Names the model, the language and the version of the analysis.
    name: str


async def insert_passages(
    connection: Connection,
    owner: Owner,
    recipe: Recipe,
    messages: Sequence[tuple[StoredMessage, Sequence[Passage]]],
) -> None:
    rows, postings = [], []
    for stored, passages in messages:
        day = stored.created_at.toordinal()
        for passage in passages:
            part, start, finish, _, traits, periods, terms, entities, vector, word_bits = passage
            made_by = (recipe.name, recipe.model, _halfvec(vector)) if vector else ("", None, None)
            place = (*owner, stored.seq, part, start, finish)
            rows.append((*place, traits, day, periods, *made_by, terms, entities, word_bits))
            length = len(terms) // TERM.itemsize
            for term, count in Counter(np.frombuffer(terms + entities, TERM).tolist()).items():
                postings.append((stored.seq, term, part, term_weight(count, length)))
    if rows:
        await connection.executemany(
            "INSERT INTO passages"
            " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)",
            rows,
        )
    if postings:
        await connection.execute(
            "INSERT INTO postings SELECT $1, $2, *"
            " FROM unnest($3::bigint[], $4::integer[], $5::integer[], $6::real[])",
            *owner,
            *zip(*postings, strict=True),
        )


def _halfvec(halves: bytes) -> HalfVector:
    return HalfVector.from_binary(struct.pack(">HH", len(halves) // 2, 0) + halves)


async def delete_passages(connection: Connection, owner: Owner, seqs: Sequence[int]) -> set[int]:
    """Return the messages that had any."""
    rows = await connection.fetch(
        "DELETE FROM passages WHERE tenant = $1 AND user_id = $2 AND message_seq = ANY($3)"
        " RETURNING message_seq",
        *owner,
        seqs,
    )
    return {row["message_seq"] for row in rows}


async def read_passages(
    database: Database, owner: Owner, recipe: Recipe, after_seq: int, through_seq: int, limit: int
) -> list[IndexedMessage]:
    return await database.call("read_passages", owner, recipe.model, after_seq, through_seq, limit)


async def pick_passages(
    database: Database,
    owner: Owner,
    recipe: Recipe,
    question: Question,
    *,
    allowed: list[int] | None,
    named: list[int],
    quota: int,
    scan: int,
) -> tuple[list[IndexedMessage], Statistics]:
    """Have Postgres choose candidates, among the `allowed` messages, and add the `named` ones."""
    terms, entities = question.terms.tolist(), question.entities.tolist()
    asked = question.vector, terms, entities, question.periods
    (row,) = await database.call(
        "pick_passages", owner, recipe.model, *asked, allowed, named, quota, scan
    )
    holders = dict(zip(terms + entities, row["holders"], strict=True))
    return row["picked"], Statistics(row["total"], holders)


def unpack(messages: Sequence[IndexedMessage]) -> list[tuple[Source, Passage]]:
    batch = []
    for *fields, codec, body, passages in sorted(messages, key=lambda message: message[0]):
        text = decode_body(codec, body)
        source = Source(len(text), *fields)
        if source.thread_id.startswith(CONTENT_THREAD_PREFIX):
            source = source._replace(thread_id="")
        for part, start, finish, *analysis in passages:
            batch.append((source, Passage(part, start, finish, text[start:finish], *analysis)))
    return batch


async def read_marks(database: Database, owner: Owner) -> list[Mark]:
    return [Mark(*row) for row in await database.call("read_marks", owner)]


async def matching_seqs(connection: Connection, owner: Owner, wanted: SearchFilter) -> list[int]:
    since, until = (
        getattr(wanted, bound).ToDatetime(UTC) if wanted.HasField(bound) else None
        for bound in ("since", "until")
    )
    seqs: list[int] = await connection.fetchval(
        """
        SELECT ARRAY(
            SELECT seq FROM messages
            WHERE tenant = $1 AND user_id = $2 AND active AND NOT deleted
                AND thread_no = ANY(ARRAY(
                    SELECT thread_no FROM threads WHERE tenant = $1 AND user_id = $2
                        AND (cardinality($3::text[]) = 0 OR agent = ANY($3))
                        AND (cardinality($4::text[]) = 0 OR thread_id = ANY($4))
                ))
                AND (cardinality($5::text[]) = 0 OR role = ANY($5))
                AND created_at >= coalesce($6::timestamptz, '-infinity')
                AND created_at < coalesce($7::timestamptz, 'infinity')
                AND coalesce(metadata, '{}') @> $8
        )
        """,
        *owner,
        list(wanted.agents),
        list(wanted.thread_ids),
        list(wanted.roles),
        since,
        until,
        MessageToDict(wanted.metadata),
    )
    return seqs


async def add_access_counts(connection: Connection, owner: Owner, times: Mapping[str, int]) -> None:
    """By message id, since a user who was erased meanwhile may have reused the seqs."""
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


async def stale_owners(connection: Connection, recipe: Recipe) -> list[Owner]:
    # Unlike `<>`, two ranges can use the index, so this costs nothing when all is current.
    rows = await connection.fetch(
        "SELECT tenant, user_id FROM passages WHERE recipe < $1"
        " UNION SELECT tenant, user_id FROM passages WHERE recipe > $1",
        recipe.name,
    )
    return [Owner(*row) for row in rows]


async def stale_messages(
    connection: Connection, owner: Owner, recipe: Recipe, passages: int
) -> list[StoredMessage]:
    """The messages of the latest stale passages, newest first."""
    rows = await connection.fetch(
        """
        SELECT * FROM messages WHERE tenant = $1 AND user_id = $2 AND seq = ANY(ARRAY(
            SELECT message_seq FROM passages
            WHERE tenant = $1 AND user_id = $2 AND recipe <> $3
            ORDER BY message_seq DESC LIMIT $4
        )) ORDER BY seq DESC
        """,
        *owner,
        recipe.name,
        passages,
    )
    return [StoredMessage.from_row(row) for row in rows]
