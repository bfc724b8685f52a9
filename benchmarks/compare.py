"""Times this checkout against an earlier commit. Both run at once, and take turns at the work."""

import argparse
import asyncio
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count
from pathlib import Path
from statistics import fmean, median

import psutil
import uvloop

from benchmarks.client import Json
from benchmarks.datasets import read_sets
from benchmarks.report import print_table, progress
from benchmarks.speed.contexts import THREAD_BUDGET
from benchmarks.speed.footprint import table_bytes
from benchmarks.speed.replica import Replica, is_fast
from benchmarks.speed.rig import THREAD_MESSAGES, USER
from benchmarks.speed.sizes import add_size_arguments, sizes
from benchmarks.speed.turns import LARGE, SMALL, tool_turn
from benchmarks.texts import Texts
from benchmarks.upstream import mock_upstream
from tests.harness import run_sql

_CHECKOUT = Path(__file__).parents[1]
_CHAT = "/v1/chat/completions"
_READS, _SLOW_READS, _READS_A_THREAD, _TURNS, _TOOL_TURNS = 200, 40, 10, 20, 7
_USERS, _ROUNDS, _BUSY_SECONDS = 32, 3, 3
_GLANCE_SECONDS, _MOST_GLANCES = 0.05, 20
_HURRY_JOBS = """
UPDATE backstory.jobs SET run_at = now() WHERE NOT started AND failed_at IS NULL;
SELECT count(*) FROM backstory.jobs WHERE failed_at IS NULL
"""
# Each commit copies a history with its own code, which knows its tables.
_MULTIPLY = """
import sys
from tests.harness.bulk import multiply_history
multiply_history(sys.argv[1], sys.argv[2], int(sys.argv[3]))
"""

Work = Callable[[Replica], Awaitable[object]]


