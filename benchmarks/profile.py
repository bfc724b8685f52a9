"""Where the time of `AssembleContext` goes, and the memory, by component."""

import argparse
import time
from contextlib import closing
from pathlib import Path

import psutil
import uvloop

from benchmarks.client import Gateway
from benchmarks.datasets import read_set
from benchmarks.report import print_table
from benchmarks.speed import Speed
from benchmarks.texts import Texts
from tests.harness import Stack

_READS = 1000
_RPC = "backstory_memory_rpc_seconds_sum", {"method": "AssembleContext"}
_STAGE = "backstory_memory_retrieval_stage_seconds_sum"
_TIMERS = {
    "The gateway, with all below": ("backstory_gateway_http_request_seconds_sum", {}),
    "The memory service, with all below": _RPC,
    "Waiting for the embedder, once Postgres has answered": (_STAGE, {"stage": "embed"}),
    "Checking the index": (_STAGE, {"stage": "fetch"}),
    "Ranking": (_STAGE, {"stage": "rank"}),
}


async def profile(texts: Texts, messages: int) -> None:
    with Stack() as stack, closing(Gateway(stack.http_url)) as gateway:
        speed = Speed(stack, gateway, texts)
        await speed.seed("user", texts.messages(messages))
        await speed.settle("user")
        parts = {
            name: psutil.Process(stack.service_pid(name))
            for name in ("gateway", "memory", "inference", "postgres")
        }

        def readings() -> dict[str, float]:
            timers = {title: stack.metric(name, **only) for title, (name, only) in _TIMERS.items()}
            return timers | {name: _cpu_seconds(part) for name, part in parts.items()}

        before, started = readings(), time.perf_counter()
        for _ in range(_READS):
            await gateway.context("user", texts.question())
        whole = 1000 * (time.perf_counter() - started) / _READS
        ms = {name: 1000 * (now - before[name]) / _READS for name, now in readings().items()}

        rows = [("The client, with all below", whole), *((title, ms[title]) for title in _TIMERS)]
        print_table("Time of a read", ("Part", "Mean, ms"), [(t, f"{v:.2f}") for t, v in rows])
        print_table(
            "Processes",
            ("Process", "CPU for a read, ms", "Resident, MiB"),
            [(n, f"{ms[n]:.2f}", round(p.memory_info().rss / 2**20)) for n, p in parts.items()],
        )
        print(
            f"The index takes {stack.metric('backstory_memory_index_cache_bytes') / 2**20:.1f} MiB."
        )


def _cpu_seconds(process: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make profile DATA=...", description=__doc__)
    parser.add_argument("data", nargs="+", type=Path, help="folders of LoCoMo or BEAM")
    parser.add_argument("--messages", type=int, default=10_000, help="of the user who is read")
    arguments = parser.parse_args()
    sets = {path.stem: read_set(path) for path in arguments.data}
    uvloop.run(profile(Texts(sets), arguments.messages))
