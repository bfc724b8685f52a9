"""Recall from end to end: embeds the question, gets an index by some path, and ranks it."""

import asyncio
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

from backstory.errors import Unavailable
from backstory.v1.search_pb2 import PATH_DEGRADED, Path, RetrievalOptions
from backstory.zones import zone_named
from backstory_memory.index.analysis import Analyser
from backstory_memory.index.index import Index
from backstory_memory.models.base import AnyEmbedder
from backstory_memory.recall import metrics
from backstory_memory.recall.access import AccessCounts
from backstory_memory.recall.deadlines import Deadline
from backstory_memory.recall.indexer import recipe_of
from backstory_memory.recall.options import Options
from backstory_memory.recall.paths import Found, Paths, Read
from backstory_memory.recall.query import PendingQuestion, Query
from backstory_memory.recall.ranking.question import Question, lead_in, shortened
from backstory_memory.recall.ranking.ranking import Ranking, WordMatch, match_words
from backstory_memory.recall.ranking.scope import Scope
from backstory_memory.recall.ranking.scorer import Candidate, Weights
from backstory_memory.recall.reranker import Reranker
from backstory_memory.recall.settings import RetrievalSettings
from backstory_memory.storage.database import Database
from backstory_memory.storage.owners import Owner, OwnerState
from backstory_memory.storage.snapshot import read_snapshot
from backstory_memory.storage.threads import find_links
from backstory_memory.text import Language
from backstory_memory.text.clock import Clock

Result = TypeVar("Result")

_DEGRADED_REASONS = {
    "database_unavailable": "postgres is late or down: recalled from the cache alone",
    "deadline": "recall missed its deadline",
    "embedder_failed": "the embedder failed: ranked by keywords",
    "reindexing": "some passages wait to be embedded: they are ranked by keywords",
    "unsealed": "the history is being packed: its older part was not searched",
    "reranker": "the reranker was late or failed: the order is the scorer's",
}
for _reason in _DEGRADED_REASONS:
    metrics.DEGRADED.labels(_reason)
_TOKENS_PER_HIT = 64
# A passage that merely fills a context's room doesn't count as used.
_USED_SCORE = 0.25
# In passages. Scanning more would hold up other users' reads for longer than a read takes.
_LARGE_INDEX = 150_000


@dataclass(frozen=True, slots=True)
class Recall:
    ranking: Ranking
    path: "Path"
    degraded_reason: str = ""
    explain: bool = False
    # The messages to account for, with the seq of each that exists.
    named: dict[str, int | None] = field(default_factory=dict)
    state: OwnerState | None = None


