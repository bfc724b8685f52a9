"""Beyond one machine: what Citus costs a request, and what memory replicas add to the cache."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import count, cycle
from uuid import uuid4

from backstory.errors import Unavailable
from benchmarks.client import Gateway, Json
from benchmarks.report import percentile_ms, print_table, progress
from benchmarks.speed.replica import is_fast
from benchmarks.texts import Texts
from tests.harness import Service, Stack, eventually, run_sql, shared_postgres
from tests.harness.bulk import multiply_history
from tests.harness.citus import Citus

_USER, _THREADS, _COPIES = "usual", 2, 50
_WARM_UP, _TIMED = 20, 120
_REPLICAS, _CACHE_MIB, _FILL = 3, 4, 2.5
_READS, _CLIENTS, _CALLS_AROUND_A_KILL = 500, 4, 200


async def measure_citus(texts: Texts) -> None:
    with ExitStack() as held:
        urls = shared_postgres().new_database(), held.enter_context(Citus()).new_database()
        threads = [texts.messages(100) for _ in range(_THREADS)]
        sides = [await _filled(held, url, threads) for url in urls]

        async def context(gateway: Gateway, text: str, **options: object) -> None:
            reply, _ = await gateway.context(_USER, text, **options)
            if is_fast(reply) != options.get("cached", True) or reply["degraded"]:
                raise RuntimeError(f"a reply on {reply['path']} spoils the run")

        async def append(gateway: Gateway, text: str) -> None:
            fields = {"messages": [{"role": "user", "content": text}], "request_id": uuid4().hex}
            await gateway.call("AppendMessages", user_id=_USER, thread_id="appended", **fields)

        long_thread = partial(context, thread="thread-0", budget=4096)
        rows = [
            await _compare("A cached context, empty thread", sides, context, texts.question),
            await _compare("A cached context, thread of 100", sides, long_thread, texts.question),
            await _compare("An append of one message", sides, append, texts.sentence_run),
            await _compare(
                "A context on the slow path",
                sides,
                partial(context, cached=False),
                texts.question,
                20,
            ),
        ]
    print_table("Citus", ("Median of", "Plain, ms", "Citus, ms", "Ratio"), rows)


async def _filled(held: ExitStack, url: str, threads: list[list[Json]]) -> Gateway:
    stack = held.enter_context(Stack("--no-model", "--database-url", url))
    gateway = held.enter_context(closing(Gateway(stack.http_url)))
    for number, messages in enumerate(threads):
        await gateway.append(_USER, f"thread-{number}", messages)
    multiply_history(url, _USER, _COPIES)
    eventually(lambda: run_sql("SELECT count(*) FROM backstory.jobs", url) == "0", 300, interval=1)
    run_sql("VACUUM ANALYZE", url)
    eventually(lambda: is_fast(stack.call("Search", user_id=_USER, query="ready")), interval=0.5)
    return gateway


async def _compare(
    title: str,
    sides: list[Gateway],
    ask: Callable[[Gateway, str], Awaitable[None]],
    new_text: Callable[[], str],
    times: int = _TIMED,
) -> tuple[str, float, float, str]:
    """Turn about, and each side first as often, since a shared machine's speed drifts."""
    progress(title)
    seconds: dict[Gateway, list[float]] = {side: [] for side in sides}
    for turn in range(_WARM_UP * times // _TIMED + times):
        text = new_text()
        for side in sides[:: 1 if turn % 2 else -1]:
            started = time.perf_counter()
            await ask(side, text)
            seconds[side].append(time.perf_counter() - started)
    plain, citus = (percentile_ms(seconds[side][-times:], 50) for side in sides)
    return title, plain, citus, f"{citus / plain:.2f}"


async def measure_replicas(texts: Texts) -> None:
    with ExitStack() as held:
        url = shared_postgres().new_database()
        users = _fill_caches(url, texts)
        memories = [
            held.enter_context(Service("memory", database_url=url, index_cache_mb=_CACHE_MIB))
            for _ in range(_REPLICAS)
        ]
        address = "ipv4:" + ",".join(memory.address for memory in memories)
        gateway = held.enter_context(Service("gateway", memory_address=address))
        in_turn = _fast_share(memories, users, texts)
        by_user = _fast_share([gateway], users, texts)
        with closing(Gateway(gateway.http_url)) as client:
            tries = await _tries_around_a_kill(client, memories[0], users, texts)
    print_table(
        "Replicas",
        ("Measure", "Measured"),
        [
            ("Users", len(users)),
            ("Reads on the fast path, replicas picked in turn", f"{in_turn:.0%}"),
            ("Reads on the fast path, through the gateway", f"{by_user:.0%}"),
            ("Calls while a replica is killed", len(tries)),
            ("Of those, failed at the first try", sum(taken > 1 for taken in tries)),
            ("Of those, failed again when retried at once", sum(taken > 2 for taken in tries)),
        ],
    )


def _fill_caches(url: str, texts: Texts) -> list[str]:
    """Adds users until, by the gauge of a roomy replica, they would fill `_FILL` small caches."""
    users: list[str] = []
    with Service("memory", database_url=url) as memory:
        while memory.metric("backstory_memory_index_cache_bytes") < _FILL * _CACHE_MIB * 2**20:
            batch = [f"user-{len(users) + number}" for number in range(5)]
            for user in batch:
                memory.call(
                    "AppendMessages", user_id=user, thread_id="t", messages=texts.messages(8)
                )
                eventually(partial(_reads_fast, memory, user, "ready"), interval=0.005)
            users += batch
    return users


def _reads_fast(server: Service, user: str, question: str) -> bool:
    return is_fast(server.call("Search", user_id=user, query=question))


def _fast_share(servers: list[Service], users: list[str], texts: Texts) -> float:
    """Of reads for users drawn at random, once every user has been read."""
    progress(f"Reading {len(users)} users")
    turns = cycle(servers)
    order = [*users, *random.Random(1).choices(users, k=_READS)]
    fast = [_reads_fast(next(turns), user, texts.question()) for user in order]
    return sum(fast[-_READS:]) / _READS


async def _tries(call: Callable[[], Awaitable[Json]]) -> int:
    for taken in (1, 2):
        with suppress(Unavailable):
            await call()
            return taken
    return 3


async def _tries_around_a_kill(
    client: Gateway, victim: Service, users: list[str], texts: Texts
) -> list[int]:
    """How many tries each call took. Every other one is an append."""
    tries, numbers = [], count()

    async def keep_calling() -> None:
        while (number := next(numbers)) < _CALLS_AROUND_A_KILL:
            if number == _CALLS_AROUND_A_KILL // 2:
                await asyncio.to_thread(victim.kill)
            call = partial(client.call, user_id=users[number % len(users)])
            if number % 2:
                call = partial(call, "Search", query=texts.question())
            else:
                said = {"messages": texts.messages(1), "request_id": uuid4().hex}
                call = partial(call, "AppendMessages", thread_id="t", **said)
            tries.append(await _tries(call))

    await asyncio.gather(*(keep_calling() for _ in range(_CLIENTS)))
    return tries
