"""Scores the facts that the rules read, and those that a model adds, on sentences new to both."""

import argparse
import gzip
import json
from contextlib import ExitStack, closing
from pathlib import Path

import uvloop

from backstory_memory.storage.statements import plain
from benchmarks.client import Gateway, Json
from benchmarks.jobs import wait_for_jobs
from benchmarks.report import print_table
from tests.harness import Stack

# Packed, so that nobody reads it by chance while changing the rules.
_UNSEEN = Path(__file__).with_name("unseen_facts.jsonl.gz")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.facts", description=__doc__)
    parser.add_argument("--url", help="a running `backstory up`; by default, the small model's")
    arguments = parser.parse_args()
    labelled = [json.loads(line) for line in gzip.decompress(_UNSEEN.read_bytes()).splitlines()]
    with ExitStack() as held:
        url = arguments.url or held.enter_context(Stack()).http_url
        read = uvloop.run(_extract(url, labelled))
    rows = [
        (title, *_score(labelled, read, origins))
        for title, origins in (
            ("The rules", {"rule"}),
            ("The model", {"model"}),
            ("Both", {"rule", "model"}),
        )
    ]
    print_table("Facts", ("Read by", "Facts", "Right", "Labels found", "Labels"), rows)


async def _extract(url: str, labelled: list[Json]) -> list[list[Json]]:
    """Each sentence is said by a user of its own."""
    users = [f"unseen-facts-{number}" for number in range(len(labelled))]
    with closing(Gateway(url)) as gateway:
        for user, one in zip(users, labelled, strict=True):
            said = [{"role": "user", "content": one["text"]}]
            await gateway.call(
                "AppendMessages", user_id=user, thread_id="t", messages=said, extract_facts=True
            )
        await wait_for_jobs(url)
        read = [(await gateway.call("ListFacts", user_id=user))["facts"] for user in users]
        for user in users:
            await gateway.call("EraseUser", user_id=user)
    return read


def _score(labelled: list[Json], read: list[list[Json]], origins: set[str]) -> list[int]:
    counts = [0, 0, 0, 0]
    for one, every in zip(labelled, read, strict=True):
        facts = [fact for fact in every if fact["sources"][0]["origin"] in origins]
        counts[0] += len(facts)
        counts[1] += sum(any(_agree(fact, label) for label in one["facts"]) for fact in facts)
        counts[2] += sum(any(_agree(fact, label) for fact in facts) for label in one["facts"])
        counts[3] += len(one["facts"])
    return counts


def _agree(fact: Json, label: Json) -> bool:
    """One value holds the other. A label of the kind `other` takes any key."""
    ours, theirs = plain(fact["value"]), plain(label["value"])
    is_its_kind = label["kind"] in ("other", fact["key"].partition(":")[0])
    return is_its_kind and (ours in theirs or theirs in ours)


if __name__ == "__main__":
    main()
