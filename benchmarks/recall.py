"""Recall through the gateway: at three budgets, and on the slow path alone."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from backstory_memory.fitting.labelled import Conversation
from benchmarks.client import BUDGET, Gateway, Json
from benchmarks.report import percentile_ms, print_table, progress
from benchmarks.scoring import count_tokens, in_context, recall_at_10

Sets = Mapping[str, Sequence[Conversation]]
# The budget, and whether the index cache may serve.
_RUNS = ((256, True), (BUDGET, True), (4096, True), (BUDGET, False))


@dataclass
class Tally:
    ranked: list[float] = field(default_factory=list)
    shown: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    over: int = 0
    degraded: int = 0
    fast: int = 0

    def figures(self) -> tuple[float, ...]:
        times = (percentile_ms(self.seconds, percent) for percent in (50, 95))
        return fmean(self.ranked), fmean(self.shown), *times


async def measure_recall(gateway: Gateway, sets: Sets) -> None:
    rows = []
    for name, conversations in sets.items():
        tallies: dict[tuple[int, bool], Tally] = defaultdict(Tally)
        for number, conversation in enumerate(conversations):
            progress(f"recall: {name} {number + 1}")
            user = f"{name}-{number}"
            labels, _ = await store(gateway, user, conversation)
            for run in _RUNS:
                await ask(gateway, user, conversation, labels, tallies[run], *run)
            await gateway.call("EraseUser", user_id=user)
        for (budget, cached), t in tallies.items():
            path = "default" if cached else "slow alone"
            counts = len(t.shown), t.over, t.degraded, t.fast
            rows.append((name, budget, path, *t.figures(), *counts))
    header = "Set", "Budget", "Path", "R@10", "In context", "p50, ms", "p95, ms"
    print_table("Recall", (*header, "Questions", "Over", "Degraded", "Fast"), rows)


async def store(
    gateway: Gateway, user: str, conversation: Conversation
) -> tuple[dict[str, str], float]:
    """The conversation's own id for each stored one, and the seconds that storing took."""
    threads: dict[str, list[Json]] = defaultdict(list)
    for message in conversation.messages:
        threads[message.thread_id].append(message.model_dump(mode="json", exclude={"thread_id"}))
    labels, started = {}, time.perf_counter()
    for thread, messages in threads.items():
        ids = await gateway.append(user, thread, messages)
        labels.update(zip(ids, (message["id"] for message in messages), strict=True))
    return labels, time.perf_counter() - started


async def ask(
    gateway: Gateway,
    user: str,
    conversation: Conversation,
    labels: Mapping[str, str],
    tally: Tally,
    budget: int = BUDGET,
    cached: bool = True,
) -> None:
    for question in conversation.questions:
        text = question.question
        found = await gateway.call(
            "Search", user_id=user, query=text, retrieval={"index_cache": cached}
        )
        tally.ranked.append(
            recall_at_10(question, [labels[h["message_id"]] for h in found["hits"]])
        )
        reply, seconds = await gateway.context(user, text, budget=budget, cached=cached)
        texts = [message["content"] for message in reply["messages"]]
        tally.shown.append(in_context(question, conversation, " ".join(texts)))
        tally.seconds.append(seconds)
        tally.over += sum(map(count_tokens, texts)) > budget
        tally.degraded += reply["degraded"]
        tally.fast += reply["path"] == "PATH_FAST"
