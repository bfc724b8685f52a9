"""Gets an index to rank: the user's cached one, or a small one of what Postgres picks."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass

from backstory.errors import Unavailable
from backstory.v1.search_pb2 import PATH_DEGRADED, PATH_FAST, PATH_SLOW, Path
from backstory_memory.index.index import Index
from backstory_memory.index.recipe import Recipe
from backstory_memory.recall.cache import IndexCache
from backstory_memory.recall.deadlines import DatabaseWatch, Late, finishes
from backstory_memory.recall.loading import Loader
from backstory_memory.recall.options import Options
from backstory_memory.recall.query import PendingQuestion
from backstory_memory.recall.ranking.candidates import Statistics
from backstory_memory.recall.ranking.scope import Scope
from backstory_memory.recall.settings import RetrievalSettings
from backstory_memory.recall.slow_path import SlowPath
from backstory_memory.storage import passages
from backstory_memory.storage.database import Database
from backstory_memory.storage.owners import Owner, OwnerState


@dataclass(frozen=True, slots=True)
class Read:
    owner: Owner
    # None when Postgres is late or down.
    state: OwnerState | None
    options: Options
    question: PendingQuestion
    scope: Scope
    wanted: int
    # Messages that the index must hold, so that they can be explained.
    named: Collection[int] = ()


@dataclass(frozen=True, slots=True)
class Found:
    index: Index
    path: "Path"
    # Set if the index holds only part of the history.
    statistics: Statistics | None = None
    # What went wrong, as a key of the retriever's `_DEGRADED_REASONS`.
    trouble: str = ""


class Paths:
    def __init__(
        self,
        database: Database,
        recipe: Recipe,
        new_index: Callable[[], Index],
        settings: RetrievalSettings,
    ) -> None:
        self.watch = DatabaseWatch(database)
        self._loader = Loader(database, recipe, new_index)
        self.cache = IndexCache(self._loader, settings.index_cache_mb * 2**20)
        self._slow_path = SlowPath(database, recipe, new_index, settings.slow_path_scan)
        self._database = database
        self._new_index = new_index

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
            if failure.reason == "USER_BEING_ERASED":
                self.cache.forget(read.owner)
                return Found(self._new_index(), PATH_FAST)
            index = self.cache.recent(read.owner) if read.options.index_cache else None
            if index is None and read.state is None:
                raise
            trouble = "deadline" if isinstance(failure, Late) else "database_unavailable"
            return Found(
                self._new_index() if index is None else index, PATH_DEGRADED, trouble=trouble
            )

    async def _find_current(self, read: Read, state: OwnerState) -> Found:
        owner, options = read.owner, read.options
        if state.epoch is None:  # The user has stored nothing, or is erased.
            self.cache.forget(owner)
            return Found(self._new_index(), PATH_FAST if options.index_cache else PATH_SLOW)
        if not options.index_cache:
            if options.slow_path:
                return await self._take_slow_path(read, state)
            loaded = await self.watch.run(self._loader.load(owner, state), options.slow)
            assert loaded
            return Found(loaded.index, PATH_SLOW)
        index, is_current = self.cache.look_up(owner, state)
        if index is None and options.slow_path:
            # Loading starts afterwards, so that it doesn't slow this read.
            try:
                return await self._take_slow_path(read, state)
            finally:
                self.cache.warm(owner, state)
        if not is_current:
            update, index = self.cache.refresh(owner, state), None
            # The index catches up while the question is embedded. The deadline starts after that.
            await read.question.embedded()
            if not options.slow_path or await finishes(update, options.fast):
                index = await self.watch.run(_shared(update), options.slow)
        if index is None:
            return await self._take_slow_path(read, state)
        return Found(index, PATH_FAST)

    async def _take_slow_path(self, read: Read, state: OwnerState) -> Found:
        owner, question = read.owner, await read.question.embedded()

        async def pick() -> Found:
            pool = await self._slow_path.pick(owner, question, read.scope, read.wanted, read.named)
            if state.facts_version:
                pool.index.set_marks(await passages.read_marks(self._database, owner))
            return Found(
                pool.index, PATH_SLOW, pool.statistics, "" if pool.is_whole else "unsealed"
            )

        return await self.watch.run(pick(), read.options.slow)


async def _shared(update: asyncio.Task[Index | None]) -> Index | None:
    """Work that misses one reader's deadline goes on for the next."""
    return await asyncio.shield(update)
