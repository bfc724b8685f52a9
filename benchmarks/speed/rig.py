"""What the measures share: a server, a user who grows, the floor and the table of results."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from statistics import fmean, harmonic_mean

from benchmarks.client import Json
from benchmarks.floor import THREADS, Floor
from benchmarks.report import progress
from benchmarks.scoring import count_tokens
from benchmarks.speed.replica import Replica
from benchmarks.texts import Texts
from benchmarks.upstream import mock_upstream
from tests.harness import run_sql
from tests.harness.bulk import multiply_history

USER = "growing"
THREAD_MESSAGES = 100
_THREADS_A_FLOOR_SAMPLE = 5


class Rig:
    """The user has `usual` messages, then ten and a hundred times that. `ingested` are embedded."""

    def __init__(self, held: ExitStack, texts: Texts, usual: int, ingested: int) -> None:
        self.texts = texts
        self.usual, self.large, self.largest = usual, 10 * usual, 100 * usual
        self.ingested = ingested
        self.messages = 0
        self.message_bytes = self.message_tokens = 0.0
        self.rows: list[tuple[str, str, str]] = []
        self.floor = Floor()
        self._upstream_url = held.enter_context(mock_upstream())
        self.replica = Replica(held, self._upstream_url)
        self.gateway = self.replica.gateway

    def another_replica(self, held: ExitStack) -> Replica:
        """On the same database, with nothing cached."""
        return Replica(held, self._upstream_url, beside=self.replica)

    def add(self, measure: str, measured: str, ratio: str = "") -> None:
        progress(f"{measure}: {measured} | {ratio}")
        self.rows.append((measure, measured, ratio))

    def sql(self, statement: str) -> str:
        return run_sql(statement, self.replica.stack.database_url)

    def ingested_threads(self) -> list[str]:
        """The user's oldest threads, oldest first."""
        return [f"thread-{start}" for start in range(0, self.ingested, THREAD_MESSAGES)]

    async def seed(self, user: str, messages: Sequence[Json]) -> None:
        for start in range(0, len(messages), THREAD_MESSAGES):
            thread = messages[start : start + THREAD_MESSAGES]
            await self.gateway.append(user, f"thread-{start}", thread)

    def multiply(self, user: str, times: int) -> None:
        multiply_history(self.replica.stack.database_url, user, times)

    async def grow(self, messages: int) -> None:
        """Brings the user to this many messages at least, and leaves no work behind."""
        if not self.messages:
            await self._ingest()
        if self.messages < messages:
            progress(f"Copying up to {messages:,} messages")
            self.multiply(USER, messages // self.messages)
            self.messages = messages
            progress("Waiting for jobs")
            await self.replica.wait_for_jobs()
            # Or else autovacuum would work through the copies during a measure.
            progress("Vacuuming")
            self.sql("VACUUM ANALYZE")

    async def _ingest(self) -> None:
        progress(f"Ingesting {self.ingested:,} messages")
        texts, rates, seconds = [], [], 0.0
        for number, thread in enumerate(self.ingested_threads()):
            messages = self.texts.messages(THREAD_MESSAGES)
            texts += [message["content"] for message in messages]
            if number % _THREADS_A_FLOOR_SAMPLE == 0:
                rates.append(self.floor.rate(texts[-THREAD_MESSAGES:]))
            started = time.perf_counter()
            await self.gateway.append(USER, thread, messages)
            seconds += time.perf_counter() - started
        self.messages = len(texts)
        self.message_bytes = fmean(len(text.encode()) for text in texts)
        self.message_tokens = fmean(map(count_tokens, texts))
        own, rate = harmonic_mean(rates), len(texts) / seconds
        self.add(
            f"Batch ingest, {self.message_tokens:.0f} tokens a message",
            f"{rate:.0f} a second",
            f"{rate / own:.0%} of the embedder's {own:.0f} on {THREADS} threads",
        )
        await self.replica.wait_for_jobs()
