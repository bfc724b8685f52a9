"""Reads the user's messages for facts, in the background: by rules, and then by the model."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from prometheus_client import Counter

from backstory.errors import BackstoryError
from backstory.v1.facts_pb2 import Fact
from backstory_memory.jobs.job import Job
from backstory_memory.jobs.model import REASONING_TOKENS, JobModel
from backstory_memory.jobs.runner import JobRunner
from backstory_memory.statements import proposals
from backstory_memory.statements.assertions import Assertion
from backstory_memory.statements.framing import weigh
from backstory_memory.statements.rules import read_claims
from backstory_memory.statements.selection import FactSelector
from backstory_memory.statements.settings import FactSettings
from backstory_memory.statements.voice import in_own_voice
from backstory_memory.storage import readings
from backstory_memory.storage.database import Connection
from backstory_memory.storage.facts import add_extracted
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.statements import Claim, Statement
from backstory_memory.text import Language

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
    def __init__(
        self,
        model: JobModel | None,
        facts: FactSelector,
        language: Language,
        settings: FactSettings,
    ) -> None:
        self._is_on = settings.fact_extraction
        self._model = model if self._is_on and settings.fact_model_extraction else None
        self._facts = facts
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
            own = await in_own_voice(connection, owner, [stored for stored, _ in messages])
        if not seqs:
            return
        messages = [(stored, agent) for stored, agent in messages if stored.seq in own]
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
        """What they state, and which of them hold statements for the model to read."""
        statements = [
            Statement(agent, claim, "rule", stored.created_at, stored.seq)
            for stored, agent in messages
            for claim in read_claims(stored.message.content)
        ]
        return statements, [
            stored.seq
            for stored, _ in messages
            if self._model and proposals.stated_sentences(stored.message.content, self._language)
        ]

    async def _read_by_model(self, job: Job) -> None:
        """One message at a time, so that users take turns."""
        owner = job.owner
        async with job.database.transaction(owner) as connection:
            seqs = await readings.waiting(connection, owner, "model", 1)
            messages = await readings.read_with_agents(connection, owner, seqs)
        if not seqs:
            return
        statements, fault = await self._read(owner, *messages[0]) if messages else ([], None)
        is_done = not fault or job.is_last_attempt
        async with job.transaction() as connection:
            if await readings.pass_on(connection, owner, seqs, None if is_done else "model"):
                _OUTCOMES.labels("model").inc(await add_extracted(connection, owner, statements))
            if is_done:
                await enqueue(connection, owner, MODEL_JOB)
        if fault:
            _OUTCOMES.labels("malformed").inc()
            raise fault

    async def _read(
        self, owner: Owner, stored: StoredMessage, agent: str
    ) -> tuple[list[Statement], BackstoryError | None]:
        """What the model finds in a message, and what was wrong with its answer."""
        if self._model is None:
            return [], None
        claims: list[Claim] = []
        first_fault = None
        sentences = await asyncio.to_thread(
            proposals.stated_sentences, stored.message.content, self._language
        )
        for said in _portions(sentences):
            text = " ".join(f"{sentence.text}." for sentence in said)
            known = await self._facts.nearest(owner, agent, text)
            # What the rules made of this very message is no earlier knowledge.
            known = [fact for fact in known if fact.sources[0].message_id != stored.id]
            proposed, fault = await self._ask(self._model, owner, _prompt(known, text))
            checked = [proposals.supported(p, said, known, self._language) for p in proposed]
            _OUTCOMES.labels("unsupported").inc(checked.count(None))
            claims += [c for c in checked if c and not proposals.is_read_by_rules(c, said)]
            first_fault = first_fault or fault
        claims = weigh(stored.message.content, claims)
        statements = [Statement(agent, c, "model", stored.created_at, stored.seq) for c in claims]
        return statements, first_fault

    async def _ask(
        self, model: JobModel, owner: Owner, prompt: str
    ) -> tuple[list[proposals.Proposal], BackstoryError | None]:
        for max_tokens in (_ANSWER_TOKENS, REASONING_TOKENS):
            answer = await model.ask(
                owner,
                self._instructions,
                prompt,
                max_tokens=max_tokens,
                timeout=_TIMEOUT_SECONDS,
                json_schema=proposals.SCHEMA,
            )
            if not answer.was_still_reasoning:
                break
        if answer.cut_off and not answer.text.strip():
            return [], BackstoryError(
                "REASONING_TOO_LONG",
                f"the model was still reasoning after {REASONING_TOKENS} tokens; name one that "
                "reasons less in BACKSTORY_JOB_MODEL",
            )
        proposed, is_whole = proposals.parse_proposals(
            answer.text.strip() or proposals.last_list(answer.reasoning)
        )
        if is_whole:
            return proposed, None
        return proposed, BackstoryError(
            "BAD_EXTRACTION",
            "the model's answer was no whole list of facts; use a model that follows a JSON "
            "Schema, or set BACKSTORY_FACT_MODEL_EXTRACTION=false",
        )


def _portions(sentences: Sequence[Assertion]) -> Iterator[list[Assertion]]:
    """As many as one request takes."""
    portion: list[Assertion] = []
    for sentence in sentences:
        if portion and sum(len(s.text) for s in (*portion, sentence)) > _MOST_CHARACTERS:
            yield portion
            portion = []
        portion.append(sentence)
    if portion:
        yield portion


def _prompt(known: Sequence[Fact], text: str) -> str:
    if not known:
        return text
    listed = [{"type": fact.type, "key": fact.key, "value": fact.value[:200]} for fact in known]
    return f"Known facts: {json.dumps(listed, ensure_ascii=False)}\n\nMessage: {text}"
