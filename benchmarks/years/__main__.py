"""Scores what Backstory tells a model of made-up people, after a year of their chats."""

import argparse
import asyncio
from contextlib import ExitStack, closing
from pathlib import Path

import uvloop

from benchmarks.client import Gateway
from benchmarks.report import print_table, progress
from benchmarks.scoring import count_tokens
from benchmarks.upstream import mock_upstream
from benchmarks.years.cases import Year, read_years
from benchmarks.years.relay import Relay
from benchmarks.years.score import BUDGETS, WANTED, Outcome, Scorer
from tests.harness import MODEL, Stack


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench-years ARGS=...", description=__doc__)
    parser.add_argument("--unseen", action="store_true", help="score the held-out half too")
    parser.add_argument("--only", nargs="+", help="the years to score, by name")
    parser.add_argument("--misses", action="store_true", help="print those of the seen half")
    parser.add_argument("--embedder", help="in place of the default one")
    reader = parser.add_mutually_exclusive_group()
    reader.add_argument("--reader-url", help="an OpenAI-compatible server, whose model reads")
    reader.add_argument("--reader-folder", type=Path, help="where X.request waits for X.answer")
    reader.add_argument("--url", help="a running `backstory up`; by default one is started")
    parser.add_argument("--reader-model", default=MODEL, help="the model at --reader-url")
    arguments = parser.parse_args()
    seen = read_years("seen")
    years = [*seen, *(read_years("unseen") if arguments.unseen else ())]
    years = [year for year in years if not arguments.only or year.name in arguments.only]
    relay = Relay(arguments.reader_folder) if arguments.reader_folder else None
    with ExitStack() as held:
        url = arguments.url or _start_server(held, arguments, relay)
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


def _start_server(held: ExitStack, arguments: argparse.Namespace, relay: Relay | None) -> str:
    """With no reader, the upstream is there for its tokenizer."""
    upstream = arguments.reader_url or held.enter_context(
        mock_upstream(relay.answer) if relay else mock_upstream()
    )
    stack = Stack(
        *("--upstream", upstream, "--model", arguments.reader_model),
        fact_model_extraction=bool(relay or arguments.reader_url),
        summary_wait_seconds=0,
        **({"embedding_model": arguments.embedder} if arguments.embedder else {}),
    )
    return held.enter_context(stack).http_url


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
