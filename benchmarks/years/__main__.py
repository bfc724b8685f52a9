"""Scores what Backstory tells a model of made-up people, after a year of their chats."""

import argparse
import asyncio
from contextlib import ExitStack, closing

import uvloop

from benchmarks.client import Gateway
from benchmarks.reader import Relay, add_server_arguments, start_server
from benchmarks.report import print_table, progress
from benchmarks.scoring import count_tokens
from benchmarks.years.cases import Year, read_years
from benchmarks.years.score import BUDGETS, WANTED, Outcome, Scorer


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench-years ARGS=...", description=__doc__)
    parser.add_argument("--unseen", action="store_true", help="score the held-out half too")
    parser.add_argument("--only", nargs="+", help="the years to score, by name")
    parser.add_argument("--misses", action="store_true", help="print those of the seen half")
    add_server_arguments(parser)
    arguments = parser.parse_args()
    seen = read_years("seen")
    years = [*seen, *(read_years("unseen") if arguments.unseen else ())]
    years = [year for year in years if not arguments.only or year.name in arguments.only]
    with ExitStack() as held:
        url, relay = start_server(held, arguments)
        outcomes = uvloop.run(_score(url, years, relay))
    if arguments.misses:
        _print_misses([o for year in seen for o in outcomes.get(year.name, ())])
    rows = [
        (row, f"{budget:,}", *(_share(own, row, budget) for own in outcomes.values()))
        for row in WANTED
        for budget in BUDGETS
        if any(one[:2] == (row, budget) for own in outcomes.values() for one in own)
    ]
    print_table("Made-up years", ("Measure", "Budget", *outcomes), rows)


async def _score(url: str, years: list[Year], relay: Relay | None) -> dict[str, list[Outcome]]:
    with closing(Gateway(url)) as gateway:
        scorers = {year.name: Scorer(gateway, url, year) for year in years}
        await asyncio.gather(*(scorer.store() for scorer in scorers.values()))
        said = [message for year in years for thread in year.threads for message in thread]
        turns = sum(message["role"] == "user" for message in said)
        tokens = sum(count_tokens(message["content"]) for message in said)
        progress(f"{turns} turns, {tokens:,} tokens of chat")
        if relay:
            progress(f"Reading: {len(relay.costs)} calls, {sum(relay.costs):,} tokens")
        outcomes = {name: await scorer.score() for name, scorer in scorers.items()}
        harm = await asyncio.gather(*(scorer.score_harm() for scorer in scorers.values()))
        return {name: own + more for (name, own), more in zip(outcomes.items(), harm, strict=True)}


def _share(outcomes: list[Outcome], row: str, budget: int) -> str:
    held = [one.holds for one in outcomes if (one.row, one.budget) == (row, budget)]
    return f"{sum(held) / max(len(held), 1):.0%} ({sum(held)} of {len(held)})"


def _print_misses(outcomes: list[Outcome]) -> None:
    for row, wanted in WANTED.items():
        misses = [f"- {o.budget}: {o.case}" for o in outcomes if o.row == row and o.holds != wanted]
        print(f"### Misses: {row}", "", *misses, "", sep="\n")


if __name__ == "__main__":
    main()
