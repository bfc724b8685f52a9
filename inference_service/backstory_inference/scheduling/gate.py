"""Limits the requests that an upstream is given at once. Chat goes in before background jobs."""

import asyncio
import time
from bisect import insort
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from backstory_inference import metrics


@dataclass(eq=False)
class _Ticket:
    background: bool
    admitted: asyncio.Event = field(default_factory=asyncio.Event)


class Gate:
    """A running request can't be put back, so background jobs hold at most half of the slots."""

    def __init__(self, slots: int, *, sets_gauges: bool) -> None:
        self._slots = slots
        # The gauges describe the model that chats, and not the jobs' own server.
        self._sets_gauges = sets_gauges
        self._running: list[_Ticket] = []
        self._waiting: list[_Ticket] = []

    @asynccontextmanager
    async def slot(self, background: bool) -> AsyncIterator[None]:
        ticket, arrived_at = _Ticket(background), time.monotonic()
        insort(self._waiting, ticket, key=lambda waiting: waiting.background)
        try:
            self._admit()
            await ticket.admitted.wait()
            waited = time.monotonic() - arrived_at
            metrics.QUEUE_WAIT.labels(metrics.priority(background)).observe(waited)
            yield
        finally:
            (self._running if ticket.admitted.is_set() else self._waiting).remove(ticket)
            self._admit()

    def _admit(self) -> None:
        while self._waiting and len(self._running) < self._slots:
            jobs = sum(ticket.background for ticket in self._running)
            if self._waiting[0].background and 2 * jobs >= self._slots:
                break
            self._running.append(self._waiting.pop(0))
            self._running[-1].admitted.set()
        if self._sets_gauges:
            metrics.RUNNING.set(len(self._running))
            metrics.WAITING.set(len(self._waiting))
