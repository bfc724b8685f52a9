"""Measures recall, speed and generation, and prints the tables of docs/benchmarks.md."""

import argparse
from pathlib import Path

import uvloop

from benchmarks.ablation import fit_folds, index_sets, measure_ablation
from benchmarks.datasets import read_sets
from benchmarks.generation import measure_generation
from benchmarks.recall import measure_recall
from benchmarks.sharding import measure_citus, measure_replicas
from benchmarks.speed.groups import GROUPS, measure_speed
from benchmarks.speed.sizes import add_size_arguments, sizes
from benchmarks.texts import Texts
from benchmarks.tiers import measure_tiers

_PARTS = ("recall", "speed", "generation", "ablation", "tiers")
# These run only when they are named. The first needs a cluster, as `make test-citus` does.
_SHARDING = {"citus": measure_citus, "replicas": measure_replicas}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench DATA=... ARGS=...", description=__doc__)
    parser.add_argument("data", nargs="+", type=Path, help="see docs/benchmarks.md")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=(*_SHARDING, *_PARTS, *GROUPS),
        default=_PARTS,
        help="parts; those after `tiers` are the groups of `speed`",
    )
    add_size_arguments(parser)
    arguments = parser.parse_args()
    messages, ingested = sizes(parser, arguments)
    sets = read_sets(arguments.data)
    corpora = index_sets(sets) if {"recall", "ablation"} & set(arguments.only) else {}
    if "recall" in arguments.only:
        uvloop.run(measure_recall(sets, fit_folds(corpora)))
    if groups := [name for name in GROUPS if {name, "speed"} & set(arguments.only)]:
        uvloop.run(measure_speed(groups, Texts(sets), messages, ingested))
    if "generation" in arguments.only:
        measure_generation(Texts(sets))
    if "ablation" in arguments.only:
        measure_ablation(corpora)
    if "tiers" in arguments.only:
        measure_tiers(sets)
    for name, measure in _SHARDING.items():
        if name in arguments.only:
            uvloop.run(measure(Texts(sets)))


if __name__ == "__main__":
    main()
