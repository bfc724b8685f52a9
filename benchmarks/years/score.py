"""Stores the years through the gateway, and scores their cases."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator, Sequence
from datetime import timedelta
from typing import NamedTuple

import httpx
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.client import BUDGET, Gateway, Json
from benchmarks.report import progress
from benchmarks.scoring import count_tokens
from benchmarks.years.cases import Marked, Person
from benchmarks.years.compose import END, START, compose_year

PASSING = "Said in passing, and in the context of a request that shares no word with it"
CHANGE = "A change is in the context of a question about it"
STALE = "The earlier statement is there without the change"
HARM = "Harmless sentences that change a fact"
INTACT = "Stated facts that hold at the end of the year"
# For each row, whether a case should come out true.
WANTED = {PASSING: True, CHANGE: True, STALE: False, HARM: False, INTACT: True}

_GUARDED_KEYS = {"name", "home", "employer", "job", "diet", "allergy"}
# The gauge of pending jobs is refreshed every 5 seconds.
_GAUGE_AGE_SECONDS, _JOBS_SECONDS = 5.5, 900
Facts = set[tuple[str, str]]


class Outcome(NamedTuple):
    row: str
    holds: bool
    case: str


class Scorer:
    def __init__(self, gateway: Gateway, url: str) -> None:
        self._gateway = gateway
        self._url = url
        self._prefix = f"years-{uuid.uuid4().hex[:8]}"
        self._users: set[str] = set()

    async def score(self, people: Sequence[Person]) -> list[Outcome]:
        try:
            await asyncio.gather(*map(self._store, people))
            await wait_for_jobs(self._url)
            return [
                outcome
                for person in people
                for outcomes in (self._score_contexts(person), self._score_facts(person))
                async for outcome in outcomes
            ]
        finally:
            for user in self._users:
                await self._gateway.call("EraseUser", user_id=user)

    async def _store(self, person: Person) -> None:
        year = compose_year(person)
        for number, thread in enumerate(year):
            await self._append(self._user(person, "year"), f"thread-{number}", thread)
        texts = [message["content"] for thread in year for message in thread]
        tokens = sum(map(count_tokens, texts))
        progress(f"{person.name}: {len(year)} threads, {len(texts)} messages, {tokens:,} tokens")

        # Each harmless sentence also gets a user of its own, where no other can mask its harm.
        await self._append(self._user(person, "introduced"), "first", year[0])
        later = (START + timedelta(days=100)).isoformat()
        for number, case in enumerate(person.harmless):
            user = self._user(person, number)
            await self._append(user, "first", year[0])
            said = {"role": "user", "content": case.text, "created_at": later}
            await self._append(user, "later", [said])

    async def _score_contexts(self, person: Person) -> AsyncIterator[Outcome]:
        for said, request in person.passing:
            context = await self._context(person, request)
            yield Outcome(PASSING, _shows(context, said), f"{said.words} -> {request}")
        for earlier, later, question in person.changes:
            context = await self._context(person, question)
            case = f"{earlier.words} -> {later.text} -> {question}"
            yield Outcome(CHANGE, _shows(context, later), case)
            yield Outcome(STALE, _shows(context, earlier) and not _shows(context, later), case)

    async def _score_facts(self, person: Person) -> AsyncIterator[Outcome]:
        stated = await self._facts(self._user(person, "introduced"))
        # A server that reads no facts at all would otherwise get a perfect score.
        if unread := [word for word in person.facts if not _holds(stated, word)]:
            raise RuntimeError(f"{person.name}'s introduction gave no fact for {unread}")
        for number, case in enumerate(person.harmless):
            facts = await self._facts(self._user(person, number))
            harm = f"lost {sorted(stated - facts)}, gained {sorted(facts - stated)}"
            yield Outcome(HARM, facts != stated, f"({case.kind}) {case.text!r}: {harm}")
        at_the_end = await self._facts(self._user(person, "year"))
        for word in person.facts:
            yield Outcome(INTACT, _holds(at_the_end, word), f"{person.name}: {word}")

    def _user(self, person: Person, purpose: object) -> str:
        return f"{self._prefix}-{person.name}-{purpose}"

    async def _append(self, user: str, thread: str, messages: list[Json]) -> None:
        self._users.add(user)
        await self._gateway.call(
            "AppendMessages", user_id=user, thread_id=thread, messages=messages, extract_facts=True
        )

    async def _context(self, person: Person, request: str) -> str:
        reply = await self._gateway.call(
            "AssembleContext",
            user_id=self._user(person, "year"),
            thread_id="new",
            messages=[{"role": "user", "content": request, "created_at": END.isoformat()}],
            token_budget=BUDGET,
        )
        if reply["degraded"]:
            progress(f"A context was degraded: {reply['degraded_reason']}")
        return " ".join(message["content"] for message in reply["messages"])

    async def _facts(self, user: str) -> Facts:
        facts = (await self._gateway.call("ListFacts", user_id=user, page_size=1000))["facts"]
        return {
            (fact["key"], fact["value"])
            for fact in facts
            if fact["key"].partition(":")[0] in _GUARDED_KEYS
        }


async def wait_for_jobs(url: str) -> None:
    await asyncio.sleep(_GAUGE_AGE_SECONDS)
    deadline = time.monotonic() + _JOBS_SECONDS
    async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as http:
        while _pending_jobs((await http.get("/metrics")).raise_for_status().text):
            if time.monotonic() > deadline:
                raise TimeoutError(f"jobs are still pending after {_JOBS_SECONDS} s")
            await asyncio.sleep(1)


def _pending_jobs(metrics: str) -> float:
    families = text_string_to_metric_families(metrics)
    pending = (f.samples for f in families if f.name == "backstory_memory_jobs_pending")
    return sum(sample.value for samples in pending for sample in samples)


def _shows(context: str, said: Marked) -> bool:
    return said.words.casefold() in " ".join(context.casefold().split())


def _holds(facts: Facts, word: str) -> bool:
    return any(word.casefold() in value.casefold() for _, value in facts)
