"""Compresses message bodies as they age: plain, then LZ4, then Zstandard."""

import asyncio
from collections.abc import Sequence

from prometheus_client import Counter

from backstory_memory.jobs.job import Job
from backstory_memory.storage.bodies import (
    Body,
    Codec,
    decode_body,
    encode_body,
    read_bodies,
    write_bodies,
)
from backstory_memory.storage.database import Connection
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.threads import thread_length

TIERS_JOB = "tiers"
# How many of a thread's latest messages stay plain, and how many stay quick to read.
_PLAIN_MESSAGES, _LZ4_MESSAGES = 10, 100
# Bodies move when a thread's length passes a multiple of this.
_STEP = 10
_DELAY_SECONDS = 3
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


async def request_compression(
    connection: Connection, owner: Owner, appended: Sequence[StoredMessage]
) -> None:
    """Queues the job if these messages, all of one thread, age earlier ones into another tier."""
    before, after = appended[0].depth // _STEP * _STEP, appended[-1].depth + 1
    if after > _PLAIN_MESSAGES and after >= before + _STEP:
        # A waiting twin keeps its own, earlier, starting point.
        payload = {"thread_no": appended[0].thread_no, "length_before": before}
        key = str(appended[0].thread_no)
        await enqueue(connection, owner, TIERS_JOB, key, payload, _DELAY_SECONDS)


async def compress_thread(job: Job) -> None:
    """Moves the bodies that have changed tier since the thread had `length_before` messages."""
    thread_no, before = job.payload["thread_no"], job.payload["length_before"]
    async with job.database.transaction(job.owner) as connection:
        length = await thread_length(connection, job.owner, thread_no)
    oldest = range(before - _LZ4_MESSAGES, length - _LZ4_MESSAGES)
    older = range(max(before - _PLAIN_MESSAGES, oldest.stop), length - _PLAIN_MESSAGES)
    await _compress(job, thread_no, oldest, Codec.ZSTANDARD)
    await _compress(job, thread_no, older, Codec.LZ4)


async def _compress(job: Job, thread_no: int, depths: range, codec: Codec) -> None:
    after, tier = (depths.start, 0), codec.name.lower()
    while after[0] < depths.stop:
        async with job.database.transaction(job.owner) as connection:
            bodies = await read_bodies(connection, job.owner, thread_no, after, depths.stop, codec)
        if not bodies:
            return
        recoded, plain_bytes = await asyncio.to_thread(recode, bodies, codec)
        if smaller := [body for body in recoded if body.codec == codec]:
            async with job.transaction() as connection:
                await write_bodies(connection, job.owner, smaller)
        _PLAIN_BYTES.labels(tier).inc(plain_bytes)
        _STORED_BYTES.labels(tier).inc(sum(len(body.data) for body in recoded))
        after = bodies[-1].depth, bodies[-1].seq


def recode(bodies: Sequence[Body], codec: Codec) -> tuple[list[Body], int]:
    """Each body in `codec` if that pays, and otherwise as it is; and the size of their text."""
    recoded, total = [], 0
    for body in bodies:
        text = decode_body(body.codec, body.data)
        plain_bytes, data = len(text.encode()), encode_body(text, codec)
        least_saved = max(_LEAST_SAVED_BYTES, _LEAST_SAVED_SHARE * plain_bytes)
        pays = len(data) <= min(plain_bytes - least_saved, len(body.data))
        recoded.append(body._replace(codec=codec, data=data) if pays else body)
        total += plain_bytes
    return recoded, total
