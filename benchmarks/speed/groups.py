"""The groups of measures, by name."""

from collections.abc import Collection
from contextlib import ExitStack

from benchmarks.report import print_table
from benchmarks.speed import changes, contexts, footprint, neighbours, throughput, turns
from benchmarks.speed.rig import Rig
from benchmarks.texts import Texts

# They run in this order: one user grows from group to group, and the last group erases it.
GROUPS = {
    "disk": footprint.measure_disk,
    "contexts": contexts.measure_usual,
    "throughput": throughput.measure,
    "turns": turns.measure,
    "large": contexts.measure_large,
    "cache": footprint.measure_cache,
    "changes": changes.measure,
    "million": contexts.measure_largest,
    "neighbours": neighbours.measure,
}


async def measure_speed(names: Collection[str], texts: Texts, messages: int, ingested: int) -> None:
    with ExitStack() as held:
        rig = Rig(held, texts, messages, ingested)
        try:
            for name, measure in GROUPS.items():
                if name in names:
                    await measure(rig)
        finally:
            # A group that fails doesn't cost the figures of those before it.
            if rig.rows:
                print_table("Speed", ("Measure", "Measured", "Against its baseline"), rig.rows)
