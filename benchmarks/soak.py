"""Steady reads, writes and deletes for more users than the cache holds. Does anything grow?"""

import argparse
import asyncio
import random
import time
from contextlib import closing
from typing import NamedTuple

import psutil
import uvloop

from benchmarks.client import Gateway, Json
from benchmarks.floor import Floor
from benchmarks.report import percentile_ms, print_table, progress
from tests.harness import Stack, run_sql

_USERS, _MESSAGES, _CACHE_MB = 80, 20, 2
# Of all calls. A live thread starts at the length that they keep it at, on average, because a slow
# read takes longer for a longer history, and that would hide a leak or pass for one.
_DELETES, _APPENDS = 0.02, 0.18
# The clients never pause, so that the bounded caches fill early, and later growth means a leak.
_CLIENTS, _PERIODS = 4, 10
_BLOCKS, _FLOOR_SAMPLES = 10, 20
_WORDS = "harbour violin garden invoice glacier recipe bicycle museum lantern orchard ticket comet"
_CONNECTIONS = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'backstory'"
_STORED = "SELECT count(*) FROM backstory.messages"


class Period(NamedTuple):
    minute: int
    messages: int
    reads: int
    fast: int
    degraded: int
    p95_ms: float
    p95_in_floors: float
    memory_mib: int
    gateway_mib: int
    connections: int


async def soak(minutes: float) -> list[Period]:
    chance, floor, periods = random.Random(1), Floor(), []
    reads: list[tuple[Json, float]] = []

    def text() -> str:
        return f"{' '.join(chance.sample(_WORDS.split(), 6))} {chance.randrange(10**6)}"

    async def work(until: float) -> None:
        while time.monotonic() < until:
            user, draw = f"user-{int(_USERS * chance.random() ** 2)}", chance.random()
            if draw < _DELETES:
                await gateway.call("DeleteThread", user_id=user, thread_id="live")
            elif draw < _DELETES + _APPENDS:
                await gateway.append(user, "live", [{"role": "user", "content": text()}])
            else:
                reads.append(await gateway.context(user, text(), thread="live"))

    def resident(part: str) -> int:
        return round(psutil.Process(stack.service_pid(part)).memory_info().rss / 2**20)

    with (
        Stack("--no-model", index_cache_mb=_CACHE_MB) as stack,
        closing(Gateway(stack.http_url)) as gateway,
    ):
        for number in range(_USERS):
            for thread, length in ("earlier", _MESSAGES), ("live", round(_APPENDS / _DELETES)):
                history = [{"role": "user", "content": text()} for _ in range(length)]
                await gateway.append(f"user-{number}", thread, history)
        for number in range(1, _PERIODS + 1):
            floors = []
            # Turn about, since a shared machine's speed drifts.
            for _ in range(_BLOCKS):
                until = time.monotonic() + 60 * minutes / _PERIODS / _BLOCKS
                await asyncio.gather(*(work(until) for _ in range(_CLIENTS)))
                floors += [floor.seconds(text()) for _ in range(_FLOOR_SAMPLES)]
            p95 = percentile_ms([seconds for _, seconds in reads], 95)
            period = Period(
                round(number * minutes / _PERIODS),
                int(run_sql(_STORED, stack.database_url)),
                len(reads),
                sum(reply["path"] == "PATH_FAST" for reply, _ in reads),
                sum(reply["degraded"] for reply, _ in reads),
                p95,
                p95 / percentile_ms(floors, 50),
                resident("memory"),
                resident("gateway"),
                int(run_sql(_CONNECTIONS, stack.database_url)),
            )
            progress(str(period))
            periods.append(period)
            reads.clear()
    header = "Minute", "Messages", "Reads", "Fast", "Degraded", "p95, ms", "p95, floors"
    print_table("Soak", (*header, "Memory service, MiB", "Gateway, MiB", "Connections"), periods)
    return periods


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    uvloop.run(soak(parser.parse_args().minutes))
