"""Latency, throughput and memory through the gateway, each beside the embedder's own speed."""

import asyncio
import time
from collections.abc import Sequence
from statistics import fmean, harmonic_mean

import psutil

from benchmarks.client import Gateway, Json
from benchmarks.floor import THREADS, Floor
from benchmarks.report import percentile_ms, print_table, progress
from benchmarks.scoring import count_tokens
from benchmarks.texts import Texts
from tests.harness import Stack
from tests.harness.bulk import multiply_history

_THREAD_MESSAGES = 100
_READS, _BLOCK = 400, 50
_USERS, _CLIENTS, _BUSY_SECONDS = 200, 32, 20
_INGEST_BLOCK = 500
_JOB_GAUGE_SECONDS = 5
Row = tuple[str, str, str]


class Speed:
    def __init__(self, stack: Stack, gateway: Gateway, texts: Texts) -> None:
        self._stack = stack
        self._gateway = gateway
        self._texts = texts
        self._floor = Floor()
        self._rows: list[Row] = []

    async def measure(self, largest: int) -> None:
        idle = self._resident_mib()
        self._add("Memory of the memory service, idle", f"{idle:.0f} MiB")
        await self._ingest("10k", 10_000)
        usual = await self._latency("10k", "10,000 messages")
        await self._after_writes("10k")
        await self._gateway.call("DeleteThread", user_id="10k", thread_id="written")
        await self._beside_an_import("10k", usual)
        await self._latency("10k", "10,000 messages, slow path", cached=False)
        await self._throughput()
        await self.seed("long", self._texts.long_messages(200))
        multiply_history(self._stack.database_url, "long", 10)
        await self._latency("long", "2,000 BEAM-sized messages")
        if largest:
            multiply_history(self._stack.database_url, "10k", largest // 10_000)
            self._stack.restart()
            await self._latency("user-0", "100 messages")
            before = self._resident_mib()
            large = await self._latency("10k", f"{largest:,} messages")
            each = (self._resident_mib() - before) * 10_000 / largest
            self._add(f"Memory for each 10,000 of {largest:,} cached messages", f"{each:.0f} MiB")
            self._add(f"p50 at {largest:,} against 10,000", "", f"{large / usual:.2f} times")
            await self._latency("10k", f"{largest:,} messages, slow path", cached=False)
        print_table("Speed", ("Measure", "Measured", "Against its baseline"), self._rows)

    async def seed(self, user: str, messages: Sequence[Json], prefix: str = "") -> float:
        started = time.perf_counter()
        for start in range(0, len(messages), _THREAD_MESSAGES):
            thread = messages[start : start + _THREAD_MESSAGES]
            await self._gateway.append(user, f"{prefix}-{start}", thread)
        return time.perf_counter() - started

    async def settle(self, user: str) -> None:
        """Waits for the user's index, and for the jobs that storing has queued."""
        while True:
            await asyncio.sleep(_JOB_GAUGE_SECONDS)
            reply, _ = await self._gateway.context(user, "ready?")
            is_busy = self._stack.metric("backstory_memory_jobs_pending")
            if reply["path"] == "PATH_FAST" and not is_busy:
                return

    async def _ingest(self, user: str, number: int) -> None:
        messages = self._texts.messages(number)
        texts, rates, seconds = [message["content"] for message in messages], [], 0.0
        for start in range(0, number, _INGEST_BLOCK):
            rates.append(self._floor.rate(texts[start : start + _THREAD_MESSAGES]))
            seconds += await self.seed(user, messages[start : start + _INGEST_BLOCK], f"{start}")
        own, rate = harmonic_mean(rates), number / seconds
        self._add(
            f"Batch ingest, {fmean(map(count_tokens, texts)):.0f} tokens a message",
            f"{rate:.0f} a second",
            f"{rate / own:.0%} of the embedder's {own:.0f} on {THREADS} threads",
        )

    async def _latency(self, user: str, title: str, cached: bool = True) -> float:
        await self.settle(user)
        questions = [self._texts.question() for _ in range(_READS if cached else _READS // 4)]
        floors, seconds = [], []
        # Turn about, since a shared machine's speed drifts.
        for start in range(0, len(questions), _BLOCK):
            block = questions[start : start + _BLOCK]
            floors += [self._floor.seconds(question) for question in block]
            seconds += [await self._read(user, question, cached) for question in block]
        floor = percentile_ms(floors, 50)
        p50, p95 = percentile_ms(seconds, 50), percentile_ms(seconds, 95)
        self._add(
            f"`AssembleContext`, {title}: p50, p95",
            f"{p50:.1f}, {p95:.1f} ms",
            f"{p50 / floor:.1f}, {p95 / floor:.1f} times the floor of {floor:.2f} ms",
        )
        return p50

    async def _after_writes(self, user: str) -> None:
        alone, after = [], []
        for _ in range(_READS // 2):
            await self._gateway.append(user, "written", self._texts.messages(1))
            after.append(await self._read(user, self._texts.question()))
            alone.append(await self._read(user, self._texts.question()))
        p50, usual = percentile_ms(after, 50), percentile_ms(alone, 50)
        self._add("A read just after a write, p50", f"{p50:.1f} ms", f"{p50 / usual:.2f} times")

    async def _beside_an_import(self, user: str, usual: float) -> None:
        await self.settle(user)
        batch = self._texts.messages(500)
        importing = asyncio.create_task(
            self._gateway.call("AppendMessages", user_id="heavy", thread_id="t", messages=batch)
        )
        seconds = []
        while not importing.done():
            seconds.append(await self._read(user, self._texts.question()))
        await importing
        p50 = percentile_ms(seconds, 50)
        self._add(
            "A read beside another's import, p50", f"{p50:.1f} ms", f"{p50 / usual:.2f} times"
        )

    async def _throughput(self) -> None:
        users = [f"user-{number}" for number in range(_USERS)]
        for user in users:
            await self.seed(user, self._texts.messages(25))
            multiply_history(self._stack.database_url, user, 4)
            await self._gateway.context(user, "ready?")
        await self.settle(users[-1])
        questions = [self._texts.question() for _ in range(1500)]
        before = self._floor.rate(questions)
        turns, end = iter(range(10**9)), time.perf_counter() + _BUSY_SECONDS

        async def client() -> None:
            while time.perf_counter() < end:
                await self._read(users[next(turns) % _USERS], self._texts.question())

        await asyncio.gather(*(client() for _ in range(_CLIENTS)))
        rate, own = next(turns) / _BUSY_SECONDS, fmean([before, self._floor.rate(questions)])
        self._add(
            f"Contexts, {_CLIENTS} clients over {_USERS} users",
            f"{rate:.0f} a second",
            f"{rate / own:.0%} of the {own:.0f} questions that {THREADS} threads embed",
        )

    async def _read(self, user: str, question: str, cached: bool = True) -> float:
        reply, seconds = await self._gateway.context(user, question, cached=cached)
        if reply["degraded"]:
            raise RuntimeError(f"a degraded reply spoils the run: {reply['degraded_reason']}")
        return seconds

    def _resident_mib(self) -> float:
        return psutil.Process(self._stack.service_pid("memory")).memory_info().rss / 2**20

    def _add(self, measure: str, measured: str, ratio: str = "") -> None:
        progress(f"{measure}: {measured} {ratio}")
        self._rows.append((measure, measured, ratio))
