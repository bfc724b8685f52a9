"""Gives up early on work that may rightly take long, if Postgres itself has stopped answering."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from backstory.errors import Unavailable
from backstory_memory.storage.database import Database

_PATIENCE_SECONDS, _PROBE_SECONDS = 3, 4
Result = TypeVar("Result")


async def unless_frozen(database: Database, work: Coroutine[Any, Any, Result]) -> Result:
    async def watch() -> None:
        is_reachable = True
        with suppress(TimeoutError):
            while is_reachable:
                await asyncio.sleep(_PATIENCE_SECONDS)
                # `wait_for` can swallow the cancelling of this task.
                async with asyncio.timeout(_PROBE_SECONDS):
                    is_reachable = await database.is_reachable()
        limit.reschedule(0)

    try:
        async with asyncio.timeout(None) as limit:
            watching = asyncio.create_task(watch())
            try:
                return await work
            finally:
                watching.cancel()
    except TimeoutError:
        if not limit.expired():
            raise
        raise Unavailable(
            "DATABASE_UNAVAILABLE", "Postgres is not answering; check it, and retry", retry_after=1
        ) from None
