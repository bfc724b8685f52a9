"""Measures recall, speed and generation, and prints the tables of docs/benchmarks.md."""

import argparse
from contextlib import closing
from pathlib import Path

import uvloop

from benchmarks.ablation import measure_ablation
from benchmarks.client import Gateway
from benchmarks.datasets import read_set
from benchmarks.generation import measure_generation
from benchmarks.recall import Sets, measure_recall
from benchmarks.speed import Speed
from benchmarks.texts import Texts
from benchmarks.tiers import measure_tiers
from tests.harness import Stack

_PARTS = ("recall", "speed", "generation", "ablation", "tiers")


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench DATA=... ARGS=...", description=__doc__)
    parser.add_argument("data", nargs="+", type=Path, help="folders of LoCoMo or BEAM")
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument(
        "--largest", type=int, default=100_000, help="messages of the largest user; 0 for none"
    )
    arguments = parser.parse_args()
    sets = {path.stem: read_set(path) for path in arguments.data}
    for part in ("recall", "speed"):
        if part in arguments.only:
            uvloop.run(_through_gateway(part, sets, arguments.largest))
    if "generation" in arguments.only:
        measure_generation(Texts(sets))
    if "ablation" in arguments.only:
        measure_ablation(sets)
    if "tiers" in arguments.only:
        measure_tiers(sets)


async def _through_gateway(part: str, sets: Sets, largest: int) -> None:
    with Stack() as stack, closing(Gateway(stack.http_url)) as gateway:
        if part == "recall":
            await measure_recall(gateway, sets)
        else:
            await Speed(stack, gateway, Texts(sets)).measure(largest)


if __name__ == "__main__":
    main()
