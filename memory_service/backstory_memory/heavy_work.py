"""Chooses where text is worked on, by how much of it there is."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any, TypeVar

from backstory.serving.worker import Worker

Item = TypeVar("Item")
Result = TypeVar("Result")

# Less than the first is done faster than a thread can be handed it. More than the second would
# contend with the event loop for the interpreter's lock long enough to slow other users' reads.
_INLINE_BYTES, _THREAD_BYTES = 2000, 64_000
_TURN_SECONDS = 0.002

# One for the process, as asyncio has one pool of threads.
WORKER = Worker("analyses large texts")


async def work_on(size: int, function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)`, for about `size` bytes of text. All of it must pickle."""
    if size <= _INLINE_BYTES:
        return function(*arguments)
    if size <= _THREAD_BYTES:
        return await asyncio.to_thread(function, *arguments)
    return await WORKER.run(function, *arguments)


async def giving_way(items: Iterable[Item]) -> AsyncIterator[Item]:
    """For a loop that is quick for each item, but may have many: other requests run meanwhile."""
    began = time.perf_counter()
    for item in items:
        yield item
        if time.perf_counter() - began > _TURN_SECONDS:
            # A bare yield would give another request only one of its many steps.
            await asyncio.sleep(_TURN_SECONDS / 2)
            began = time.perf_counter()
