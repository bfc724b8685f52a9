"""Converts large JSON in other processes, so that it holds up nobody else's request.

A thread would not do: conversion is pure Python, or one long call into C, and either keeps the
interpreter's lock from the event loop.
"""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any, TypeVar

from google.protobuf.message import Message

from backstory.errors import Unavailable
from backstory_gateway.web import proto_json

Result = TypeVar("Result")

# Up to these, converting takes a millisecond or two, about as long as handing the work over.
_INLINE_BYTES = 256 * 2**10
_INLINE_VALUES = 400
_INLINE_REPLY_BYTES = 64 * 2**10
# Larger bodies have a process of their own, so that a long chat doesn't queue behind an import.
_HUGE_BYTES = 2**20
_NICENESS = 5


class Workers:
    """Two processes, each started when first needed."""

    def __init__(self) -> None:
        self._pools: dict[bool, ProcessPoolExecutor] = {}

    async def parse(self, parse: Callable[..., Result], body: bytes, *arguments: Any) -> Result:
        """`parse(body, *arguments)`. The function, its arguments and its result must pickle."""
        if len(body) <= _INLINE_BYTES and _most_values(body) <= _INLINE_VALUES:
            return parse(body, *arguments)
        return await self._run(len(body), parse, body, *arguments)

    async def dump(self, message: Message) -> bytes:
        if (size := message.ByteSize()) <= _INLINE_REPLY_BYTES:
            return proto_json.dump(message)
        return await self._run(size, proto_json.dump, message)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(cancel_futures=True)

    async def _run(self, size: int, function: Callable[..., Result], *arguments: Any) -> Result:
        is_huge = size > _HUGE_BYTES
        # The process may have died earlier, through no fault of this request.
        for _ in range(2):
            if is_huge not in self._pools:
                # gRPC's threads don't survive a fork.
                spawn = multiprocessing.get_context("spawn")
                self._pools[is_huge] = ProcessPoolExecutor(1, spawn, _start_worker)
            pool = self._pools[is_huge]
            try:
                return await asyncio.wrap_future(pool.submit(function, *arguments))
            except BrokenProcessPool:
                if self._pools.get(is_huge) is pool:
                    del self._pools[is_huge]
        raise Unavailable(
            "WORKER_DIED",
            "the process that converts large JSON ended, perhaps for lack of memory; "
            "send less at once, or give the gateway more",
        )


def _most_values(body: bytes) -> int:
    """Each JSON value follows one of these characters."""
    return len(body) - len(body.translate(None, b",[{"))


def _start_worker() -> None:
    os.nice(_NICENESS)
    # Ctrl-C reaches the whole process group, and the gateway still has requests to finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_gateway, daemon=True).start()


def _end_with_gateway() -> None:
    gateway = multiprocessing.parent_process()
    assert gateway
    gateway.join()
    os._exit(0)
