"""What a handler is given."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.jobs import JobClaim, enqueue, is_held
from backstory_memory.storage.owners import Owner, lock_owner


class JobGone(Exception):
    """The job's user was erased, or another replica took the job over. Let it pass."""


@dataclass(frozen=True, slots=True)
class Job:
    kind: str
    payload: dict[str, Any]
    # Counts from 1.
    attempt: int
    is_last_attempt: bool
    claim: JobClaim
    database: Database

    @property
    def owner(self) -> Owner:
        return Owner(self.claim.tenant, self.claim.user_id)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        """A write under the owner's lock. Raises `JobGone` unless the job is still this run's.

        A user who was erased and came back reuses sequence numbers, so finding the owner or a
        message proves nothing. The job's row went with the user, and doesn't come back.
        """
        async with self.database.transaction(self.owner) as connection:
            await lock_owner(connection, self.owner, create=False)
            if not await is_held(connection, self.claim):
                raise JobGone
            yield connection

    async def put_off(self, seconds: float) -> None:
        """For a job that can't run for now. Its twin takes over, so no attempt is lost."""
        async with self.transaction() as connection:
            await enqueue(connection, self.owner, self.kind, delay_seconds=seconds)


# Returning finishes the job, and raising retries it. It may run again after a crash, so it must
# be idempotent. Long work does one batch, and queues its twin in the same transaction.
Handler = Callable[[Job], Awaitable[None]]
