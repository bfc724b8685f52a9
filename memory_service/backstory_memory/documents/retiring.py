"""Takes a document's version out of recall at once, and out of Postgres a little later."""

from backstory_memory.jobs.job import Job
from backstory_memory.storage.database import Connection
from backstory_memory.storage.documents import oldest_retired, remove_passages, retire_version
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.owners import Owner

PURGE_JOB = "purge_documents"
# Far longer than a read takes. One that began before the version was retired still needs its rows.
_GRACE_SECONDS = 30
# In passages. A version counts for some more, so that a run of tiny ones is short too.
_BATCH, _PER_VERSION = 2000, 20


async def retire(connection: Connection, owner: Owner, *thread_nos: int | None) -> None:
    """Call it under the collection's lock."""
    for thread_no in thread_nos:
        if thread_no is not None:
            await retire_version(connection, owner, thread_no)
            await enqueue(connection, owner, PURGE_JOB, delay_seconds=_GRACE_SECONDS)


async def purge(job: Job) -> None:
    room = _BATCH
    async with job.transaction() as connection:
        while oldest := await oldest_retired(connection, job.owner):
            thread_no, age = oldest
            if age < _GRACE_SECONDS or room <= 0:
                wait = max(_GRACE_SECONDS - age, 0)
                await enqueue(connection, job.owner, PURGE_JOB, delay_seconds=wait)
                return
            room -= _PER_VERSION + await remove_passages(connection, job.owner, thread_no, room)
