"""Documents: how well a manual is recalled, and what a collection costs a user's own memory.

`python -m benchmarks.documents MANUAL QUESTIONS CONVERSATIONS`. MANUAL is a folder to sync.
QUESTIONS has a line of JSON for each: its `question`, and a `quote` from the answering passage.
CONVERSATIONS is a labelled set on other subjects, as `make bench` takes.
"""

import argparse
import asyncio
import json
import math
import re
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import fmean

import numpy as np

from backstory import Client
from backstory.documents.sync import sync_folder
from backstory_memory.documents.passages import excerpt_of
from backstory_memory.fitting.labelled import Conversation
from backstory_memory.models.embedder import Embedder
from backstory_memory.recall.settings import RetrievalSettings
from backstory_memory.text import Language
from benchmarks.client import BUDGET, Json
from benchmarks.datasets import read_set
from benchmarks.recall import History
from benchmarks.report import percentile_ms, print_table, progress
from benchmarks.scoring import count_tokens, fuse_ranks, in_context
from benchmarks.speed.replica import Replica, is_fast
from benchmarks.upstream import mock_upstream
from tests.harness import run_sql
from tests.harness.bulk import multiply_history

_COLLECTION, _OWNER = "manual", "backstory:collection:manual"
_USERS = 200
# The usual constants of BM25.
_K1, _B = 1.2, 0.75
_PASSAGES = f"""
SET search_path = backstory;
SELECT json_build_array(convert_from(m.body, 'UTF8'), p.embedding::text::json, t.thread_id)
FROM messages m JOIN threads t USING (tenant, user_id, thread_no)
JOIN passages p ON (p.tenant, p.user_id, p.message_seq) = (m.tenant, m.user_id, m.seq)
WHERE m.user_id = '{_OWNER}'
"""


class RankFusion:
    """BM25 and exact cosines over the server's own passages and vectors, fused by rank."""

    def __init__(self, database_url: str) -> None:
        rows = map(json.loads, run_sql(_PASSAGES, database_url).splitlines())
        self.texts, vectors, self._names = zip(*rows, strict=True)
        settings = RetrievalSettings.load()
        self.embedder = Embedder(settings.embedding_model)
        self._vectors = np.array(vectors, np.float32)
        self._terms = Language(settings.language).terms
        self._counts = [Counter(self._terms(text)) for text in self.texts]

    def context(self, question: str) -> str:
        """The best passages under their sources. Unlike a prompt, it pays for nothing else."""
        lengths = np.array([counts.total() for counts in self._counts])
        keywords = np.zeros(len(lengths))
        for term in set(self._terms(question)):
            times = np.array([counts[term] for counts in self._counts])
            holders = np.count_nonzero(times)
            rarity = math.log(1 + (len(times) - holders + 0.5) / (holders + 0.5))
            keywords += rarity * times / (times + _K1 * (1 - _B + _B * lengths / lengths.mean()))
        cosines = self._vectors @ self.embedder.embed(question).vector
        context = question
        for row in fuse_ranks((keywords, cosines))[:20]:
            heading, text = excerpt_of(self.texts[row])
            longer = f"{context}\n[{self._names[row]}: {heading}]\n{text}"
            context = longer if count_tokens(longer) <= BUDGET else context
        return context


async def ask(replica: Replica, user: str, question: str, shared: bool) -> tuple[Json, float]:
    started = time.perf_counter()
    reply = await replica.gateway.call(
        "AssembleContext",
        user_id=user,
        messages=[{"role": "user", "content": question}],
        token_budget=BUDGET,
        recall={"collections": [_COLLECTION] if shared else []},
    )
    return reply, time.perf_counter() - started


def prompt_of(reply: Json) -> str:
    return "\n".join(message["content"] for message in reply["messages"])


def share_answered(questions: Sequence[Json], contexts: Sequence[str]) -> str:
    plain = (" ".join(re.sub(r"(?m)^>", "", context).split()) for context in contexts)
    found = [one["quote"] in context for one, context in zip(questions, plain, strict=True)]
    return f"{fmean(found):.0%}"


