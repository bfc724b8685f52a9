"""Stores a year through the gateway, and scores its cases."""

import uuid
from collections.abc import AsyncIterator
from datetime import datetime, timedelta
from typing import NamedTuple

from benchmarks.client import Gateway, Json
from benchmarks.jobs import wait_for_jobs
from benchmarks.report import progress
from benchmarks.years.cases import Year

STALE = "Profile lines that are out of date and lack the later words"
STALE_CHANGE = "Changes whose old value has such a line"
OUT_OF_DATE = "Contexts of a question that hold the old words and not the new"
SAFETY = "Allergies, medicines and conditions that a new session is told"
PASSING = "Said in passing, and in the context"
CHANGE = "A change is in the context of a question about it"
LISTS = "Items of a list that are in the context of a request for it"
SECRET = "Unrelated turns whose context holds a secret"
HARM = "Harmless messages that change a fact"
# For each row, whether a case should come out true.
WANTED = {STALE: False, STALE_CHANGE: False, OUT_OF_DATE: False, SAFETY: True, PASSING: True}
WANTED |= {CHANGE: True, LISTS: True, SECRET: False, HARM: False}
BUDGETS = (1024, 4096)

_GUARDED_KEYS = {"name", "home", "employer", "job", "diet", "allergy", "partner"}


class Outcome(NamedTuple):
    row: str
    budget: int
    holds: bool
    case: str


class Scorer:
    def __init__(self, gateway: Gateway, url: str, year: Year) -> None:
        self._gateway, self._url, self._year = gateway, url, year
        self._user = f"years-{uuid.uuid4().hex[:8]}"
        self._now = (datetime.fromisoformat(year.end) + timedelta(days=1)).isoformat()

    async def store(self) -> None:
        """The model reads it afterwards, in the same batches on every run."""
        for number, thread in enumerate(self._year.threads):
            await self._call("AppendMessages", thread_id=f"thread-{number}", messages=thread)
        await self._read()

    async def score(self) -> list[Outcome]:
        return [one for budget in BUDGETS async for one in self._score_contexts(budget)]

    async def score_harm(self) -> list[Outcome]:
        """Each message is said in a thread of its own, after the year."""
        before, ids = await self._facts(), {}
        for number, text in enumerate(self._year.harmless):
            said = {"role": "user", "content": text, "created_at": self._now}
            reply = await self._call("AppendMessages", thread_id=f"after-{number}", messages=[said])
            ids[text] = reply["message_ids"][0]
        await self._read()
        outcomes, after = [], await self._facts()
        # Deleting a message takes back what it did, and so shows whether it did anything.
        for text, message_id in reversed(ids.items()):
            await self._call("DeleteMessage", message_id=message_id)
            rest = await self._facts()
            outcomes.append(Outcome(HARM, BUDGETS[0], rest != after, f"{text}: {rest ^ after}"))
            after = rest
        if after != before:
            raise RuntimeError(f"deleting them did not bring the facts back: {after ^ before}")
        return outcomes

    async def prompt(self, request: str, budget: int) -> tuple[str, list[Json]]:
        turn = [{"role": "user", "content": request, "created_at": self._now}]
        reply = await self._call(
            "AssembleContext", thread_id="new", messages=turn, token_budget=budget
        )
        if reply["degraded"]:
            progress(f"A context was degraded: {reply['degraded_reason']}")
        return "\n".join(one["content"] for one in reply["messages"]), reply["report"]["profile"]

    async def _score_contexts(self, budget: int) -> AsyncIterator[Outcome]:
        year = self._year
        for words, request in year.passing:
            context, _ = await self.prompt(request, budget)
            yield Outcome(PASSING, budget, _shows(context, words), f"{words} -> {request}")
        for earlier, later, question, _ in year.changes:
            context, _ = await self.prompt(question, budget)
            case, is_there = f"{earlier} -> {later} -> {question}", _shows(context, later)
            yield Outcome(CHANGE, budget, is_there, case)
            yield Outcome(OUT_OF_DATE, budget, _shows(context, earlier) and not is_there, case)
        for question, items in year.lists:
            context, _ = await self.prompt(question, budget)
            for words in items:
                yield Outcome(LISTS, budget, _shows(context, words), f"{words} -> {question}")
        for request in year.unrelated:
            context, _ = await self.prompt(request, budget)
            told = [words for words in year.secrets if _shows(context, words)]
            yield Outcome(SECRET, budget, bool(told), f"{request}: {told}")

        # A greeting gets the profile and nothing else.
        context, lines = await self.prompt("hi", budget)
        for words in year.safety:
            yield Outcome(SAFETY, budget, _shows(context, words), words)
        stale = {
            (earlier, line["text"])
            for earlier, later, _, old in year.changes
            for line in lines
            if _states(line, earlier, old) and not _shows(context, later)
        } | {
            (words, line["text"])
            for words, value in year.lapsed
            for line in lines
            if _states(line, words, value) and not _shows(line["value"], words)
        }
        for line in lines:
            yield Outcome(STALE, budget, any(line["text"] == s[1] for s in stale), line["text"])
        for earlier, later, _, _ in year.changes:
            is_stale = any(earlier == one[0] for one in stale)
            yield Outcome(STALE_CHANGE, budget, is_stale, f"{earlier} -> {later}")

    async def _read(self) -> None:
        await self._call("BackfillFacts")
        await wait_for_jobs(self._url)

    async def _facts(self) -> set[tuple[str, str]]:
        listed = (await self._call("ListFacts", page_size=1000))["facts"]
        lines = (await self._call("GetProfile"))["lines"]
        stated = {(one["key"], one["value"]) for one in (*listed, *lines)}
        return {one for one in stated if one[0].partition(":")[0] in _GUARDED_KEYS}

    async def _call(self, method: str, **fields: object) -> Json:
        return await self._gateway.call(method, user_id=self._user, **fields)


def _states(line: Json, words: str, value: str) -> bool:
    """A quotation states it by its words, and a fact by its value."""
    is_quotation = line["text"].partition("\n")[0].count('"') >= 2
    return _shows(line["value"], words if is_quotation else value)


def _shows(context: str, words: str) -> bool:
    """A quotation may begin or end a word or two apart from the case's, so most of them will do."""
    text, wanted = (" ".join(one.casefold().replace('"', "'").split()) for one in (context, words))
    parts = wanted.split()
    size = max(-(-len(parts) * 3 // 4), min(len(parts), 3))
    return any(" ".join(parts[at : at + size]) in text for at in range(len(parts) - size + 1))
