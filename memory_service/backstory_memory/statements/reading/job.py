"""Has the model read one batch of an owner's waiting messages, and stores what they support."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from prometheus_client import Counter

from backstory.errors import BackstoryError, InvalidArgument
from backstory.reading import MESSAGES_IN_A_CALL, READ_OF_A_MESSAGE
from backstory_memory.jobs.job import Job
from backstory_memory.jobs.model import REASONING_TOKENS, JobModel
from backstory_memory.statements.hiding import hide_replayed
from backstory_memory.statements.intake import add_with_labels
from backstory_memory.statements.reading.findings import SCHEMA, Batch, Source, parse_findings
from backstory_memory.statements.reading.queue import READING_JOB, ReadingQueue
from backstory_memory.statements.reading.trial import has_passed, trial_batch
from backstory_memory.statements.record import Records
from backstory_memory.statements.settings import FactSettings
from backstory_memory.statements.topics import KINDS
from backstory_memory.statements.view import View
from backstory_memory.statements.voice import in_own_voice
from backstory_memory.storage import readings
from backstory_memory.storage.database import Connection
from backstory_memory.storage.drafts import Draft
from backstory_memory.storage.forgotten import read_forgotten
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.messages import StoredMessage, read_messages
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.statement_writes import refresh_messages
from backstory_memory.storage.statements import Statement
from backstory_memory.text.hiding import Range, blanked, has_words
from backstory_memory.text.own_words import MASK, own_words
from backstory_memory.text.sealing import sealed_ranges

log = logging.getLogger(__name__)

_INSTRUCTIONS = Path(__file__).with_name("instructions.md")
_CHARACTERS_IN_A_CALL, _OF_A_QUESTION = 9000, 300
# Only so short a message can be a bare answer to the assistant's question.
_SHORT_REPLY = 40
_BAD_ANSWERS = "BAD_EXTRACTION", "REASONING_TOO_LONG"
_CAPPED_SECONDS = 900
_NEAREST_KNOWN, _MOST_KEYED = 20, 25
_TOKENS_FOR_A_MESSAGE, _TRIAL_TOKENS, _TIMEOUT_SECONDS = 130, 500, 400

_OUTCOMES = Counter(
    "backstory_memory_fact_extractions_total",
    "The model's statements that were kept or unsupported, and its malformed answers.",
    ["outcome"],
)
for _outcome in ("model", "unsupported", "malformed"):
    _OUTCOMES.labels(_outcome)


class ModelReader:
    def __init__(
        self, model: JobModel | None, queue: ReadingQueue, records: Records, settings: FactSettings
    ) -> None:
        self._model, self._queue, self._records = model, queue, records
        files = filter(None, (_INSTRUCTIONS, settings.fact_prompt_file))
        self._instructions = "\n".join(file.read_text("utf-8-sig") for file in files)
        self._trial, self._is_tried = asyncio.Lock(), False

    async def run(self, job: Job) -> None:
        owner, model = job.owner, self._model
        async with job.database.transaction(owner) as connection:
            # A batch that failed may have been too long for the model.
            most = max(MESSAGES_IN_A_CALL >> (job.attempt - 1), 1)
            if not (seqs := await readings.list_waiting(connection, owner, most)):
                return
        if model and not await model.has_allowance(owner):
            await job.put_off(_CAPPED_SECONDS)
            return
        if model is None or not await self._is_fit(model, owner):
            async with job.transaction() as connection:
                seqs = await readings.list_waiting(connection, owner, None)
                await readings.set_readings(connection, owner, seqs, waits=False, by_model=False)
            return
        async with job.database.transaction(owner) as connection:
            seqs, sources = await _read_sources(connection, owner, seqs)
            view = await self._records.read(
                connection, owner, sources[0].blank.said_in if sources else ""
            )
        batch, fault = await self._batch(view, sources), None
        try:
            if sources:
                await self._ask(model, owner, batch, _TOKENS_FOR_A_MESSAGE * len(sources) + 300)
        except BackstoryError as refusal:
            if not (job.is_last_attempt and _is_unreadable(refusal)):
                raise
            # What the model can't read must not hold up the messages after it.
            fault, batch.found = refusal, []
        await self._records.reader.try_to_embed(batch.found)
        async with job.transaction() as connection:
            read = await readings.set_readings(
                connection, owner, seqs, waits=False, by_model=not fault
            )
            await add_with_labels(
                connection, owner, [s for s in batch.found if s.message_seq in read]
            )
            await refresh_messages(connection, owner, read)
            # A fact may have been deleted before the model found it.
            placed = [
                (one, Draft.copy_of(one)) for one in await read_messages(connection, owner, read)
            ]
            for stored, draft in placed:
                draft.statements = [one for one in batch.found if one.message_seq == stored.seq]
            await hide_replayed(connection, owner, placed, view.language)
            await enqueue(connection, owner, READING_JOB)
        if fault:
            raise fault

    async def _is_fit(self, model: JobModel, owner: Owner) -> bool:
        async with self._trial:
            if not self._is_tried:
                try:
                    await self._ask(model, owner, batch := trial_batch(), _TRIAL_TOKENS)
                except BackstoryError as refusal:
                    if not _is_unreadable(refusal):
                        raise
                    batch.found = []
                self._is_tried, self._queue.is_unfit = True, not has_passed(batch)
                if self._queue.is_unfit:
                    log.warning(
                        "the model failed the reading trial, so only the rules read messages; "
                        "name a more capable one in BACKSTORY_JOB_MODEL"
                    )
        return not self._queue.is_unfit

    async def _ask(self, model: JobModel, owner: Owner, batch: Batch, tokens: int) -> None:
        for max_tokens in (tokens, tokens + REASONING_TOKENS):
            answer = await model.ask(
                *(owner, READING_JOB, self._instructions, batch.prompt()),
                max_tokens=max_tokens,
                timeout=_TIMEOUT_SECONDS,
                json_schema=SCHEMA,
            )
            if not answer.was_still_reasoning:
                break
        findings, is_whole = parse_findings(answer.text.strip() or answer.reasoning)
        for finding in sorted(findings, key=lambda one: one.n):
            _OUTCOMES.labels("model" if batch.accept(finding) else "unsupported").inc()
        _OUTCOMES.labels("malformed").inc(not is_whole)
        if not is_whole and answer.was_still_reasoning:
            raise BackstoryError(
                "REASONING_TOO_LONG",
                f"the model was still reasoning after {max_tokens} tokens; name one that reasons "
                "less in BACKSTORY_JOB_MODEL",
            )
        if not is_whole:
            raise BackstoryError(
                "BAD_EXTRACTION",
                "the model's answer was no whole list of statements; use a model that follows a "
                "JSON Schema, or set BACKSTORY_FACT_MODEL_EXTRACTION=false",
            )

    async def _batch(self, view: View, sources: Sequence[Source]) -> Batch:
        """With the current values, and the quotations that these messages are likeliest to end."""
        current = [run for *_, run in view.histories.values() if not run.ended_by]
        fixed = [
            run.statements[-1]
            for run in current
            if run.statements[0].slot in view.pinned
            or any(s.origin == "api" for s in run.statements)
        ]
        keyed = [run.statements[-1] for run in current if run.statements[0].kind in KINDS]
        keyed = sorted(keyed, key=Statement.order)[-_MOST_KEYED:]
        last = max((source.blank.stated_at for source in sources), default=datetime.now(UTC))
        # A fact stands for the quotation that it was read in.
        stated = {one.place for one in (*keyed, *view.rows[len(view.quotations) :]) if one.key}
        rows = [
            at
            for at, one in enumerate(view.rows)
            if (
                one.kind not in KINDS
                if one.key
                else one.origin == "model" and one.place not in stated
            )
            and view.holds(one)
            and not one.chance("event")
        ]
        if len(rows) > _NEAREST_KNOWN:
            said = [replace(source.blank, origin="model", words=source.own) for source in sources]
            await self._records.reader.try_to_embed(said)
            vectors = np.array(
                [self._records.reader.vectors_of(one)[0] for one in said], np.float32
            )
            nearness = (view.columns.vectors(rows) @ vectors.T).max(axis=1, initial=0)
            # What the profile shows must be open to an ending, however it is worded.
            nearness += 0.3 * view.columns.chances[rows][:, 3:].max(axis=1)
            rows = sorted(rows[at] for at in np.argsort(nearness)[-_NEAREST_KNOWN:].tolist())
        known = [s for s in (*keyed, *(view.rows[at] for at in rows)) if s.stated_at <= last]
        return Batch(sources, known, [*fixed, *(one for one in known if one.pinned)])


def _is_unreadable(error: BackstoryError) -> bool:
    """Unlike an outage, it would be no different another day."""
    return isinstance(error, InvalidArgument) or error.reason in _BAD_ANSWERS


async def _read_sources(
    connection: Connection, owner: Owner, seqs: Sequence[int]
) -> tuple[list[int], list[Source]]:
    """As many of one agent's messages as a call takes: their seqs, and those that may be read."""
    messages = await read_messages(connection, owner, seqs)
    agents = await readings.read_agents(connection, owner, {one.thread_no for one in messages})
    parents = await read_messages(
        connection, owner, [m.parent_seq for m in messages if m.parent_seq]
    )
    hidden = await read_forgotten(connection, owner, [one.seq for one in (*messages, *parents)])
    own = await in_own_voice(connection, owner, [m for m in messages if m.message.role == "user"])
    questions = {one.seq: one for one in parents if one.message.role == "assistant"}
    # A message that has gone since is done with too.
    done, sources, size = list(set(seqs) - {one.seq for one in messages}), [], 0
    for one in messages:
        agent, role, content = agents[one.thread_no], one.message.role, one.message.content
        if agent != agents[messages[0].thread_no] or size > _CHARACTERS_IN_A_CALL:
            continue
        done.append(one.seq)
        text = _readable(one, hidden.get(one.seq, ()))
        if (role != "user" or one.seq in own) and has_words(text):
            question = questions.get(one.parent_seq or 0) if len(text) < _SHORT_REPLY else None
            asked = (
                blanked(question.message.content, hidden.get(question.seq, ())) if question else ""
            )
            asked = (
                " ".join(asked.split())[-_OF_A_QUESTION:]
                if "?" in asked and one.parent_seq not in seqs
                else ""
            )
            blank = Statement(stated_at=one.created_at, said_in=agent, message_seq=one.seq)
            sources.append(
                Source(replace(blank, message_id=one.id, role=role), content, text, asked)
            )
            size += len(text) + len(asked)
    return done, sources


def _readable(stored: StoredMessage, forgotten: Sequence[Range]) -> str:
    content = stored.message.content[:READ_OF_A_MESSAGE]
    # In a project, what stands in backticks is mostly the thing that is meant.
    text = own_words(content.replace("```", "~~~").replace("`", "\0")).replace("\0", "`")
    for start, finish in (*forgotten, *sealed_ranges(stored.message.content)):
        text = text[:start] + MASK * len(text[start:finish]) + text[finish:]
    return text
