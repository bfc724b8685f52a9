"""Runs long work in another process, so that it holds up nobody else's request.

A thread would not do for pure Python, or for one long call into C: either keeps the interpreter's
lock from the event loop.
"""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any, TypeVar

from backstory.errors import Unavailable

Result = TypeVar("Result")

_NICENESS = 5


class Worker:
    """One process, which is started when first needed."""

    def __init__(self, purpose: str) -> None:
        self._purpose = purpose
        self._pool: ProcessPoolExecutor | None = None

    async def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """The function, its arguments and its result must pickle."""
        # The process may have died earlier, through no fault of this request.
        for _ in range(2):
            # gRPC's threads don't survive a fork.
            spawn = multiprocessing.get_context("spawn")
            pool = self._pool = self._pool or ProcessPoolExecutor(1, spawn, _start_worker)
            try:
                return await asyncio.wrap_future(pool.submit(function, *arguments))
            except BrokenProcessPool:
                if self._pool is pool:
                    self._pool = None
        raise Unavailable(
            "WORKER_DIED",
            f"the process that {self._purpose} ended, perhaps for lack of memory; "
            "send less at once, or give the service more",
        )

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    os.nice(_NICENESS)
    # Ctrl-C reaches the whole process group, and the service still has requests to finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_service, daemon=True).start()


def _end_with_service() -> None:
    service = multiprocessing.parent_process()
    assert service
    service.join()
    os._exit(0)