def hits_for(tokens: int) -> int:
    """How many passages a context may have room for."""
    return min(max(tokens // _TOKENS_PER_HIT, 10), 100)


def clock_for(now: datetime | None, time_zone: str, state: OwnerState | None) -> Clock:
    """What a request leaves unset is the present, and the zone that the user gave last."""
    zone = zone_named(time_zone or (state.time_zone if state else ""))
    return Clock(now or datetime.now(UTC), zone)


class Retriever:
    def __init__(
        self,
        database: Database,
        embedder: AnyEmbedder,
        language: Language,
        settings: RetrievalSettings,
    ) -> None:
        self.access_counts = AccessCounts(database)
        self._database = database
        self._embedder = embedder
        self._settings = settings
        self._analyser = Analyser(language)
        self._weights = Weights.load(settings.ranking_weights)
        new_index = partial(
            Index, self._analyser, embedder.dimensions, deduplicate=settings.deduplicate
        )
        self._paths = Paths(database, recipe_of(embedder, language), new_index, settings)
        model, seconds = settings.reranker_model, settings.reranker_deadline_ms / 1000
        self._reranker = Reranker(model, seconds) if model else None

    def begin(self, text: str, asked: RetrievalOptions, *, is_idle: bool = False) -> Query:
        """Starts embedding the question, so that the caller can read Postgres meanwhile.

        A follow-up waits for the turns before it, and a turn that `is_idle` needs no vector.
        """
        options = Options.of(asked, self._settings)
        if is_idle:
            options = replace(options, hybrid=False)
        if not options.hybrid or self._analyser.language.is_follow_up(text):
            return Query(text, options, None)
        return Query(text, options, self._embedder.embed_question(shortened(text)))

    async def read_in_time(
        self, read: Coroutine[Any, Any, Result], asked: RetrievalOptions
    ) -> Result:
        """Runs a read that recall depends on, and raises `Unavailable` if Postgres stalls.

        A request can give it longer than the server's deadline, but not shorter.
        """
        limits = [self._settings.slow_deadline_ms]
        if asked.HasField("slow_deadline_ms"):
            limits.append(asked.slow_deadline_ms)
        seconds = max(limits) / 1000 if all(limits) else 0
        return await self._paths.watch.run(read, Deadline(seconds, stretches=True))

    async def search(
        self,
        owner: Owner,
        text: str,
        asked: RetrievalOptions,
        scope: Scope,
        limit: int,
        *,
        now: datetime | None,
        time_zone: str,
        explain: bool,
        explain_ids: Sequence[str],
    ) -> Recall:
        query, state = self.begin(text, asked), None
        with suppress(Unavailable):
            reading = read_snapshot(self._database, owner, "", "", 0, 0)
            state = (await self.read_in_time(reading, asked)).state
        clock = clock_for(now, time_zone, state)
        return await self.recall(
            owner,
            query,
            scope,
            limit,
            state,
            clock,
            explain=explain,
            explain_ids=explain_ids,
        )

    async def recall(
        self,
        owner: Owner,
        query: Query,
        scope: Scope,
        wanted: int,
        state: OwnerState | None,
        clock: Clock,
        *,
        earlier: Sequence[str] = (),
        explain: bool,
        explain_ids: Sequence[str],
    ) -> Recall:
        """Ranks a user's passages. `state` is None when Postgres is late or down."""
        started, options = time.perf_counter(), query.options
        pending = self._read_question(query, clock, earlier)
        question = pending.so_far
        with metrics.STAGES["fetch"].time():
            named = await self._locate(owner, explain_ids) if explain_ids and state else {}
            seqs = [seq for seq in named.values() if seq]
            read = Read(owner, state, options, pending, scope, wanted, seqs)
            found = await self._paths.find(read)
            words = match_words(found.index, question, scope, wanted, found.statistics)
        with metrics.STAGES["embed"].time():
            question = await pending.embedded()
        with metrics.STAGES["rank"].time():
            ranking = await _rank(read, found, question, self._weights, words)
        metrics.DUPLICATES.inc(ranking.duplicates)
        trouble = found.trouble or (_missing_vectors(question, ranking) if options.hybrid else "")
        if options.rerank and not await self._rerank(query.text, ranking):
            trouble = trouble or "reranker"
        path, reason = _outcome(found.path, trouble)
        metrics.PATHS[path].observe(time.perf_counter() - started)
        return Recall(ranking, path, reason, explain or bool(explain_ids), named, state)

    async def recall_collection(
        self,
        owner: Owner,
        state: OwnerState,
        question: Question,
        asked: RetrievalOptions,
        scope: Scope,
        weights: Weights,
        wanted: int,
    ) -> Recall:
        """Ranks a collection's passages, for a question that `recall` has read and embedded."""
        options, question = Options.of(asked, self._settings), question.without_occasion()
        read = Read(owner, state, options, PendingQuestion(question, self._analyser), scope, wanted)
        found = await self._paths.find(read)
        ranking = await _rank(read, found, question, weights)
        trouble = found.trouble
        if question.vector is not None:
            trouble = trouble or _missing_vectors(question, ranking)
        return Recall(ranking, *_outcome(found.path, trouble))

    def note_shown(self, owner: Owner, ranking: Ranking, shown: Sequence[Candidate]) -> None:
        if used := [ranking.sources[one.row] for one in shown if one.score >= _USED_SCORE]:
            ranking.index.count_access({source.seq for source in used})
            self.access_counts.add(owner, {source.id for source in used})

    def forget(self, owner: Owner) -> None:
        self._paths.cache.forget(owner)

    async def close(self) -> None:
        self._paths.watch.close()
        await self._paths.cache.close()
        if self._reranker:
            self._reranker.close()
        with suppress(Unavailable, TimeoutError):
            await asyncio.wait_for(self.access_counts.flush(), 1)

    def _read_question(self, query: Query, clock: Clock, earlier: Sequence[str]) -> PendingQuestion:
        """A follow-up says little by itself, so it is read and embedded with the turns before."""
        is_follow_up = earlier and self._analyser.language.is_follow_up(query.text)
        before, embedding = lead_in(earlier) if is_follow_up else "", query.embedding
        question = Question.read(self._analyser, query.text, clock, before)
        if query.options.hybrid and not embedding:
            embedding = self._embedder.embed_question(f"{query.text} {before}".rstrip())
        return PendingQuestion(question, self._analyser, embedding)

    async def _rerank(self, text: str, ranking: Ranking) -> bool:
        """False if the reranker is late or fails. A recap of conversations keeps its order."""
        if self._reranker and ranking.candidates and not ranking.conversations:
            try:
                with metrics.STAGES["rerank"].time():
                    await self._reranker.rerank(text, ranking)
            except Unavailable:
                return False
        return True

    async def _locate(self, owner: Owner, ids: Sequence[str]) -> dict[str, int | None]:
        async with self._database.transaction(owner) as connection:
            links = await find_links(connection, owner, ids)
        seqs = {link.id: link.seq for link in links.values() if not link.deleted}
        return {message_id: seqs.get(message_id) for message_id in ids}


async def _rank(
    read: Read, found: Found, question: Question, weights: Weights, words: WordMatch | None = None
) -> Ranking:
    """A large index is ranked in a thread. If a write changes it meanwhile, that work is void."""
    index, statistics = found.index, found.statistics
    rank = partial(Ranking, index, question, weights, read.scope, read.wanted, statistics, words)
    if len(index) >= _LARGE_INDEX:
        revision = index.revision
        ranking = asyncio.ensure_future(asyncio.to_thread(rank))
        await asyncio.gather(ranking, return_exceptions=True)
        if index.revision == revision:
            return ranking.result()
    return rank()


def _missing_vectors(question: Question, ranking: Ranking) -> str:
    """The trouble, if the question or a shortlisted passage should have a vector and has none."""
    if question.vector is None and question.readability:
        return "embedder_failed"
    return "" if ranking.index["embedded"][ranking.rows].all() else "reindexing"


def _outcome(path: "Path", trouble: str) -> tuple["Path", str]:
    """The path and the reason that a reply gives. A degraded read is counted here."""
    if not trouble:
        return path, ""
    metrics.DEGRADED.labels(trouble).inc()
    return PATH_DEGRADED, _DEGRADED_REASONS[trouble]
