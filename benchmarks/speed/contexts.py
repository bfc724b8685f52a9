"""The time of `AssembleContext` at each size and on each path, in floors."""

from benchmarks.report import percentile_ms
from benchmarks.speed.replica import NotCached, is_fast
from benchmarks.speed.rig import THREAD_MESSAGES, USER, Rig

_READS, _SLOW_READS, _BLOCK = 300, 75, 25
THREAD_BUDGET = 4096


async def measure_usual(rig: Rig) -> None:
    await rig.grow(rig.usual)
    size = f"{rig.messages:,} messages"
    await measure_latency(rig, USER, f"{size}, empty thread")
    title = f"{size}, a thread of {THREAD_MESSAGES}, budget {THREAD_BUDGET:,}"
    thread = rig.ingested_threads()[-1]
    await measure_latency(rig, USER, title, thread=thread, budget=THREAD_BUDGET)
    await measure_latency(rig, USER, f"{size}, slow path", cached=False)


async def measure_large(rig: Rig) -> None:
    await rig.grow(rig.large)
    await measure_latency(rig, USER, f"{rig.messages:,} messages, empty thread")
    await measure_latency(rig, USER, f"{rig.messages:,} messages, slow path", cached=False)


async def measure_largest(rig: Rig) -> None:
    await rig.grow(rig.largest)
    title = f"{rig.messages:,} messages, empty thread"
    try:
        await measure_latency(rig, USER, title)
    except NotCached as failure:
        rig.add(f"`AssembleContext`, {title}", str(failure))


async def measure_latency(
    rig: Rig, user: str, title: str, cached: bool = True, **options: object
) -> None:
    if cached:
        await rig.replica.load(user)
    await rig.replica.wait_until_idle()
    floors, seconds, strays = [], [], 0
    # Turn about, since a shared machine's speed drifts.
    for _ in range((_READS if cached else _SLOW_READS) // _BLOCK):
        questions = [rig.texts.question() for _ in range(_BLOCK)]
        floors += map(rig.floor.seconds, questions)
        for question in questions:
            reply, taken = await rig.gateway.context(user, question, cached=cached, **options)
            seconds.append(taken)
            strays += reply["degraded"] or is_fast(reply) != cached
    floor = percentile_ms(floors, 50)
    p50, p95 = percentile_ms(seconds, 50), percentile_ms(seconds, 95)
    caveat = f"; {strays} of {len(seconds)} degraded or on the other path" if strays else ""
    rig.add(
        f"`AssembleContext`, {title}: p50, p95",
        f"{p50:.1f}, {p95:.1f} ms{caveat}",
        f"{p50 / floor:.1f}, {p95 / floor:.1f} times the floor of {floor:.2f} ms",
    )
