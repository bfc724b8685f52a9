"""One user's reads while another sends heavy inputs, against the same reads alone."""

import asyncio
import time
from collections.abc import Awaitable, Iterable
from statistics import median

import httpx

from backstory.errors import BackstoryError
from benchmarks.report import percentile_ms, print_table, progress
from benchmarks.speed.heavy_inputs import SENDER, Request, heavy_inputs
from benchmarks.speed.replica import Replica
from benchmarks.speed.rig import Rig

_READER = "reader"
_READ_EVERY_SECONDS = 0.04
_ALONE_SECONDS, _BESIDE_SECONDS, _GIVE_UP_SECONDS = 2, 3, 30
_HEADER = "Input", "Its answer", "Its p50, ms", "Reads", "Failed or degraded", "Worst, ms"


async def measure(rig: Rig) -> None:
    await rig.grow(rig.large)
    await rig.seed(_READER, rig.texts.messages(rig.usual // 10))
    await rig.replica.wait_for_jobs()
    rows = []
    replica = rig.replica
    # The first input is a cold read.
    replica.restart()
    async for heavy in heavy_inputs(rig):
        await replica.load(_READER)
        await replica.wait_until_idle()
        alone, _ = await _read_during(rig, asyncio.sleep(_ALONE_SECONDS))
        sending = asyncio.create_task(asyncio.to_thread(_send, replica, heavy.requests))
        # Reading goes on after a quick reply, to meet the work that is done behind it.
        busy = asyncio.gather(sending, asyncio.sleep(_BESIDE_SECONDS))
        beside, failed = await _read_during(rig, busy)
        answers, seconds = sending.result()
        p95, usual = percentile_ms(beside, 95), percentile_ms(alone, 95)
        own = ", ".join(answers), 1000 * median(seconds)
        reads = len(beside), failed, 1000 * max(beside), p95, usual, p95 / usual
        rows.append((heavy.title, *own, *reads))
        progress(f"{heavy.title}: {own[0]}; p95 {p95:.0f} ms, {p95 / usual:.1f} times")
        await rig.gateway.call("EraseUser", user_id=SENDER)
    header = *_HEADER, "p95, ms", "p95 alone, ms", "Times"
    print_table("Another user's reads beside a heavy input", header, rows)


async def _read_during(rig: Rig, work: Awaitable[object]) -> tuple[list[float], int]:
    """The seconds of each read, and how many failed or were degraded.

    Reads start by the clock. If each waited for the last, a long stall would be one sample.
    """

    async def read() -> tuple[float, bool]:
        started = time.perf_counter()
        try:
            failed = (await rig.gateway.context(_READER, rig.texts.question()))[0]["degraded"]
        except (BackstoryError, OSError):
            failed = True
        return time.perf_counter() - started, failed

    working, reads = asyncio.ensure_future(work), []
    while not working.done():
        reads.append(asyncio.create_task(read()))
        await asyncio.sleep(_READ_EVERY_SECONDS)
    seconds, failures = zip(*await asyncio.gather(*reads), strict=True)
    return list(seconds), sum(failures)


def _send(replica: Replica, requests: Iterable[Request]) -> tuple[list[str], list[float]]:
    """Sends one after the other until the time is up. Returns the kinds of answer and the times."""
    answers, seconds = set(), []
    for number, request in enumerate(requests):
        # At least two, so that a slow first request is still followed by its resend or its read.
        if number >= 2 and sum(seconds) > _BESIDE_SECONDS:
            break
        started = time.perf_counter()
        answers.add(_answer(replica.stack.http, request))
        seconds.append(time.perf_counter() - started)
    return sorted(answers), seconds


def _answer(http: httpx.Client, request: Request) -> str:
    headers = {"content-type": "application/json"}
    try:
        response = http.post(
            request.route, content=request.body, headers=headers, timeout=_GIVE_UP_SECONDS
        )
    except httpx.TimeoutException:
        return f"none in {_GIVE_UP_SECONDS} s"
    except httpx.TransportError:
        return "hung up"
    if response.is_success:
        return "served"
    error = response.json()["error"]
    # The OpenAI route gives the reason as its `code`.
    return f"`{error.get('reason') or error['code'].upper()}`"