async def load_collection(replica: Replica) -> float:
    """Waits until it is cached, and returns the MiB by which the cache grew."""
    await replica.wait_for_jobs()
    before = replica.cache_mib()
    await replica.gateway.call(
        "Search",
        user_id="nobody",
        query="Is the index ready?",
        collections=[_COLLECTION],
        retrieval={"slow_path": False, "slow_deadline_ms": 0},
    )
    return replica.cache_mib() - before


async def own_recall(replica: Replica, conversations: Sequence[Conversation], shared: bool) -> str:
    shown = []
    for number, conversation in enumerate(conversations):
        await replica.load(f"user-{number}")
        for question in conversation.questions:
            reply, _ = await ask(replica, f"user-{number}", question.question, shared)
            shown.append(in_context(question, conversation, prompt_of(reply)))
    return f"{fmean(shown):.1f}% of {len(shown):,} questions"


async def compare_times(replica: Replica, questions: Sequence[str]) -> str:
    """With the collection and without it in turn, since a shared machine's speed drifts."""
    await replica.load("user-0")
    seconds, strays = {False: [], True: []}, 0
    for question in questions:
        for shared, times in seconds.items():
            reply, taken = await ask(replica, "user-0", question, shared)
            times.append(taken)
            strays += not is_fast(reply)
    alone, both = (percentile_ms(times, 50) for times in seconds.values())
    return f"{both:.1f} ms for {alone:.1f}: {both / alone:.2f} times; {strays} degraded"


async def share_among_users(replica: Replica, question: str) -> str:
    before = replica.cache_mib()
    for number in range(_USERS):
        said = [{"role": "user", "content": f"I am customer {number}."}]
        await replica.gateway.append(f"customer-{number}", "main", said)
        await ask(replica, f"customer-{number}", question, shared=True)
    return f"{replica.cache_mib() - before:.1f} MiB more"


async def measure(replica: Replica, arguments: argparse.Namespace) -> None:
    rows = []

    def add(measure: str, result: object) -> None:
        progress(f"{measure}: {result}")
        rows.append((measure, result))

    questions = [json.loads(line) for line in arguments.questions.read_text().splitlines()]
    asked = [one["question"] for one in questions]
    conversations = read_set(arguments.conversations)[: arguments.histories]
    with Client(replica.stack.address) as client:
        report = sync_folder(client, _COLLECTION, arguments.manual)
    first_mib = await load_collection(replica)
    fusion = RankFusion(replica.stack.database_url)
    passages = len(fusion.texts)
    add("Files stored, skipped; passages", f"{report.stored}, {len(report.skipped)}; {passages:,}")
    for number, conversation in enumerate(conversations):
        await History(replica.gateway, f"user-{number}", conversation).store(conversation.messages)
    for user, title in (("nobody", "no history"), ("user-0", "a history")):
        contexts = [prompt_of((await ask(replica, user, one, shared=True))[0]) for one in asked]
        add(f"Answer inside {BUDGET:,} tokens, {title}", share_answered(questions, contexts))
    with closing(fusion.embedder):
        add("The same by rank fusion", share_answered(questions, list(map(fusion.context, asked))))
    add("Own recall", await own_recall(replica, conversations, shared=False))
    add("Own recall beside the manual", await own_recall(replica, conversations, shared=True))

    if (times := math.ceil(arguments.passages / passages)) > 1:
        multiply_history(replica.stack.database_url, _OWNER, times)
        mib = first_mib + await load_collection(replica)
        add("Copied up to; cached", f"{times * passages:,} passages; {mib:.0f} MiB")
        add("Own recall beside that", await own_recall(replica, conversations, shared=True))
    own = [question.question for question in conversations[0].questions]
    add("A context's p50, of the manual", await compare_times(replica, asked))
    add("A context's p50, of the history", await compare_times(replica, own))
    add(f"The cache after {_USERS} more users", await share_among_users(replica, asked[0]))
    print_table("Documents", ("Measure", "Result"), rows)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("manual", "questions", "conversations"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--histories", type=int, help="how many of the conversations to use")
    parser.add_argument("--passages", type=int, default=50_000, help="the size to copy it up to")
    arguments = parser.parse_args()
    with ExitStack() as held:
        await measure(Replica(held, held.enter_context(mock_upstream())), arguments)


if __name__ == "__main__":
    asyncio.run(main())
