"""Scores what Backstory tells a model of four made-up people, after a year of their chats."""

import argparse
from contextlib import ExitStack, closing

import uvloop

from benchmarks.client import Gateway
from benchmarks.report import print_table
from benchmarks.upstream import mock_upstream
from benchmarks.years.cases import read_people
from benchmarks.years.score import WANTED, Outcome, Scorer
from tests.harness import MODEL, Stack


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench-years ARGS=...", description=__doc__)
    parser.add_argument("--unseen", action="store_true", help="score the held-out half too")
    parser.add_argument("--misses", action="store_true", help="print those of the seen half")
    parser.add_argument("--url", help="a running `backstory up`; by default one is started")
    arguments = parser.parse_args()
    halves = ["seen", "unseen"] if arguments.unseen else ["seen"]
    with ExitStack() as held:
        url = arguments.url or _start_server(held)
        outcomes = {half: uvloop.run(_score(url, half)) for half in halves}
    if arguments.misses:
        _print_misses(outcomes["seen"])
    rows = [(row, *(_share(outcomes[half], row) for half in halves)) for row in WANTED]
    print_table("Made-up years", ("Measure", *map(str.capitalize, halves)), rows)


def _start_server(held: ExitStack) -> str:
    """No model writes facts or summaries. The upstream is there for its tokenizer."""
    flags = "--upstream", held.enter_context(mock_upstream()), "--model", MODEL
    stack = Stack(*flags, fact_model_extraction=False, summary_wait_seconds=0)
    return held.enter_context(stack).http_url


async def _score(url: str, half: str) -> list[Outcome]:
    with closing(Gateway(url)) as gateway:
        return await Scorer(gateway, url).score(read_people(half))


def _share(outcomes: list[Outcome], row: str) -> str:
    held = [outcome.holds for outcome in outcomes if outcome.row == row]
    return f"{sum(held) / len(held):.0%} ({sum(held)} of {len(held)})"


def _print_misses(outcomes: list[Outcome]) -> None:
    for row, wanted in WANTED.items():
        misses = [f"- {o.case}" for o in outcomes if o.row == row and o.holds != wanted]
        print(f"### Misses: {row}", "", *misses, "", sep="\n")


if __name__ == "__main__":
    main()
