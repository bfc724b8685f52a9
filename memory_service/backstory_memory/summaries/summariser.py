"""Decides when to fold: in the chat turn that needs it, or in a job after appends."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import asdict

from prometheus_client import Counter

from backstory.v1.context_pb2 import SummaryOptions
from backstory_memory.jobs.job import Job
from backstory_memory.jobs.model import JobModel
from backstory_memory.models.tokens.tokenizer import Tokenizer
from backstory_memory.models.tokens.tokenizers import Tokenizers
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.messages import StoredMessage, window_bytes
from backstory_memory.storage.owners import Owner, lock_owner
from backstory_memory.storage.summaries import SUMMARY_DELAY_SECONDS, SUMMARY_JOB, read_summary
from backstory_memory.storage.threads import MAX_DEPTH
from backstory_memory.summaries.author import MODEL_SUMMARY_JOB, Author
from backstory_memory.summaries.drafts import Drafts
from backstory_memory.summaries.extractive import extract
from backstory_memory.summaries.fold import Fold, plan_fold
from backstory_memory.summaries.limits import Limits, SummarySettings
from backstory_memory.text import Language

log = logging.getLogger(__name__)

# An append of more messages is an import, whose folds don't wait for the model.
_LIVE_MESSAGES = 10

_FOLDS = Counter("backstory_memory_summary_folds_total", "Folds, by method.", ["method"])
for _method in ("model", "extraction"):
    _FOLDS.labels(_method)


class Summariser:
    def __init__(
        self,
        database: Database,
        tokenizers: Tokenizers,
        model: JobModel | None,
        language: Language,
        settings: SummarySettings,
    ) -> None:
        self._database = database
        self._tokenizers = tokenizers
        self._language = language
        self._settings = settings
        self._default = Limits.of(settings, SummaryOptions(), settings.summary_window_tokens, "")
        self._author = Author(model, language) if model and settings.summary_wait_seconds else None
        self._drafts = Drafts(self._author) if self._author else None

    async def after_append(
        self, connection: Connection, owner: Owner, appended: Sequence[StoredMessage]
    ) -> None:
        """Queues a look at the thread each time it has grown by about an eighth of a window."""
        if not appended or not self._settings.summaries:
            return
        first, last = appended[0], appended[-1]
        before = first.chain_bytes - window_bytes(first.message, first.reference_summary)
        step = self._settings.summary_window_tokens // 2
        # No token is shorter than a byte.
        may_be_due = last.chain_bytes >= self._default.trigger_tokens
        if may_be_due and before // step != last.chain_bytes // step:
            is_live = first.depth > 0 and len(appended) <= _LIVE_MESSAGES
            kind = MODEL_SUMMARY_JOB if is_live and self._author else SUMMARY_JOB
            await _queue(connection, owner, last.thread_no, kind)

    async def before_turn(
        self,
        owner: Owner,
        thread_no: int,
        *,
        before_depth: int,
        window_tokens: int,
        unsummarised_tokens: int,
        tokenizer: Tokenizer,
        options: SummaryOptions,
    ) -> bool:
        """Folds once if it is due, and says whether it did. The turn goes on whatever happens."""
        if not (options.enabled if options.HasField("enabled") else self._settings.summaries):
            return False
        limits = Limits.of(self._settings, options, window_tokens, tokenizer.name)
        is_due = unsummarised_tokens >= limits.trigger_tokens
        is_near = unsummarised_tokens >= limits.near_tokens
        if not (is_due or (is_near and self._drafts and self._drafts.wants(owner, thread_no))):
            return False
        try:
            fold = await plan_fold(
                self._database, owner, thread_no, before_depth, limits, tokenizer
            )
            # A small backlog means that another fold has just come first.
            if fold is None or (is_due and fold.has_less_than(limits.near_tokens)):
                return False
            if is_due:
                return await self._fold_in_turn(fold, limits, tokenizer)
            if self._drafts:
                self._drafts.start(fold, limits.max_tokens, tokenizer)
        except Exception:
            log.warning("folding failed; the old summary stays", exc_info=True)
        return False

    async def _fold_in_turn(self, fold: Fold, limits: Limits, tokenizer: Tokenizer) -> bool:
        written, covered = "", 0
        if self._drafts:
            wait = self._settings.summary_wait_seconds
            written, covered = await self._drafts.take(fold, limits.max_tokens, tokenizer, wait)
        content = await self._compose(fold, written, covered, limits, tokenizer)
        async with self._database.transaction(fold.owner) as connection:
            await lock_owner(connection, fold.owner, create=False)
            moved = await fold.commit(connection, content, asdict(limits))
            if moved and not fold.is_last:
                await _queue(connection, fold.owner, fold.thread_no, SUMMARY_JOB)
        _FOLDS.labels("model" if written else "extraction").inc(moved)
        return moved

    async def run_job(self, job: Job) -> None:
        """Handles both kinds of job: folds batch by batch, until the thread has caught up."""
        owner, thread_no = job.owner, job.payload["thread_no"]
        async with self._database.transaction(owner) as connection:
            current = await read_summary(connection, owner, thread_no)
        chat_limits = current.limits or job.payload.get("limits")
        limits = Limits(**chat_limits) if chat_limits else self._default
        tokenizer = await self._tokenizers.get(limits.tokenizer)
        due_tokens = limits.keep_tokens if job.payload.get("remake") else limits.trigger_tokens
        author = self._author if job.kind == MODEL_SUMMARY_JOB else None
        while True:
            fold = await plan_fold(self._database, owner, thread_no, MAX_DEPTH, limits, tokenizer)
            if fold is None or fold.has_less_than(due_tokens):
                return
            written = ""
            if author and author.is_usable and fold.is_last:
                written = await author.write(fold, limits.max_tokens, tokenizer)
            covered = len(fold.sources) if written else 0
            content = await self._compose(fold, written, covered, limits, tokenizer)
            async with job.transaction() as connection:
                moved = await fold.commit(connection, content, chat_limits)
            _FOLDS.labels("model" if written else "extraction").inc(moved)
            if moved and fold.is_last:
                return
            if moved:
                due_tokens, author = 0, None

    async def _compose(
        self, fold: Fold, written: str, covered: int, limits: Limits, tokenizer: Tokenizer
    ) -> str:
        """Extraction adds the sources that the model didn't cover, and holds the whole to size."""
        earlier, rest = written or fold.earlier.content, fold.sources[covered:]
        return await asyncio.to_thread(
            extract, earlier, rest, limits.max_tokens, tokenizer.count, self._language
        )


async def _queue(connection: Connection, owner: Owner, thread_no: int, kind: str) -> None:
    payload = {"thread_no": thread_no}
    await enqueue(connection, owner, kind, str(thread_no), payload, SUMMARY_DELAY_SECONDS)