class Comparison:
    """`sides` holds the earlier commit's server, and then this checkout's."""

    def __init__(self, sides: Sequence[Replica], texts: Texts, usual: int, ingested: int) -> None:
        self.sides, self.texts, self.usual, self.ingested = sides, texts, usual, ingested
        self.messages = 0
        self.rows: list[tuple[str, ...]] = []

    async def contexts(self) -> None:
        await self._grow(self.usual)
        await self._reads("empty thread")
        await self._reads(f"a growing thread of 100, budget {THREAD_BUDGET:,}", grows=True)
        await self._reads("slow path", cached=False)

    async def turns(self) -> None:
        await self._grow(self.usual)
        spent = [0.0, 0.0]
        for number in range(_ROUNDS):
            questions = [self.texts.sentence_run() for _ in range(_TURNS)]
            for at, side in enumerate(self.sides):
                await side.load(USER)
                before, history = side.cpu_seconds()[0], list[Json]()
                for question in questions:
                    history.append({"role": "user", "content": question})
                    chat = {"user": USER, "thread_id": f"chat-{number}", "messages": history}
                    reply = await side.gateway.post(_CHAT, {"model": "default", **chat})
                    history.append(reply["choices"][0]["message"])
                await _finish_jobs(side)
                spent[at] += 1000 * (side.cpu_seconds()[0] - before) / _TURNS / _ROUNDS
        self._add("A chat turn's CPU in the memory service, with its jobs, ms", spent)
        for size in SMALL, LARGE:
            turns = [tool_turn(self.texts, f"tool-{size}-{n}", size) for n in range(_TOOL_TURNS)]
            steps = [(partial(_post, turn), partial(_erase, turn["user"])) for turn in turns]
            seconds, cpu = await self._turn_about(steps)
            self._add(
                f"A turn with a tool result of {size // 1000} KB, p50, ms", _p50(seconds), cpu
            )

    async def throughput(self) -> None:
        users = [f"user-{number}" for number in range(_USERS)]
        each = self.usual // 100
        for user in users:
            messages = self.texts.messages(each)
            for side in self.sides:
                await side.gateway.append(user, "t", messages)
        for side in self.sides:
            await _finish_jobs(side)
            for user in users:
                await side.load(user)
        rates: list[list[float]] = [[], []]

        async def client(side: Replica, user: str, until: float, done: "count[int]") -> None:
            while time.perf_counter() < until:
                await side.read(user, self.texts.question())
                next(done)

        for _ in range(_ROUNDS):
            for side, of_side in zip(self.sides, rates, strict=True):
                done, started = count(), time.perf_counter()
                until = started + _BUSY_SECONDS
                await asyncio.gather(*(client(side, user, until, done) for user in users))
                of_side.append(next(done) / (time.perf_counter() - started))
        self._add(f"Contexts a second, {_USERS} users of {each} messages", list(map(fmean, rates)))

    async def large(self) -> None:
        await self._grow(10 * self.usual)
        await self._reads("empty thread")
        await self._reads("slow path", cached=False)

    async def million(self) -> None:
        await self._grow(100 * self.usual)
        await self._reads("empty thread")

    async def _grow(self, messages: int) -> None:
        if not self.messages:
            await self._ingest()
        if self.messages < messages:
            progress(f"Copying up to {messages:,} messages")
            for side in self.sides:
                _multiply(side, messages // self.messages)
                await _finish_jobs(side)
                run_sql("VACUUM ANALYZE", side.stack.database_url)
            self.messages = messages

    async def _ingest(self) -> None:
        empty = [sum(table_bytes(side).values()) for side in self.sides]
        steps = [
            (partial(_append, f"thread-{number}", self.texts.messages(THREAD_MESSAGES)), _rest)
            for number in range(self.ingested // THREAD_MESSAGES)
        ]
        seconds, cpu = await self._turn_about(steps)
        self.messages = self.ingested
        self._add("Batch ingest, a second", [self.messages / sum(one) for one in seconds], cpu)
        for side in self.sides:
            await _finish_jobs(side)
        full = [sum(table_bytes(side).values()) for side in self.sides]
        grown = [(now - then) / self.messages for now, then in zip(full, empty, strict=True)]
        self._add("Disk for a message, bytes", grown)

    async def _reads(self, title: str, *, cached: bool = True, grows: bool = False) -> None:
        """A thread that `grows` gains an exchange after each read, so no window is read twice."""

        async def read(question: str, options: Json, side: Replica) -> None:
            reply, _ = await side.read(USER, question, cached=cached, **options)
            if is_fast(reply) != cached:
                progress(f"A read of {side.tree} took the other path")

        steps: list[tuple[Work, Work]] = []
        for number in range(_READS if cached else _SLOW_READS):
            thread = f"thread-{number // _READS_A_THREAD % (self.ingested // THREAD_MESSAGES)}"
            options = {"thread": thread, "budget": THREAD_BUDGET} if grows else {}
            then = partial(_append, thread, self.texts.messages(2)) if grows else _rest
            steps.append((partial(read, self.texts.question(), options), then))
        for side in self.sides:
            await side.load(USER)
            await _finish_jobs(side)
        seconds, cpu = await self._turn_about(steps)
        self._add(f"A context, {self.messages:,} messages, {title}, p50, ms", _p50(seconds), cpu)

    async def _turn_about(
        self, steps: Sequence[tuple[Work, Work]]
    ) -> tuple[list[list[float]], list[float]]:
        """Each side's seconds for each step's first part, and its processes' CPU time in them."""
        seconds: list[list[float]] = [[], []]
        cpu = [0.0, 0.0]
        parts = [psutil.Process(side.stack.pid).children(recursive=True) for side in self.sides]
        for number, (timed, then) in enumerate(steps):
            for at in (0, 1) if number % 2 else (1, 0):
                before, started = _cpu_seconds(parts[at]), time.perf_counter()
                await timed(self.sides[at])
                seconds[at].append(time.perf_counter() - started)
                cpu[at] += sum(s - before[pid] for pid, s in _cpu_seconds(parts[at]).items())
                await then(self.sides[at])
                if then is not _rest:
                    await _settle(parts[at])
        return seconds, cpu

    def _add(self, measure: str, figures: Sequence[float], cpu: Sequence[float] = ()) -> None:
        then, now = figures
        ratios = f"{now / then:.2f}", f"{cpu[1] / cpu[0]:.2f}" if cpu else ""
        self.rows.append((measure, f"{then:,.1f}", f"{now:,.1f}", *ratios))
        progress(" | ".join(self.rows[-1]))


_GROUPS = "contexts", "turns", "throughput", "large", "million"


def _answer(request: Json) -> str:
    """A job that asks for JSON would retry anything else. With this it finds nothing."""
    return '{"facts": []}' if "response_format" in request else "Noted."


def _p50(seconds: Sequence[Sequence[float]]) -> list[float]:
    return [1000 * median(of_side) for of_side in seconds]


def _cpu_seconds(processes: Sequence[psutil.Process]) -> dict[int, float]:
    seconds = {}
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            seconds[process.pid] = sum(process.cpu_times()[:2])
    return seconds


def _multiply(side: Replica, times: int) -> None:
    command = [sys.executable, "-c", _MULTIPLY, side.stack.database_url, USER, str(times)]
    subprocess.run(command, cwd=side.tree, check=True)


def _check_out(commit: str, folder: Path) -> None:
    archive = subprocess.check_output(["git", "archive", commit], cwd=_CHECKOUT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)


async def _append(thread: str, messages: list[Json], side: Replica) -> None:
    await side.gateway.append(USER, thread, messages)


async def _post(turn: Json, side: Replica) -> None:
    await side.gateway.post(_CHAT, turn)


async def _erase(user: str, side: Replica) -> None:
    """Or else embedding behind the reply would slow the next turn."""
    await side.gateway.call("EraseUser", user_id=user)
    await side.wait_until_idle()


async def _settle(processes: Sequence[psutil.Process]) -> None:
    """Lets work behind a reply end, or it would be timed with the other side's next step."""
    for _ in range(_MOST_GLANCES):
        before = _cpu_seconds(processes)
        await asyncio.sleep(_GLANCE_SECONDS)
        if _cpu_seconds(processes) == before:
            return


async def _rest(side: Replica) -> None:
    """Nothing comes between this step and the next."""


async def _finish_jobs(side: Replica) -> None:
    while run_sql(_HURRY_JOBS, side.stack.database_url) != "0":  # noqa: ASYNC110
        await asyncio.sleep(0.5)


async def compare(commit: str, groups: Sequence[str], texts: Texts, *size: int) -> None:
    with ExitStack() as held:
        earlier = Path(held.enter_context(tempfile.TemporaryDirectory()))
        _check_out(commit, earlier)
        upstream = held.enter_context(mock_upstream(_answer))
        sides = [Replica(held, upstream, tree=tree) for tree in (earlier, _CHECKOUT)]
        comparison = Comparison(sides, texts, *size)
        try:
            for group in filter(groups.__contains__, _GROUPS):
                await getattr(comparison, group)()
        finally:
            header = "Measure", commit, "Now", "Ratio", "Ratio of CPU time"
            print_table(f"Against {commit}", header, comparison.rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make bench-compare DATA=...", description=__doc__)
    parser.add_argument("data", nargs="+", type=Path, help="see docs/benchmarks.md")
    parser.add_argument("--commit", default="3f21eb4", help="by default that of version 0.2")
    parser.add_argument("--only", nargs="+", choices=_GROUPS, default=_GROUPS[:-1])
    add_size_arguments(parser)
    given = parser.parse_args()
    texts = Texts(read_sets(given.data))
    uvloop.run(compare(given.commit, given.only, texts, *sizes(parser, given)))
