"""One `backstory up`, with the reads and readings that the measures take of it."""

import asyncio
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil

from benchmarks.client import Gateway, Json
from tests.harness import MODEL, Stack
from tests.harness.servers import SERVER_KEY

# The gauge of pending jobs is refreshed every 5 seconds.
_GAUGE_AGE_SECONDS = 5.5
_JOBS_SECONDS = 1800
_FAST_SECONDS = 120
_IDLE_WAIT_SECONDS = 60
_GLANCE_SECONDS, _IDLE_SHARE = 0.25, 0.15


class NotCached(Exception):
    """A user's reads don't come to the fast path."""


class Replica:
    """It runs until `held` closes. With `beside`, it shares that one's database.

    With `tree` it runs the code in that folder, and not what is installed.
    """

    def __init__(
        self,
        held: ExitStack,
        upstream_url: str,
        beside: "Replica | None" = None,
        tree: Path | None = None,
    ) -> None:
        flags = ["--upstream", upstream_url, "--model", MODEL]
        if beside:
            flags += ["--database-url", beside.stack.database_url]
        self.tree, self.stack = tree, Stack(*flags, workers=None, server_key=SERVER_KEY)
        if tree:
            packages = (
                tree / name for name in ("", "gateway", "memory_service", "inference_service")
            )
            self.stack.command[:0] = ["env", f"PYTHONPATH={':'.join(map(str, packages))}"]
        held.enter_context(self.stack)
        self.gateway = held.enter_context(closing(Gateway(self.stack.http_url)))
        self._stack_of_postgres = (beside or self).stack
        self._find_processes()

    def restart(self) -> None:
        self.gateway.close()
        self.stack.restart()
        self._find_processes()

    def _find_processes(self) -> None:
        self._memory = list(map(psutil.Process, self.stack.service_pids("memory")))
        self._postgres = psutil.Process(self._stack_of_postgres.service_pid("postgres"))

    async def read(self, user: str, question: str, **options: object) -> tuple[Json, float]:
        reply, seconds = await self.gateway.context(user, question, **options)
        if reply["degraded"]:
            raise RuntimeError(f"a degraded reply spoils the run: {reply['degraded_reason']}")
        return reply, seconds

    async def load(self, user: str) -> None:
        """Returns once the user's reads take the fast path."""
        deadline = time.monotonic() + _FAST_SECONDS
        while time.monotonic() < deadline:
            reply, _ = await self.gateway.context(user, "Is the index ready?")
            if is_fast(reply):
                return
            await self.wait_until_idle()
        raise NotCached(f"not on the fast path after {_FAST_SECONDS} s")

    async def wait_for_jobs(self) -> None:
        await asyncio.sleep(_GAUGE_AGE_SECONDS)
        deadline = time.monotonic() + _JOBS_SECONDS
        while pending := self.stack.metric("backstory_memory_jobs_pending"):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{pending:.0f} jobs are still pending after {_JOBS_SECONDS} s")
            await asyncio.sleep(1)

    async def wait_until_idle(self) -> None:
        """Watches the processes from outside, which costs them nothing."""
        deadline = time.monotonic() + _IDLE_WAIT_SECONDS
        while time.monotonic() < deadline:
            before = sum(self.cpu_seconds())
            await asyncio.sleep(_GLANCE_SECONDS)
            if sum(self.cpu_seconds()) - before < _IDLE_SHARE * _GLANCE_SECONDS:
                return

    def cpu_seconds(self) -> tuple[float, float]:
        """Of the memory service, and of Postgres."""
        return sum(map(cpu_seconds, self._memory)), cpu_seconds(self._postgres)

    def resident_mib(self) -> float:
        return sum(worker.memory_info().rss for worker in self._memory) / 2**20

    def cache_mib(self) -> float:
        return self.stack.metric("backstory_memory_index_cache_bytes") / 2**20


def is_fast(reply: Json) -> bool:
    return reply["path"] == "PATH_FAST" and not reply["degraded"]


def cpu_seconds(process: psutil.Process) -> float:
    """With that of its children, whether running or ended."""
    seconds = sum(process.cpu_times()[:4])
    for child in process.children():
        with suppress(psutil.NoSuchProcess):
            seconds += sum(child.cpu_times()[:2])
    return seconds
