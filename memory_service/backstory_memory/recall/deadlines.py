"""Deadlines that catch a stalled Postgres, and don't make a merely busy machine forgetful."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any, NamedTuple, TypeVar

from backstory.errors import Unavailable
from backstory_memory.recall.breaker import Breaker
from backstory_memory.storage.database import Database

Result = TypeVar("Result")

# All count in deadlines: how far one of the server's stretches, how long a ping may take, and
# how long a query may take while pings are answered.
_STRETCH, _PING, _LONGEST = 5, 20, 100


class Deadline(NamedTuple):
    # 0 means none.
    seconds: float
    # The server's deadlines stretch. One that the caller gave doesn't.
    stretches: bool


class Late(Unavailable):
    """The work missed its deadline, though Postgres may be well."""


async def finishes(work: asyncio.Future[Any], deadline: Deadline, times: int = _STRETCH) -> bool:
    """Cancels nothing. It counts timers, so one that a busy process serves late counts once."""
    for _ in range(times if deadline.stretches else 1):
        if work.done() or (await asyncio.wait([work], timeout=deadline.seconds or None))[0]:
            return True
    return False


class DatabaseWatch:
    """Runs reads under a deadline and the breaker."""

    def __init__(self, database: Database) -> None:
        self.breaker = Breaker("database")
        self._database = database
        self._ping: asyncio.Task[bool] | None = None

    async def run(self, read: Coroutine[Any, Any, Result], deadline: Deadline) -> Result:
        """Raises `Unavailable` if Postgres fails or stalls, which the breaker counts, or `Late`."""
        work = None
        try:
            async with self.breaker.guard():
                work = asyncio.create_task(read)
                if await self._outlasts(work, deadline):
                    return work.result()
                # Neither a success nor a failure of Postgres.
                raise TimeoutError
        except TimeoutError:
            raise Late(
                "READ_LATE", "the read missed its deadline; retry, or raise slow_deadline_ms"
            ) from None
        finally:
            if work is None:
                read.close()
            else:
                work.cancel()
                # A read that was given up may still fail, which is no longer news.
                work.add_done_callback(lambda ended: ended.cancelled() or ended.exception())

    def close(self) -> None:
        if self._ping:
            self._ping.cancel()

    async def _outlasts(self, work: asyncio.Task[Any], deadline: Deadline) -> bool:
        give_up = time.monotonic() + _LONGEST * deadline.seconds
        while not (await asyncio.wait([work], timeout=deadline.seconds or None))[0]:
            if not deadline.stretches or time.monotonic() > give_up:
                return False
            if self._ping is None or self._ping.done():
                self._ping = asyncio.create_task(self._database.is_reachable())
            ping = self._ping
            either = asyncio.create_task(asyncio.wait([work, ping], return_when="FIRST_COMPLETED"))
            try:
                await finishes(either, deadline, _PING)
            finally:
                either.cancel()
            if not work.done() and not (ping.done() and ping.result()):
                raise Unavailable(
                    "DATABASE_UNAVAILABLE", "Postgres is not answering in time; check it, and retry"
                )
        return True
