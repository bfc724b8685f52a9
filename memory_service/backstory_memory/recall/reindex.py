"""The jobs that keep the stored index whole: embed what waits, remake what is stale, and seal."""

import asyncio
import math
import time
from collections.abc import Sequence
from functools import partial

from prometheus_client import Counter

from backstory.errors import Unavailable
from backstory_memory.index.cutting import has_structure
from backstory_memory.index.segment import Segment, Span, pack
from backstory_memory.jobs.job import Handler, Job
from backstory_memory.jobs.runner import JobRunner
from backstory_memory.recall.embedding_server import SERVER_UNAVAILABLE
from backstory_memory.recall.indexer import EMBED_JOB, Indexer
from backstory_memory.storage import passages, reindexing, segments
from backstory_memory.storage.changes import log_change, log_messages
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.messages import StoredMessage, read_messages
from backstory_memory.storage.owners import COLLECTION_PREFIX, Owner, lock_owner, replace_epoch
from backstory_memory.storage.segments import EVERY_KEY, SEAL_JOB, SEGMENT_PASSAGES

REINDEX_JOB = "reindex"
# A migration queues it, for what the first release stored.
RECUT_JOB = "recut"
_EMBEDDED_IN_A_RUN, _WALKED_IN_A_RUN = 128, 512
# Each batch drops the user's cached index, so it shouldn't be small.
_REMADE_IN_A_RUN = 1000
# The sweep at start does the work. Later ones find what a replica with the old settings wrote
# during a rolling restart.
_SWEEP_SECONDS = 300
_ANNOUNCE_SECONDS, _LAPSE_SECONDS = 2, 15
_AWAY_SECONDS = 5

_REINDEXED = Counter(
    "backstory_memory_messages_reindexed_total", "Messages whose passages were made again."
)


