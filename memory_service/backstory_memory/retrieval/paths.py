"""Gets an index to rank: the user's cached one, or a small one of what Postgres picks."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass

from backstory.errors import Unavailable
from backstory.v1.search_pb2 import PATH_DEGRADED, PATH_FAST, PATH_SLOW, Path, SearchFilter
from backstory_memory.index.index import Index
from backstory_memory.ranking.candidates import CANDIDATES_PER_HIT, Statistics
from backstory_memory.ranking.question import Question
from backstory_memory.retrieval.cache import IndexCache
from backstory_memory.retrieval.deadlines import DatabaseWatch, Late, finishes
from backstory_memory.retrieval.options import Options
from backstory_memory.retrieval.settings import RetrievalSettings
from backstory_memory.storage import passages
from backstory_memory.storage.database import Database
from backstory_memory.storage.owners import Owner, OwnerState

# Fewer than the fast path takes, since each row costs a look-up in Postgres.
_FEWEST_PICKED = 48


@dataclass(frozen=True, slots=True)
class Read:
    owner: Owner
    # None when Postgres is late or down.
    state: OwnerState | None
    options: Options
    question: Question
    filter: SearchFilter
    wanted: int
    # Messages that the index must hold, so that they can be explained.
    named: Collection[int]


@dataclass(frozen=True, slots=True)
class Found:
    index: Index
    path: "Path"
    # Set if the index holds only part of the history.
    statistics: Statistics | None = None
    # What went wrong, as a key of `DEGRADED_REASONS`.
    trouble: str = ""


class Paths:
    def __init__(
        self,
        database: Database,
        recipe: passages.Recipe,
        new_index: Callable[[], Index],
        settings: RetrievalSettings,
    ) -> None:
        self.watch = DatabaseWatch(database)
        self.cache = IndexCache(database, recipe, new_index, settings.index_cache_mb * 2**20)
        self._database = database
        self._recipe = recipe
        self._new_index = new_index
        self._scan = settings.slow_path_scan

    async def find(self, read: Read) -> Found:
        """Raises `Unavailable` if Postgres is down and nothing recent is cached."""
        try:
            if read.state is None:
                raise Unavailable(
                    "DATABASE_UNAVAILABLE",
                    "Postgres is not answering, and nothing recent is cached; check it, and retry",
                    retry_after=1,
                )
            return await self._find_current(read, read.state)
        except Unavailable as failure:
            index = self.cache.recent(read.owner) if read.options.index_cache else None
            if index is None and read.state is None:
                raise
            trouble = "deadline" if isinstance(failure, Late) else "database_unavailable"
            return Found(index or self._new_index(), PATH_DEGRADED, trouble=trouble)

    async def _find_current(self, read: Read, state: OwnerState) -> Found:
        owner, options = read.owner, read.options
        if state.epoch is None:
            self.cache.forget(owner)
            return Found(self._new_index(), PATH_FAST if options.index_cache else PATH_SLOW)
        if not options.index_cache:
            return await self._find_uncached(read, state)
        index, is_current = self.cache.look_up(owner, state)
        if index is not None and is_current:
            return Found(index, PATH_FAST)
        if not self.cache.can_hold(owner, state):
            return await self._find_uncached(read, state)
        if index is None and options.slow_path:
            # Loading starts afterwards, so that it doesn't slow this read.
            try:
                return await self._find_uncached(read, state)
            finally:
                self.cache.warm(owner, state)
        update = self.cache.refresh(owner, state)
        if options.slow_path and not await finishes(update, options.fast):
            return await self._find_uncached(read, state)
        return Found(await self.watch.run(_shared(update), options.slow), PATH_FAST)

    async def _find_uncached(self, read: Read, state: OwnerState) -> Found:
        deadline = read.options.slow
        if read.options.slow_path:
            return await self.watch.run(self._pick(read, state), deadline)
        return Found(await self.watch.run(self.cache.load(read.owner, state), deadline), PATH_SLOW)

    async def _pick(self, read: Read, state: OwnerState) -> Found:
        allowed = None
        if read.filter.ByteSize():
            async with self._database.transaction(read.owner) as connection:
                allowed = await passages.matching_seqs(connection, read.owner, read.filter)
        picked, statistics = await passages.pick_passages(
            self._database,
            read.owner,
            self._recipe,
            read.question,
            allowed=allowed,
            named=list(read.named),
            quota=max(CANDIDATES_PER_HIT * read.wanted, _FEWEST_PICKED),
            scan=self._scan,
        )
        index = self._new_index()
        index.extend(passages.unpack(picked))
        index.settle()
        if state.facts_version:
            index.set_marks(await passages.read_marks(self._database, read.owner))
        return Found(index, PATH_SLOW, statistics)


async def _shared(update: asyncio.Task[Index]) -> Index:
    """Work that misses one reader's deadline goes on for the next."""
    return await asyncio.shield(update)
