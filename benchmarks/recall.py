"""Recall through the gateway, with each history left out of the fit: three budgets, two paths."""

import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from statistics import fmean

from backstory.errors import InvalidArgument
from backstory_memory.fitting.labelled import Conversation, LabelledMessage, LabelledQuestion
from backstory_memory.recall.ranking.scorer import Weights
from benchmarks.client import BUDGET, Gateway, Json
from benchmarks.report import print_table, progress
from benchmarks.scoring import count_prompt, in_context, recall_at_10
from tests.harness import Stack

Sets = Mapping[str, Sequence[Conversation]]
# The budget, and whether the index cache may serve.
_RUNS = {"256": (256, True), "1,024": (BUDGET, True), "4,096": (4096, True)}
_RUNS["1,024, slow path"] = BUDGET, False


@dataclass
class Tally:
    ranked: list[float] = field(default_factory=list)
    shown: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    over: int = 0
    degraded: int = 0


class History:
    """A conversation as one user's, who is asked each question at its time."""

    def __init__(self, gateway: Gateway, user: str, conversation: Conversation) -> None:
        self.store_seconds = 0.0
        self._gateway, self._user, self._conversation = gateway, user, conversation
        # The conversation's own id for each stored one.
        self._labels: dict[str, str] = {}

    async def questions(self) -> AsyncIterator[LabelledQuestion]:
        for said, question in self._conversation.in_order():
            await self.store(self._conversation.messages[said])
            yield question

    async def store(self, messages: Sequence[LabelledMessage]) -> None:
        started = time.perf_counter()
        for thread, run in groupby(messages, lambda message: message.thread_id):
            batch = [message.model_dump(mode="json", exclude={"thread_id"}) for message in run]
            labels = [message.pop("id") for message in batch]
            ids = await self._gateway.append(self._user, thread, batch)
            self._labels.update(zip(ids, labels, strict=True))
        self.store_seconds += time.perf_counter() - started

    async def search(self, question: LabelledQuestion, tally: Tally) -> None:
        now = {"now": question.asked_at.isoformat()} if question.asked_at else {}
        found = await self._gateway.call(
            "Search", user_id=self._user, query=question.question, **now
        )
        ids = [self._labels[hit["message_id"]] for hit in found["hits"]]
        tally.ranked.append(recall_at_10(question, ids))

    async def context(
        self, question: LabelledQuestion, budget: int = BUDGET, cached: bool = True
    ) -> Json:
        turn = {"role": "user", "content": question.question}
        if question.asked_at:
            turn["created_at"] = question.asked_at.isoformat()
        return await self._gateway.call(
            "AssembleContext",
            user_id=self._user,
            thread_id=question.thread_id or "questions",
            messages=[turn],
            token_budget=budget,
            max_window_tokens=budget // 4,
            recall={"retrieval": {"index_cache": cached}},
        )

    async def ask(
        self, question: LabelledQuestion, tally: Tally, budget: int = BUDGET, cached: bool = True
    ) -> None:
        started = time.perf_counter()
        try:
            reply = await self.context(question, budget, cached)
        except InvalidArgument as error:
            if error.reason != "BUDGET_TOO_SMALL":
                raise
            tally.shown.append(0)
            return
        tally.seconds.append(time.perf_counter() - started)
        context = " ".join(message["content"] for message in reply["messages"])
        tally.shown.append(in_context(question, self._conversation, context))
        tally.over += count_prompt(reply["messages"]) > budget
        tally.degraded += reply["degraded"]


async def measure_recall(sets: Sets, left_out: Sequence[Weights]) -> None:
    """The weights are taken in turn for the histories of each set."""
    tallies: dict[tuple[str, str], Tally] = defaultdict(Tally)
    for fold, weights in enumerate(left_out):
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            print(weights.model_dump_json(), file=file, flush=True)
            stack = Stack(ranking_weights=file.name, summary_wait_seconds=0)
            with stack, closing(Gateway(stack.http_url)) as gateway:
                for name, conversations in sets.items():
                    progress(f"recall: {name}, part {fold + 1} of {len(left_out)}")
                    for number, conversation in enumerate(conversations[fold :: len(left_out)]):
                        history = History(gateway, f"{name}-{number}", conversation)
                        async for question in history.questions():
                            await history.search(question, tallies[name, "Search"])
                            for title, run in _RUNS.items():
                                await history.ask(question, tallies[name, title], *run)
    rows: list[Sequence[object]] = []
    for title in _RUNS:
        of_sets = [tallies[name, title] for name in sets]
        shown = [fmean(tally.shown) for tally in of_sets]
        faults = sum(t.over for t in of_sets), sum(t.degraded for t in of_sets)
        rows.append((title, *shown, fmean(shown), *faults))
    ranked = [fmean(tallies[name, "Search"].ranked) for name in sets]
    rows.append(("R@10 of `Search`", *ranked, fmean(ranked), "", ""))
    print_table("Recall", ("Budget", *sets, "Mean", "Over", "Degraded"), rows)
