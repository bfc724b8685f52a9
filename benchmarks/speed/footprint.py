"""What a history takes on disk and in the cache, and what loading it costs."""

from contextlib import ExitStack
from statistics import median

from benchmarks.report import progress
from benchmarks.speed.replica import Replica
from benchmarks.speed.rig import THREAD_MESSAGES, USER, Rig
from tests.harness import run_sql

_TABLE_SIZES = """
SELECT relname, pg_total_relation_size(oid) FROM pg_class
WHERE relkind = 'r' AND relnamespace = 'backstory'::regnamespace
"""


async def measure_disk(rig: Rig) -> None:
    """Comes first, while the database is empty and before any message is a copy."""
    rig.add("Memory of the memory service, idle", f"{rig.replica.resident_mib():.0f} MiB")
    empty = table_bytes(rig.replica)
    await rig.grow(rig.ingested)

    def add_row(state: str) -> None:
        each = {
            table: (size - empty.get(table, 0)) / rig.messages
            for table, size in table_bytes(rig.replica).items()
        }
        progress(", ".join(f"{table} {size:.0f}" for table, size in each.items() if size >= 1))
        total = sum(each.values())
        rig.add(
            f"Disk for a message of {rig.message_tokens:.0f} tokens, with indexes, {state}",
            f"{total:,.0f} bytes",
            f"{total / rig.message_bytes:.1f} times its text's {rig.message_bytes:.0f}",
        )

    add_row("as ingested")
    rig.sql("VACUUM FULL")
    add_row("after `VACUUM FULL`")


async def measure_cache(rig: Rig) -> None:
    await rig.grow(rig.large)
    await rig.seed("warm-up", rig.texts.messages(THREAD_MESSAGES))
    await rig.replica.wait_for_jobs()
    with ExitStack() as held:
        cold = rig.another_replica(held)
        # What any first read allocates is not the cache's.
        await cold.load("warm-up")
        await cold.wait_until_idle()
        cpu, gauge, resident = cold.cpu_seconds(), cold.cache_mib(), cold.resident_mib()
        await cold.load(USER)
        memory, postgres = (now - then for now, then in zip(cold.cpu_seconds(), cpu, strict=True))
        # Whatever an index builds at its first reads counts as its size.
        for _ in range(20):
            await cold.read(USER, rig.texts.question())
        gauge, resident = cold.cache_mib() - gauge, cold.resident_mib() - resident

    floor = median(rig.floor.seconds(rig.texts.question()) for _ in range(100))
    rig.add(
        f"Loading {rig.messages:,} messages into the cache",
        f"{memory + postgres:.2f} CPU-seconds, {postgres:.2f} of them in Postgres",
        f"{(memory + postgres) / floor:,.0f} times the floor of {1000 * floor:.2f} ms",
    )
    text = 10_000 * rig.message_bytes / 2**20
    for source, mib in ("its gauge", gauge), ("resident memory", resident):
        each = mib * 10_000 / rig.messages
        rig.add(
            f"Cache for each 10,000 of {rig.messages:,} messages, by {source}",
            f"{each:.1f} MiB",
            f"{each / text:.1f} times their text's {text:.1f}",
        )


def table_bytes(replica: Replica) -> dict[str, int]:
    lines = run_sql(_TABLE_SIZES, replica.stack.database_url).splitlines()
    rows = (line.split("|") for line in lines)
    return {table: int(size) for table, size in rows}
