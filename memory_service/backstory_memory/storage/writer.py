"""One writer for each owner, so that concurrent writes share a commit instead of a lock queue."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from prometheus_client import Histogram

from backstory.errors import BackstoryError, ResourceExhausted, Unavailable
from backstory.serving.call import waiting_for
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.owners import Owner, lock_owner

Result = TypeVar("Result")
Work = Callable[[Connection], Awaitable[Result]]

_MAX_WAITING = 1024
_MAX_SHARING = 32

_WRITES_PER_COMMIT = Histogram(
    "backstory_memory_writes_per_commit",
    "How many writes shared a transaction.",
    buckets=(1, 2, 4, 8, 16, _MAX_SHARING),
)


@dataclass(slots=True)
class _Write:
    work: Work[Any]
    creates_owner: bool
    outcome: asyncio.Future[Any]


class Writer:
    def __init__(self, database: Database, after_commit: Callable[[], None]) -> None:
        self._database = database
        self._after_commit = after_commit
        self._queues: dict[Owner, deque[_Write]] = {}
        self._drains: set[asyncio.Task[None]] = set()

    async def write(
        self, owner: Owner, work: Work[Result], *, creates_owner: bool = False
    ) -> Result:
        """Runs `work` under the owner's lock, in order, and returns once it is committed.

        Work that has started is finished even if its caller is cancelled.
        """
        if owner not in self._queues:
            self._queues[owner] = deque()
            drain = asyncio.create_task(self._drain(owner))
            self._drains.add(drain)
            drain.add_done_callback(self._drains.discard)
        if len(self._queues[owner]) >= _MAX_WAITING:
            raise ResourceExhausted(
                "WRITE_QUEUE_FULL",
                f"{_MAX_WAITING} writes for this user are waiting; retry, or send larger batches",
                retry_after=1,
            )
        outcome: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._queues[owner].append(_Write(work, creates_owner, outcome))
        with waiting_for("Postgres"):
            return await outcome

    async def _drain(self, owner: Owner) -> None:
        queue = self._queues[owner]
        try:
            while queue:
                taken = [queue.popleft() for _ in range(min(len(queue), _MAX_SHARING))]
                if batch := [write for write in taken if not write.outcome.done()]:
                    await self._settle(owner, batch)
        finally:
            del self._queues[owner]

    async def _settle(self, owner: Owner, batch: list[_Write]) -> None:
        try:
            outcomes = await self._commit(owner, batch)
        except Exception as failure:
            # One write's fault must not fail the others. After an outage the commit may have
            # happened, so only the callers, with their retry keys, can try again.
            if len(batch) > 1 and not isinstance(failure, Unavailable):
                for write in batch:
                    await self._settle(owner, [write])
                return
            outcomes = [failure] * len(batch)
        for write, outcome in zip(batch, outcomes, strict=True):
            if write.outcome.done():
                continue
            if isinstance(outcome, Exception):
                write.outcome.set_exception(outcome)
            else:
                write.outcome.set_result(outcome)

    async def _commit(self, owner: Owner, batch: list[_Write]) -> list[Any]:
        async with self._database.transaction(owner) as connection:
            await lock_owner(connection, owner, create=any(w.creates_owner for w in batch))
            if len(batch) == 1:
                outcomes = [await batch[0].work(connection)]
            else:
                outcomes = [await _in_savepoint(connection, write) for write in batch]
        _WRITES_PER_COMMIT.observe(len(batch))
        self._after_commit()
        return outcomes


async def _in_savepoint(connection: Connection, write: _Write) -> Any:
    try:
        async with connection.transaction():
            return await write.work(connection)
    except BackstoryError as refusal:
        return refusal
