"""Chooses where text is worked on, by how much of it there is."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from backstory.serving.worker import Worker

Result = TypeVar("Result")

# Less than the first is done faster than a thread can be handed it. More than the second would
# contend with the event loop for the interpreter's lock long enough to slow other users' reads.
_INLINE_BYTES, _THREAD_BYTES = 2000, 64_000

# One for the process, as asyncio has one pool of threads.
WORKER = Worker("analyses large texts")


async def work_on(size: int, function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)`, for about `size` bytes of text. All of it must pickle."""
    if size <= _INLINE_BYTES:
        return function(*arguments)
    if size <= _THREAD_BYTES:
        return await asyncio.to_thread(function, *arguments)
    return await WORKER.run(function, *arguments)
