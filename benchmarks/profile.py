"""Where the time of `AssembleContext` goes, and the memory, by component."""

import argparse
from contextlib import ExitStack
from pathlib import Path

import psutil
import uvloop

from benchmarks.datasets import read_sets
from benchmarks.report import print_table
from benchmarks.speed.contexts import THREAD_BUDGET
from benchmarks.speed.replica import cpu_seconds
from benchmarks.speed.rig import THREAD_MESSAGES, USER, Rig
from benchmarks.speed.sizes import add_size_arguments, sizes
from benchmarks.texts import Texts

_READS = 1000
_CLIENT = "The client, with all below"
_RPC = "backstory_memory_rpc_seconds_sum", {"method": "AssembleContext"}
_STAGE = "backstory_memory_retrieval_stage_seconds_sum"
_TIMERS = {
    "The gateway, with all below": ("backstory_gateway_http_request_seconds_sum", {}),
    "The memory service, with all below": _RPC,
    "Waiting for the embedder, once Postgres has answered": (_STAGE, {"stage": "embed"}),
    "Checking the index, and matching keywords": (_STAGE, {"stage": "fetch"}),
    "Ranking": (_STAGE, {"stage": "rank"}),
}


async def profile(texts: Texts, messages: int, ingested: int) -> None:
    with ExitStack() as held:
        rig = Rig(held, texts, messages, ingested)
        await rig.grow(messages)
        await rig.replica.load(USER)
        parts = {
            name: list(map(psutil.Process, rig.replica.stack.service_pids(name)))
            for name in ("gateway", "memory", "inference", "postgres")
        }
        empty = await _mean_ms(rig, parts)
        full = await _mean_ms(rig, parts, thread=rig.ingested_threads()[-1], budget=THREAD_BUDGET)

        def both(name: str) -> tuple[str, str, str]:
            return name, f"{empty[name]:.2f}", f"{full[name]:.2f}"

        threads = "Empty thread", f"Thread of {THREAD_MESSAGES}, budget {THREAD_BUDGET:,}"
        print_table("Mean time of a read, ms", ("Part", *threads), map(both, (_CLIENT, *_TIMERS)))
        print_table(
            "CPU for a read, ms",
            ("Process", *threads, "Resident, MiB"),
            [
                (*both(name), sum(one.memory_info().rss for one in part) // 2**20)
                for name, part in parts.items()
            ],
        )
        print(f"The index takes {rig.replica.cache_mib():.1f} MiB.")


async def _mean_ms(
    rig: Rig, parts: dict[str, list[psutil.Process]], **options: object
) -> dict[str, float]:
    """For one read: the time in each timer, and the CPU time of each process."""

    def readings() -> dict[str, float]:
        metric = rig.replica.stack.metric
        timers = {title: metric(name, **only) for title, (name, only) in _TIMERS.items()}
        return timers | {name: sum(map(cpu_seconds, part)) for name, part in parts.items()}

    before, waited = readings(), 0.0
    for _ in range(_READS):
        waited += (await rig.replica.read(USER, rig.texts.question(), **options))[1]
    seconds = {name: now - before[name] for name, now in readings().items()} | {_CLIENT: waited}
    return {name: 1000 * total / _READS for name, total in seconds.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make profile DATA=...", description=__doc__)
    parser.add_argument("data", nargs="+", type=Path, help="see docs/benchmarks.md")
    add_size_arguments(parser)
    arguments = parser.parse_args()
    uvloop.run(profile(Texts(read_sets(arguments.data)), *sizes(parser, arguments)))
