"""The first read after a change to stored messages, against a plain read on the same replica."""

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import ExitStack

from benchmarks.client import Json
from benchmarks.report import percentile_ms, print_table, progress
from benchmarks.speed.replica import is_fast
from benchmarks.speed.rig import THREAD_MESSAGES, USER, Rig

_ROUNDS, _PLAIN_READS = 12, 4


async def measure(rig: Rig) -> None:
    await rig.grow(rig.large)
    await rig.gateway.append(USER, "recent", rig.texts.messages(THREAD_MESSAGES))
    await rig.replica.wait_for_jobs()
    rows = []
    with ExitStack() as held:
        replicas = {"The writer": rig.replica, "Another": rig.another_replica(held)}

        async def catch_up() -> None:
            for replica in replicas.values():
                await replica.load(USER)

        await catch_up()
        for name, replica in replicas.items():
            progress(f"Changes, read on {name.lower()}")
            plain, after = [], defaultdict(list)
            for number in range(_ROUNDS):
                old = rig.ingested_threads()
                # The last round's background work must not slow the baseline.
                await replica.wait_until_idle()
                await catch_up()
                for _ in range(_PLAIN_READS):
                    plain.append((await replica.read(USER, rig.texts.question()))[1])
                for age, thread in ("old", old[number % len(old)]), ("recent", "recent"):
                    async for change in _change(rig, thread):
                        read = await replica.gateway.context(USER, rig.texts.question())
                        after[change, age].append(read)
                        await catch_up()
            usual = percentile_ms(plain, 50)
            rows += [(*key, name, *_figures(reads, usual)) for key, reads in after.items()]
    header = "After", "Thread", "Replica", "p50, ms", "Worst, ms", "Plain p50, ms", "Times", "Fast"
    print_table(f"The read after a change, at {rig.messages:,} messages", header, sorted(rows))


async def _change(rig: Rig, thread: str) -> AsyncIterator[str]:
    """Makes each kind of change in turn, and yields its name as soon as it is acknowledged."""
    call, place = rig.gateway.call, {"user_id": USER, "thread_id": thread}
    messages = (await call("ListMessages", **place))["messages"]
    middle = len(messages) // 2
    head = await _replace(rig, thread, messages[-1])
    yield "A regenerate"
    await _replace(rig, thread, next(m for m in messages[middle:] if m["role"] == "user"))
    yield "An edit"
    await call("SwitchBranch", head_message_id=head, **place)
    yield "A branch switch"
    deleted = await call("DeleteMessage", user_id=USER, message_id=messages[middle]["id"])
    if not deleted["messages"]:
        raise RuntimeError(f"a message of {thread} was listed, and then not found to delete")
    yield "A delete"


async def _replace(rig: Rig, thread: str, message: Json) -> str:
    reply = await rig.gateway.call(
        "AppendMessages",
        user_id=USER,
        thread_id=thread,
        messages=[{"role": message["role"], "content": rig.texts.sentence_run()}],
        replaces_message_id=message["id"],
    )
    return reply["message_ids"][0]


def _figures(reads: list[tuple[Json, float]], usual: float) -> tuple[object, ...]:
    seconds = [taken for _, taken in reads]
    p50, fast = percentile_ms(seconds, 50), sum(is_fast(reply) for reply, _ in reads)
    return p50, 1000 * max(seconds), usual, f"{p50 / usual:.2f}", f"{fast} of {len(reads)}"
