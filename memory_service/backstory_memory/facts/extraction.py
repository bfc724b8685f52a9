"""Reads the user's messages for facts, in the background: by rules, and then by the model."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from prometheus_client import Counter

from backstory.errors import BackstoryError
from backstory_memory.facts.proposals import SCHEMA, open_assertions, parse_proposals, supported
from backstory_memory.facts.rules import read_claims
from backstory_memory.facts.settings import FactSettings
from backstory_memory.jobs.job import Job
from backstory_memory.jobs.model import JobModel
from backstory_memory.jobs.runner import JobRunner
from backstory_memory.language import Language
from backstory_memory.storage import readings
from backstory_memory.storage.database import Connection
from backstory_memory.storage.facts import add_extracted
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.statements import Statement

RULES_JOB = "facts"
# A kind of its own, so that a slow model doesn't hold up the rules.
MODEL_JOB = "model_facts"
_INSTRUCTIONS = Path(__file__).with_name("instructions.md")
_BATCH_MESSAGES = 200
_MOST_CHARACTERS, _ANSWER_TOKENS = 2000, 300
_TIMEOUT_SECONDS = 120

_OUTCOMES = Counter(
    "backstory_memory_fact_extractions_total",
    "Statements kept, by who read them; a model's unsupported facts and malformed answers.",
    ["outcome"],
)
for _outcome in ("rule", "model", "unsupported", "malformed"):
    _OUTCOMES.labels(_outcome)


async def request_extraction(
    connection: Connection, owner: Owner, messages: Sequence[StoredMessage]
) -> None:
    """A large message is pasted material, and not the user's own words."""
    seqs = [m.seq for m in messages if m.message.role == "user" and m.reference_summary is None]
    if seqs:
        await readings.queue_readings(connection, owner, seqs)
        await enqueue(connection, owner, RULES_JOB)


async def request_backfill(connection: Connection, owner: Owner) -> int:
    """Returns how many messages are still to be read."""
    if pending := await readings.queue_unread(connection, owner):
        await enqueue(connection, owner, RULES_JOB)
    return pending


class Extractor:
    def __init__(self, model: JobModel | None, language: Language, settings: FactSettings) -> None:
        self._is_on = settings.fact_extraction
        self._model = model if self._is_on and settings.fact_model_extraction else None
        self._language = language
        self._instructions = (settings.fact_prompt_file or _INSTRUCTIONS).read_text("utf-8-sig")

    def register(self, runner: JobRunner) -> None:
        runner.register(RULES_JOB, self._read_by_rules)
        runner.register(MODEL_JOB, self._read_by_model)

    async def _read_by_rules(self, job: Job) -> None:
        owner = job.owner
        if not self._is_on:
            async with job.transaction() as connection:
                await readings.withdraw(connection, owner)
            return
        async with job.database.transaction(owner) as connection:
            seqs = await readings.waiting(connection, owner, "rule", _BATCH_MESSAGES)
            messages = await readings.read_with_agents(connection, owner, seqs)
        if not seqs:
            return
        statements, for_model = await asyncio.to_thread(self._apply_rules, messages)
        async with job.transaction() as connection:
            present = await readings.pass_on(connection, owner, seqs, None)
            statements = [s for s in statements if s.message_seq in present]
            kept = await add_extracted(connection, owner, statements)
            if for_model:
                await readings.pass_on(connection, owner, for_model, "model")
                await enqueue(connection, owner, MODEL_JOB)
            if len(seqs) == _BATCH_MESSAGES:
                await enqueue(connection, owner, RULES_JOB)
        _OUTCOMES.labels("rule").inc(kept)

    def _apply_rules(
        self, messages: Sequence[tuple[StoredMessage, str]]
    ) -> tuple[list[Statement], list[int]]:
        """What they state, and which of them hold more for the model to read."""
        statements = [
            Statement(agent, claim, "rule", stored.created_at, stored.seq)
            for stored, agent in messages
            for claim in read_claims(stored.message.content)
        ]
        return statements, [
            stored.seq
            for stored, _ in messages
            if self._model and open_assertions(stored.message.content, self._language)
        ]

    async def _read_by_model(self, job: Job) -> None:
        """One message at a time, so that users take turns."""
        owner = job.owner
        async with job.database.transaction(owner) as connection:
            seqs = await readings.waiting(connection, owner, "model", 1)
            messages = await readings.read_with_agents(connection, owner, seqs)
        if not seqs:
            return
        statements, is_whole = await self._ask(owner, *messages[0]) if messages else ([], True)
        is_done = is_whole or job.is_last_attempt
        async with job.transaction() as connection:
            if await readings.pass_on(connection, owner, seqs, None if is_done else "model"):
                _OUTCOMES.labels("model").inc(await add_extracted(connection, owner, statements))
            if is_done:
                await enqueue(connection, owner, MODEL_JOB)
        if not is_whole:
            _OUTCOMES.labels("malformed").inc()
            raise BackstoryError(
                "BAD_EXTRACTION",
                "the model's answer was no whole list of facts; use a model that follows a JSON "
                "Schema, or set BACKSTORY_FACT_MODEL_EXTRACTION=false",
            )

    async def _ask(
        self, owner: Owner, stored: StoredMessage, agent: str
    ) -> tuple[list[Statement], bool]:
        if self._model is None:
            return [], True
        said = open_assertions(stored.message.content, self._language)
        answer = await self._model.ask(
            owner,
            self._instructions,
            " ".join(f"{assertion.text}." for assertion in said)[:_MOST_CHARACTERS],
            max_tokens=_ANSWER_TOKENS,
            timeout=_TIMEOUT_SECONDS,
            json_schema=SCHEMA,
        )
        proposals, is_whole = parse_proposals(answer.text)
        claims = [supported(proposal, said, self._language) for proposal in proposals]
        _OUTCOMES.labels("unsupported").inc(claims.count(None))
        return [
            Statement(agent, claim, "model", stored.created_at, stored.seq)
            for claim in filter(None, claims)
        ], is_whole
