"""Compresses message bodies as they age: plain, then LZ4, then Zstandard."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

import asyncpg
from prometheus_client import Counter
from pydantic import Field

from backstory.serving.settings import Settings
from backstory_memory.jobs.job import Job
from backstory_memory.storage.bodies import Codec, decode_body, encode_body
from backstory_memory.storage.database import Connection
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import Owner

TIERS_JOB = "tiers"
# How many of a thread's latest messages stay plain, and how many stay quick to read.
_PLAIN_MESSAGES, _LZ4_MESSAGES = 10, 100
# Bodies move when a thread's length passes a multiple of this.
_STEP = 10
_DELAY_SECONDS = 3
_BATCH_MESSAGES, _BATCH_BYTES = 200, 4 * 2**20
# Smaller savings aren't worth a new version of the row, and decompressing at every read.
_LEAST_SAVED_BYTES, _LEAST_SAVED_SHARE = 16, 0.1

_PLAIN_BYTES = Counter(
    "backstory_memory_tier_plain_bytes_total", "Text that aged into a tier, in bytes.", ["tier"]
)
_STORED_BYTES = Counter(
    "backstory_memory_tier_stored_bytes_total", "What that text takes in the tier.", ["tier"]
)
for _codec in (Codec.LZ4, Codec.ZSTANDARD):
    _PLAIN_BYTES.labels(_codec.name.lower())
    _STORED_BYTES.labels(_codec.name.lower())


class TierSettings(Settings):
    storage_tiers: bool = Field(True, description="Compresses the older messages of each thread.")


class _Body(NamedTuple):
    seq: int
    codec: int
    data: bytes
    plain_bytes: int


class Tiers:
    def __init__(self, settings: TierSettings) -> None:
        self._enabled = settings.storage_tiers

    async def after_append(
        self, connection: Connection, owner: Owner, appended: Sequence[StoredMessage]
    ) -> None:
        if not appended or not self._enabled:
            return
        before, after = appended[0].depth // _STEP * _STEP, appended[-1].depth + 1
        if after > _PLAIN_MESSAGES and after >= before + _STEP:
            # A waiting twin keeps its own, earlier, starting point.
            payload = {"thread_no": appended[0].thread_no, "length_before": before}
            key = str(appended[0].thread_no)
            await enqueue(connection, owner, TIERS_JOB, key, payload, _DELAY_SECONDS)

    async def run_job(self, job: Job) -> None:
        """Moves the bodies that have changed tier since the thread had `length_before` messages."""
        thread_no, before = job.payload["thread_no"], job.payload["length_before"]
        async with job.database.transaction(job.owner) as connection:
            length = await _thread_length(connection, job.owner, thread_no)
        oldest = range(before - _LZ4_MESSAGES, length - _LZ4_MESSAGES)
        older = range(max(before - _PLAIN_MESSAGES, oldest.stop), length - _PLAIN_MESSAGES)
        await _compress(job, thread_no, oldest, Codec.ZSTANDARD)
        await _compress(job, thread_no, older, Codec.LZ4)


async def _thread_length(connection: Connection, owner: Owner, thread_no: int) -> int:
    length: int | None = await connection.fetchval(
        """
        SELECT m.depth + 1 FROM threads t JOIN messages m USING (tenant, user_id)
        WHERE tenant = $1 AND user_id = $2 AND t.thread_no = $3 AND m.seq = t.head_seq
        """,
        *owner,
        thread_no,
    )
    return length or 0


async def _compress(job: Job, thread_no: int, depths: range, codec: Codec) -> None:
    after = (depths.start, 0)
    while after[0] < depths.stop:
        async with job.database.transaction(job.owner) as connection:
            rows = await _read_batch(connection, job.owner, thread_no, after, depths.stop, codec)
        if not rows:
            return
        bodies = await asyncio.to_thread(recode, rows, codec)
        if smaller := [(*job.owner, b.seq, b.codec, b.data) for b in bodies if b.codec == codec]:
            async with job.transaction() as connection:
                await connection.executemany(
                    "UPDATE messages SET codec = $4, body = $5"
                    " WHERE tenant = $1 AND user_id = $2 AND seq = $3 AND NOT deleted",
                    smaller,
                )
        _PLAIN_BYTES.labels(codec.name.lower()).inc(sum(body.plain_bytes for body in bodies))
        _STORED_BYTES.labels(codec.name.lower()).inc(sum(len(body.data) for body in bodies))
        after = (rows[-1]["depth"], rows[-1]["seq"])


async def _read_batch(
    connection: Connection,
    owner: Owner,
    thread_no: int,
    after: tuple[int, int],
    before_depth: int,
    codec: Codec,
) -> list[asyncpg.Record]:
    return await connection.fetch(
        """
        SELECT * FROM (
            SELECT seq, depth, codec, body,
                sum(length(body)) OVER (ORDER BY depth, seq) - length(body) AS bytes_before
            FROM messages
            WHERE tenant = $1 AND user_id = $2 AND thread_no = $3 AND depth >= $4 AND depth < $6
                AND (depth, seq) > ($4, $5) AND codec < $7 AND NOT deleted
            ORDER BY depth, seq LIMIT $8
        ) batch WHERE bytes_before < $9 ORDER BY depth, seq
        """,
        *owner,
        thread_no,
        *after,
        before_depth,
        codec,
        _BATCH_MESSAGES,
        _BATCH_BYTES,
    )


def recode(rows: Sequence[asyncpg.Record], codec: Codec) -> list[_Body]:
    """Each body in `codec` if that pays, and otherwise as it is."""
    bodies = []
    for row in rows:
        text = decode_body(row["codec"], row["body"])
        plain_bytes, data = len(text.encode()), encode_body(text, codec)
        least_saved = max(_LEAST_SAVED_BYTES, _LEAST_SAVED_SHARE * plain_bytes)
        pays = len(data) <= min(plain_bytes - least_saved, len(row["body"]))
        kept = _Body(row["seq"], row["codec"], row["body"], plain_bytes)
        bodies.append(kept._replace(codec=codec, data=data) if pays else kept)
    return bodies
