"""Contexts beside writes, for long messages, and from many clients at once."""

import asyncio
import time
from itertools import count
from statistics import fmean

from benchmarks.floor import THREADS
from benchmarks.report import percentile_ms
from benchmarks.speed.contexts import measure_latency
from benchmarks.speed.rig import USER, Rig

_CLIENTS, _BUSY_SECONDS = 32, 8


async def measure(rig: Rig) -> None:
    await rig.grow(rig.usual)
    await _after_writes(rig)
    users = [f"user-{number}" for number in range(rig.usual // 50)]
    for user in users:
        await rig.seed(user, rig.texts.messages(10))
        rig.multiply(user, 10)
    long_messages = rig.texts.long_messages(rig.usual // 100)
    await rig.seed("long", long_messages)
    rig.multiply("long", 20)
    await rig.replica.wait_for_jobs()
    await measure_latency(rig, users[0], "100 messages")
    await measure_latency(rig, "long", f"{20 * len(long_messages):,} long messages")
    await _many_clients(rig, users)


async def _after_writes(rig: Rig) -> None:
    await rig.replica.load(USER)
    alone, after = [], []
    for _ in range(100):
        await rig.gateway.append(USER, "written", rig.texts.messages(1))
        after.append((await rig.replica.read(USER, rig.texts.question()))[1])
        alone.append((await rig.replica.read(USER, rig.texts.question()))[1])
    await rig.gateway.call("DeleteThread", user_id=USER, thread_id="written")
    p50, usual = percentile_ms(after, 50), percentile_ms(alone, 50)
    rig.add("A read just after an append, p50", f"{p50:.1f} ms", f"{p50 / usual:.2f} times")


async def _many_clients(rig: Rig, users: list[str]) -> None:
    for user in users:
        await rig.gateway.context(user, "Is the index ready?")
    await rig.replica.wait_until_idle()
    questions = [rig.texts.question() for _ in range(600)]
    before = rig.floor.rate(questions)
    turns, started = count(), time.perf_counter()

    async def client() -> None:
        while time.perf_counter() < started + _BUSY_SECONDS:
            await rig.replica.read(users[next(turns) % len(users)], rig.texts.question())

    await asyncio.gather(*(client() for _ in range(_CLIENTS)))
    rate = next(turns) / (time.perf_counter() - started)
    own = fmean([before, rig.floor.rate(questions)])
    rig.add(
        f"Contexts, {_CLIENTS} clients over {len(users)} users",
        f"{rate:.0f} a second",
        f"{rate / own:.0%} of the {own:.0f} questions that {THREADS} threads embed",
    )
