"""Sealed segments: a row of arrays for each few thousand passages, ready to use as they are."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import asyncpg
import numpy as np
import zstandard
from numpy.typing import NDArray

from backstory_memory.index.index import Size
from backstory_memory.index.recipe import Recipe
from backstory_memory.index.segment import DATES, DETAIL, PLACE, Segment, Sketch, Span
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.owners import OWNED, Owner

Signs = asyncpg.BitString

SEAL_JOB = "seal"
SEGMENT_PASSAGES = 2048
EVERY_KEY: Span = 0, 2**63 - 1
# Lets a run of writes end first, so that it costs one seal.
_SEAL_DELAY_SECONDS = 3
# A directory's entry covers the terms with one top byte, which is a posting's top byte too.
_TOP_BYTES = np.arange(-128, 128)

# The owner's passages in a span, as a FROM clause: from $3 to $4, and from columns `low` to `high`.
_BETWEEN = f"passages WHERE {OWNED} AND passages_between(message_seq, part, {{}})"
PASSAGES_IN_SPAN = _BETWEEN.format("$3, $4")
PASSAGES_IN_SPANS = f"""
    unnest($3::bigint[], $4::bigint[]) AS span (low, high),
    LATERAL (SELECT * FROM {_BETWEEN.format("low, high")} OFFSET 0) p
"""


class Scanned(NamedTuple):
    """Part of a history's outline, with each row's Hamming distance from a question."""

    span: Span
    sketch: Sketch
    distances: NDArray[np.int16]


def gaps(sealed: Iterable[Span], within: Span) -> list[Span]:
    """The ranges that no segment covers, given theirs in order."""
    edges = [within[0], *(edge for low, high in sealed for edge in (low - 1, high + 1)), within[1]]
    return [(low, high) for low, high in zip(edges[::2], edges[1::2], strict=True) if low <= high]


async def request_seal(connection: Connection, owner: Owner) -> None:
    await enqueue(connection, owner, SEAL_JOB, delay_seconds=_SEAL_DELAY_SECONDS)


async def unseal(connection: Connection, owner: Owner, changed: Sequence[Span]) -> None:
    """Segments don't overlap, so each range touches a run of them, found by its first key."""
    status = await connection.execute(
        f"""
        DELETE FROM segments WHERE {OWNED} AND high >= ($3::bigint[])[1]
            AND ($4::bigint[])[width_bucket(high, $3)] >= low
        """,
        *owner,
        *zip(*changed, strict=True),
    )
    if status != "DELETE 0":
        await request_seal(connection, owner)


async def discard_others(connection: Connection, owner: Owner, model: str) -> None:
    await connection.execute(f"DELETE FROM segments WHERE {OWNED} AND model <> $3", *owner, model)


async def list_segments(connection: Connection, owner: Owner, model: str) -> dict[Span, Size]:
    """In order."""
    query = f"""
        SELECT low, high, passages, text_bytes, word_bytes, length(postings), octet_length(labels)
        FROM segments WHERE {OWNED} AND model = $3 ORDER BY high
    """
    rows = await connection.fetch(query, *owner, model)
    return {(low, high): Size(*size) for low, high, *size in rows}


async def write_segment(
    connection: Connection, owner: Owner, model: str, span: Span, segment: Segment
) -> None:
    """Under the owner's lock, which must have been held since its passages were read."""
    sketch = segment.sketch
    starts = [*sketch.postings.searchsorted(_TOP_BYTES << 56).tolist(), len(sketch.postings)]
    await connection.execute(
        """
        INSERT INTO segments
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, '{}', $14, $15, $16, $17)
        """,
        *owner,
        *span,
        model,
        len(sketch.places),
        len(segment.texts),
        len(segment.word_bits),
        sketch.speakers,
        *(array.tobytes() for array in (sketch.places, sketch.dates, sketch.postings)),
        [start * sketch.postings.itemsize for start in starts],
        segment.details.tobytes(),
        json.dumps(segment.labels),
        segment.codes.tobytes(),
        zstandard.compress(segment.texts.tobytes()),
    )
    # Apart, since Citus takes no subquery among an insert's values.
    await connection.execute(
        f"""
        UPDATE segments SET signs = ARRAY(
            SELECT CASE WHEN model = $5 THEN binary_quantize(embedding) END
            FROM {PASSAGES_IN_SPAN} ORDER BY message_seq, part
        ) WHERE {OWNED} AND high = $4
        """,
        *owner,
        *span,
        model,
    )


async def read_segment(
    database: Database, owner: Owner, recipe: Recipe, span: Span
) -> Segment | None:
    """None if it has been unsealed since it was listed."""
    async with database.transaction(owner) as connection:
        row = await connection.fetchrow(
            f"""
            SELECT speakers, places, dates, postings, details, labels, codes, texts, (
                SELECT string_agg(word_bits, '') FROM (
                    SELECT word_bits FROM {PASSAGES_IN_SPAN}
                    AND model = $5 ORDER BY message_seq, part
                ) embedded
            ) AS word_bits
            FROM segments WHERE {OWNED} AND (low, high, model) = ($3, $4, $5)
            """,
            *owner,
            *span,
            recipe.model,
        )
    if row is None:
        return None
    data = row["codes"], row["word_bits"] or b"", zstandard.decompress(row["texts"])
    return Segment(
        _sketch(row),
        np.frombuffer(row["details"], DETAIL),
        list(map(tuple, json.loads(row["labels"]))),
        *(np.frombuffer(part, np.uint8) for part in data),
    )


async def scan_segments(
    database: Database,
    owner: Owner,
    recipe: Recipe,
    terms: NDArray[np.int64],
    signs: Signs | None,
    *,
    with_dates: bool,
) -> list[Scanned]:
    """Each has the postings of these terms, and of some others."""
    entries = (np.unique(terms >> 24) - _TOP_BYTES[0] + 1).tolist()
    rows = await database.call("scan_segments", owner, recipe.model, entries, with_dates, signs)
    return [
        Scanned((row["low"], row["high"]), _sketch(row), np.frombuffer(row["distances"], ">i2"))
        for row in rows
    ]


def signs_of(vector: NDArray[np.float32]) -> Signs:
    return Signs.frombytes(np.packbits(vector > 0).tobytes(), len(vector))


def _sketch(row: asyncpg.Record) -> Sketch:
    places, dates = np.frombuffer(row["places"], PLACE), np.frombuffer(row["dates"], DATES)
    postings = np.frombuffer(row["postings"], np.int64)
    return Sketch(places, dates, postings, row["speakers"])