class Reindexer:
    """While replicas differ in recipe, those with the newest work alone, or each would undo the
    others' work. Each run does one batch and queues the next, so that users take turns."""

    def __init__(self, database: Database, indexer: Indexer, runner: JobRunner) -> None:
        self._runner = runner
        self._database = database
        self._indexer = indexer
        self._recipe = indexer.recipe
        self._handlers = {
            EMBED_JOB: self._embed,
            REINDEX_JOB: self._remake,
            RECUT_JOB: self._recut,
            SEAL_JOB: self._seal,
        }
        self._swept_at = -math.inf

    async def start(self) -> None:
        await self._announce(is_starting=True)
        for kind, handler in self._handlers.items():
            self._runner.register(kind, partial(self._if_newest, handler))
        self._runner.every(_ANNOUNCE_SECONDS, self._sweep)

    async def _announce(self, *, is_starting: bool = False) -> bool:
        """Returns whether this replica's recipe is the newest."""
        async with self._database.all_owners_transaction() as connection:
            is_newest = await reindexing.announce_recipe(
                connection, self._recipe, _LAPSE_SECONDS, is_starting=is_starting
            )
        self._runner.declined = set() if is_newest else set(self._handlers)
        return is_newest

    async def _sweep(self) -> None:
        if not await self._announce():
            self._swept_at = -math.inf
        elif time.monotonic() > self._swept_at + _SWEEP_SECONDS:
            async with self._database.all_owners_transaction() as connection:
                stale = await reindexing.stale_owners(connection, self._recipe)
            for owner, recipe in stale:
                async with self._database.transaction(owner) as connection:
                    if await lock_owner(connection, owner, create=False):
                        waits = recipe == self._recipe.analysis
                        await enqueue(connection, owner, EMBED_JOB if waits else REINDEX_JOB)
            self._swept_at = time.monotonic()

    async def _if_newest(self, handler: Handler, job: Job) -> None:
        """A newer replica may have started since this one last looked."""
        wait = 0
        if await self._announce():
            try:
                await handler(job)
                return
            except Unavailable as failure:
                if failure.reason != SERVER_UNAVAILABLE:
                    raise
                # However long an embeddings server is away, that uses up no attempts.
                wait = _AWAY_SECONDS
        async with job.transaction() as connection:
            await enqueue(connection, job.owner, job.kind, payload=job.payload, delay_seconds=wait)

    async def _embed(self, job: Job) -> None:
        owner, recipe = job.owner, self._recipe
        async with self._database.transaction(owner, "repeatable_read") as connection:
            rows = await reindexing.unembedded_passages(
                connection, owner, recipe, _EMBEDDED_IN_A_RUN
            )
            messages = await read_messages(connection, owner, [row["message_seq"] for row in rows])
        if not rows:
            return
        said = {stored.seq: stored.message for stored in messages}
        texts = [(said[seq], start, finish, heading) for _, seq, start, finish, heading in rows]
        embedded = zip(rows, await self._indexer.embed(texts), strict=True)
        if not (by_key := {row["key"]: made for row, made in embedded if made[0]}):
            raise Unavailable("EMBEDDER_FAILED", "the embedder is failing; see the service's log")
        async with job.transaction() as connection:
            await reindexing.add_embeddings(connection, owner, recipe, by_key)
            await log_change(connection, owner, [(key, key) for key in by_key])
            await enqueue(connection, owner, EMBED_JOB)

    async def _recut(self, job: Job) -> None:
        """Walks once through a history that was cut as prose, and remakes what is not prose."""
        owner, after = job.owner, job.payload.get("after_seq", 0)
        async with self._database.transaction(owner) as connection:
            seqs = await reindexing.seqs_after(connection, owner, after, _WALKED_IN_A_RUN)
            walked = await read_messages(connection, owner, seqs)
        messages = await asyncio.to_thread(lambda: [m for m in walked if has_structure(m.message)])
        then = {"after_seq": seqs[-1]} if len(seqs) == _WALKED_IN_A_RUN else None
        await self._replace(job, messages, then)

    async def _remake(self, job: Job) -> None:
        owner = job.owner
        async with self._database.transaction(owner) as connection:
            seqs = await reindexing.stale_seqs(connection, owner, self._recipe, _REMADE_IN_A_RUN)
            messages = await read_messages(connection, owner, seqs)
        if messages:
            await self._replace(job, messages, {})

    async def _replace(
        self, job: Job, messages: Sequence[StoredMessage], then: dict[str, int] | None
    ) -> None:
        """Makes their passages again. With a payload for it, the job is `then` queued again."""
        owner = job.owner
        uncut = owner.user_id.startswith(COLLECTION_PREFIX)
        prepared = await self._indexer.prepare([one.message for one in messages], uncut=uncut)
        async with job.transaction() as connection:
            # A message that was deleted meanwhile must not get passages.
            held = await reindexing.delete_passages(connection, owner, [m.seq for m in messages])
            if remade := [
                one for one in zip(messages, prepared, strict=True) if one[0].seq in held
            ]:
                await self._indexer.store(connection, owner, remade)
                await log_messages(connection, owner, held)
                # A cached index can't follow: its rows may now have other terms, or other bounds.
                await replace_epoch(connection, owner)
            if then is not None:
                await enqueue(connection, owner, job.kind, payload=then)
        _REINDEXED.inc(len(remade))

    async def _seal(self, job: Job) -> None:
        owner, model = job.owner, self._recipe.model
        async with job.transaction() as connection:
            await segments.discard_others(connection, owner, model)
            sealed = await segments.list_segments(connection, owner, model)
            for gap in segments.gaps(sealed, EVERY_KEY):
                if packed := await self._pack(connection, owner, gap):
                    await segments.write_segment(connection, owner, model, *packed)
                    await enqueue(connection, owner, SEAL_JOB)
                    return

    async def _pack(
        self, connection: Connection, owner: Owner, gap: Span
    ) -> tuple[Span, Segment] | None:
        """The gap's first segment. The last gap is still growing, so it must fill one."""
        recipe, (low, high) = self._recipe, gap
        count = await passages.count_passages(connection, owner, gap, SEGMENT_PASSAGES)
        if not count or (count < SEGMENT_PASSAGES and high == EVERY_KEY[1]):
            return None
        rows = await passages.read_passages(connection, owner, recipe, [gap], SEGMENT_PASSAGES)
        span = low, rows[-1]["outline"]["key"] if count == SEGMENT_PASSAGES else high
        segment = await asyncio.to_thread(lambda: pack(passages.unpack(rows), recipe.dimensions))
        return span, segment
