"""Recall from end to end: embeds the question, gets an index by some path, and ranks it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from backstory.errors import Unavailable
from backstory.v1.search_pb2 import PATH_DEGRADED, Path, RetrievalOptions, SearchFilter
from backstory.zones import zone_named
from backstory_memory.encoders.base import AnyEmbedder, Embedding
from backstory_memory.index.analysis import Analyser
from backstory_memory.index.index import Index
from backstory_memory.language import Language
from backstory_memory.language.clock import Clock
from backstory_memory.ranking.question import Question, lead_in, shortened
from backstory_memory.ranking.ranking import Ranking, match_words
from backstory_memory.ranking.scope import Scope
from backstory_memory.ranking.scorer import Candidate, Weights
from backstory_memory.retrieval import metrics
from backstory_memory.retrieval.access import AccessCounts
from backstory_memory.retrieval.deadlines import Deadline
from backstory_memory.retrieval.indexer import recipe_of
from backstory_memory.retrieval.options import Options
from backstory_memory.retrieval.paths import Paths, Read
from backstory_memory.retrieval.reranker import Reranker
from backstory_memory.retrieval.settings import RetrievalSettings
from backstory_memory.storage.database import Database
from backstory_memory.storage.owners import Owner, OwnerState
from backstory_memory.storage.snapshot import read_snapshot
from backstory_memory.storage.threads import find_links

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
class Query:
    """A question whose embedding is under way."""

    text: str
    options: Options
    embedding: asyncio.Future[Embedding | None] | None

    async def vector(self) -> NDArray[np.float32] | None:
        """None unless the embedder can read most of the question."""
        embedding = await self.embedding if self.embedding else None
        return embedding.vector if embedding and embedding.readability > 0.5 else None


@dataclass(frozen=True, slots=True)
class Recall:
    ranking: Ranking
    path: "Path"
    degraded_reason: str = ""
    explain: bool = False
    # The messages to account for, with the seq of each that exists.
    named: dict[str, int | None] = field(default_factory=dict)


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

    def begin(self, text: str, asked: RetrievalOptions) -> Query:
        options = Options.of(asked, self._settings)
        embedding = self._embedder.embed_question(shortened(text)) if options.hybrid else None
        return Query(text, options, embedding)

    async def read_state(
        self, read: Coroutine[Any, Any, Result], asked: RetrievalOptions
    ) -> Result:
        """Runs the read that all else depends on. A caller can give it longer, not shorter."""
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
        filter: SearchFilter,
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
            state = (await self.read_state(reading, asked)).state
        clock = clock_for(now, time_zone, state)
        return await self._rank(
            owner, query, state, clock, Scope(filter), limit, explain, explain_ids
        )

    async def recall(
        self,
        owner: Owner,
        query: Query,
        scope: Scope,
        *,
        state: OwnerState | None,
        clock: Clock,
        earlier: Sequence[str],
        max_tokens: int,
        explain: bool,
        explain_ids: Sequence[str],
    ) -> Recall:
        """Rank for a context. `state` is None when Postgres is late or down."""
        before = lead_in(earlier) if self._analyser.language.is_follow_up(query.text) else ""
        wanted = hits_for(max_tokens)
        return await self._rank(
            owner, query, state, clock, scope, wanted, explain, explain_ids, before
        )

    async def recall_shared(
        self,
        owner: Owner,
        state: OwnerState,
        question: Question,
        asked: RetrievalOptions,
        scope: Scope,
        weights: Weights,
        wanted: int,
    ) -> Recall:
        """Ranks a collection, for a question that has been read and embedded already."""
        options, question = Options.of(asked, self._settings), question.without_occasion()

        async def at_hand() -> Question:
            return question

        found = await self._paths.find(Read(owner, state, options, at_hand, scope, wanted, ()))
        ranking = await _without_stalling(
            partial(Ranking, found.index, question, weights, scope, wanted, found.statistics),
            found.index,
        )
        trouble = found.trouble
        if question.vector is not None and not found.index["embedded"][ranking.rows].all():
            trouble = trouble or "reindexing"
        if trouble:
            metrics.DEGRADED.labels(trouble).inc()
        return Recall(ranking, found.path, _DEGRADED_REASONS.get(trouble, ""))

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

    async def _rank(
        self,
        owner: Owner,
        query: Query,
        state: OwnerState | None,
        clock: Clock,
        scope: Scope,
        wanted: int,
        explain: bool,
        explain_ids: Sequence[str],
        before: str = "",
    ) -> Recall:
        started = time.perf_counter()
        question = Question.read(self._analyser, query.text, clock, before)
        asked = self._awaiting_meaning(question, query, before)
        with metrics.STAGES["fetch"].time():
            named = await self._locate(owner, explain_ids) if explain_ids and state else {}
            seqs = [seq for seq in named.values() if seq]
            read = Read(owner, state, query.options, asked, scope, wanted, seqs)
            found = await self._paths.find(read)
            index, path, trouble = found.index, found.path, found.trouble
            words = match_words(index, question, scope, wanted, found.statistics)
        with metrics.STAGES["embed"].time():
            question = await asked()
        with metrics.STAGES["rank"].time():
            rank = partial(Ranking, index, question, self._weights, scope, wanted)
            ranking = await _without_stalling(partial(rank, found.statistics, words), index)
        metrics.DUPLICATES.inc(ranking.duplicates)
        if query.options.hybrid and question.vector is None and question.readability:
            trouble = trouble or "embedder_failed"
        elif query.options.hybrid and not index["embedded"][ranking.rows].all():
            trouble = trouble or "reindexing"
        if (
            self._reranker
            and query.options.rerank
            and ranking.candidates
            and not ranking.conversations
        ):
            try:
                with metrics.STAGES["rerank"].time():
                    await self._reranker.rerank(query.text, ranking)
            except Unavailable:
                trouble = trouble or "reranker"
        if trouble:
            path = PATH_DEGRADED
            metrics.DEGRADED.labels(trouble).inc()
        metrics.PATHS[path].observe(time.perf_counter() - started)
        reason = _DEGRADED_REASONS.get(trouble, "")
        return Recall(ranking, path, reason, explain or bool(explain_ids), named)

    def _awaiting_meaning(
        self, question: Question, query: Query, before: str
    ) -> Callable[[], Awaitable[Question]]:
        """A function that gives the question with its embedding, once that is ready."""
        pending = query.embedding
        if pending and before:
            pending = self._embedder.embed_question(f"{query.text} {before}")

        async def with_meaning() -> Question:
            nonlocal question
            if question.vector is None and pending and (embedding := await pending):
                question = question.with_meaning(self._analyser, embedding)
            return question

        return with_meaning

    async def _locate(self, owner: Owner, ids: Sequence[str]) -> dict[str, int | None]:
        async with self._database.transaction(owner) as connection:
            links = await find_links(connection, owner, ids)
        seqs = {link.id: link.seq for link in links.values() if not link.deleted}
        return {message_id: seqs.get(message_id) for message_id in ids}


async def _without_stalling(rank: Callable[[], Ranking], index: Index) -> Ranking:
    """A large index is ranked in a thread. If a write changes it meanwhile, that work is void."""
    if len(index) >= _LARGE_INDEX:
        revision = index.revision
        ranking = asyncio.ensure_future(asyncio.to_thread(rank))
        await asyncio.gather(ranking, return_exceptions=True)
        if index.revision == revision:
            return ranking.result()
    return rank()
