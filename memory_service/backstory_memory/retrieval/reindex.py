"""Remakes the passages that lack vectors, or were made with another model or language."""

from prometheus_client import Counter

from backstory.errors import Unavailable
from backstory_memory.jobs.job import Job
from backstory_memory.jobs.runner import JobRunner
from backstory_memory.retrieval.indexer import REINDEX_JOB, Indexer
from backstory_memory.storage import passages
from backstory_memory.storage.database import Database
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.owners import lock_owner, replace_epoch

# Each batch drops the user's cached index, so it shouldn't be small.
_BATCH_PASSAGES = 1000
# The sweep at start does the work. Later ones find what a replica with the old settings wrote
# during a rolling restart.
_SWEEP_SECONDS = 300

_REINDEXED = Counter(
    "backstory_memory_messages_reindexed_total", "Messages whose passages were made again."
)


class Reindexer:
    def __init__(self, database: Database, indexer: Indexer) -> None:
        self._database = database
        self._indexer = indexer

    def register(self, runner: JobRunner) -> None:
        runner.register(REINDEX_JOB, self._reindex)
        runner.every(_SWEEP_SECONDS, self._queue_stale_owners)

    async def _queue_stale_owners(self) -> None:
        async with self._database.all_owners_transaction() as connection:
            owners = await passages.stale_owners(connection, self._indexer.recipe)
        for owner in owners:
            async with self._database.transaction(owner) as connection:
                if await lock_owner(connection, owner, create=False):
                    await enqueue(connection, owner, REINDEX_JOB)

    async def _reindex(self, job: Job) -> None:
        owner, recipe = job.owner, self._indexer.recipe
        async with self._database.transaction(owner) as connection:
            messages = await passages.stale_messages(connection, owner, recipe, _BATCH_PASSAGES)
        if not messages:
            return
        prepared = await self._indexer.prepare([stored.message for stored in messages])
        remade = [
            (stored, parts)
            for stored, parts in zip(messages, prepared, strict=True)
            if all(passage.vector for passage in parts)
        ]
        if not remade:
            raise Unavailable("EMBEDDER_FAILED", "the embedder is failing; see the service's log")
        async with job.transaction() as connection:
            # A message that was deleted meanwhile has no passages left, and must not get any.
            seqs = await passages.delete_passages(connection, owner, [s.seq for s, _ in remade])
            remade = [(stored, parts) for stored, parts in remade if stored.seq in seqs]
            await self._indexer.store(connection, owner, remade)
            await replace_epoch(connection, owner)
            await enqueue(connection, owner, REINDEX_JOB)
        _REINDEXED.inc(len(remade))
