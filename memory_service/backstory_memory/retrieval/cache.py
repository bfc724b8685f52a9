"""Users' indexes, kept in step with Postgres inside a bound on memory.

Replicas never talk to each other. Each read brings the owner's state from Postgres: another epoch
drops the index, a higher `last_seq` appends to it, and a higher `facts_version` renews its marks.
"""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from uuid import UUID

from backstory.errors import Unavailable
from backstory_memory.index.index import Index
from backstory_memory.retrieval import metrics
from backstory_memory.storage import passages
from backstory_memory.storage.database import Database
from backstory_memory.storage.owners import Owner, OwnerState

log = logging.getLogger(__name__)

TRUSTED_SECONDS = 5
PAGE = 256
_CONCURRENT_LOADS = 2
_ENTRY_BYTES = 16_000
# No message's passages take less, so a user who can't fit is known without loading them.
_LEAST_MESSAGE_BYTES = 1000


@dataclass(slots=True)
class _Entry:
    epoch: UUID | None
    # None until it has been loaded, and for a user who is too large.
    index: Index | None = None
    last_seq: int = 0
    facts_version: int = 0
    checked_at: float = 0
    nbytes: int = 0
    too_large: bool = False
    update: asyncio.Task[Index] | None = None

    def covers(self, state: OwnerState) -> bool:
        return self.last_seq >= state.last_seq and self.facts_version >= state.facts_version


class IndexCache:
    def __init__(
        self, database: Database, recipe: passages.Recipe, new_index: Callable[[], Index], room: int
    ) -> None:
        self._database = database
        self._recipe = recipe
        self._new_index = new_index
        self._room = room
        self._nbytes = 0
        # Least recently used first.
        self._entries: OrderedDict[Owner, _Entry] = OrderedDict()
        self._loads = asyncio.Semaphore(_CONCURRENT_LOADS)
        self._updates: set[asyncio.Task[Index]] = set()

    def look_up(self, owner: Owner, state: OwnerState) -> tuple[Index | None, bool]:
        """The owner's index of this epoch, if any, and whether it is up to date."""
        entry = self._entries.get(owner)
        if entry and entry.epoch != state.epoch:
            self.forget(owner)
        elif entry and entry.index is not None:
            self._entries.move_to_end(owner)
            if current := entry.covers(state):
                entry.checked_at = time.monotonic()
            metrics.CACHE_LOOKUPS.labels("hit" if current else "behind").inc()
            return entry.index, current
        metrics.CACHE_LOOKUPS.labels("miss").inc()
        return None, False

    def recent(self, owner: Owner) -> Index | None:
        """The owner's index, if it was right a moment ago."""
        entry = self._entries.get(owner)
        trusted = entry and time.monotonic() - entry.checked_at <= TRUSTED_SECONDS
        return entry.index if entry and trusted else None

    def can_hold(self, owner: Owner, state: OwnerState) -> bool:
        entry = self._entries.get(owner)
        return state.message_count * _LEAST_MESSAGE_BYTES < self._room and not (
            entry and entry.too_large
        )

    def refresh(self, owner: Owner, state: OwnerState) -> asyncio.Task[Index]:
        """Load the index or catch it up. Readers share the work, so none of them may cancel it."""
        entry = self._entries.get(owner)
        if entry is None or entry.epoch != state.epoch:
            self.forget(owner)
            entry = self._entries[owner] = _Entry(state.epoch)
        entry.update = asyncio.create_task(self._update(owner, entry, state, entry.update))
        self._updates.add(entry.update)
        entry.update.add_done_callback(self._updated)
        return entry.update

    def warm(self, owner: Owner, state: OwnerState) -> None:
        """Start loading the index, unless that is under way."""
        entry = self._entries.get(owner)
        if entry is None or entry.update is None:
            self.refresh(owner, state)

    def forget(self, owner: Owner) -> None:
        if entry := self._entries.pop(owner, None):
            self._count(-entry.nbytes)

    async def load(self, owner: Owner, state: OwnerState) -> Index:
        """Build a whole index, apart from the cache and off the event loop."""
        index = self._new_index()

        def extend(page: list[passages.IndexedMessage]) -> None:
            index.extend(passages.unpack(page))

        async for page in self._pages(owner, 0, state.last_seq):
            await asyncio.to_thread(extend, page)
        metrics.DUPLICATES.inc(await asyncio.to_thread(index.settle))
        if state.facts_version:
            index.set_marks(await passages.read_marks(self._database, owner))
        return index

    async def close(self) -> None:
        for update in self._updates:
            update.cancel()
        await asyncio.gather(*self._updates, return_exceptions=True)

    async def _update(
        self, owner: Owner, entry: _Entry, state: OwnerState, before: asyncio.Task[Index] | None
    ) -> Index:
        asked_at = time.monotonic()
        try:
            if before and not before.done():
                # Its failure is this one's too, so that an outage can't build a queue of tries.
                await asyncio.shield(before)
            if (index := entry.index) is None:
                index = entry.index = await self._load_in_turn(owner, state)
                entry.last_seq, entry.facts_version = state.last_seq, state.facts_version
            elif not entry.covers(state):
                await self._catch_up(owner, entry, index, state)
            entry.checked_at = max(entry.checked_at, asked_at)
            return index
        finally:
            if self._entries.get(owner) is entry:
                self._make_room(entry)

    async def _load_in_turn(self, owner: Owner, state: OwnerState) -> Index:
        if state.message_count <= PAGE:
            return await self.load(owner, state)
        async with self._loads:
            return await self.load(owner, state)

    async def _catch_up(self, owner: Owner, entry: _Entry, index: Index, state: OwnerState) -> None:
        # Marks come first, so that no reader finds a passage without its mark.
        if entry.facts_version < state.facts_version:
            index.set_marks(await passages.read_marks(self._database, owner))
            entry.facts_version = state.facts_version
        async for page in self._pages(owner, entry.last_seq, state.last_seq):
            index.extend(passages.unpack(page))
            metrics.DUPLICATES.inc(index.settle())
            entry.last_seq = page[-1]["seq"]
        entry.last_seq = max(entry.last_seq, state.last_seq)

    async def _pages(
        self, owner: Owner, after: int, through: int
    ) -> AsyncIterator[list[passages.IndexedMessage]]:
        while after < through:
            page = await passages.read_passages(
                self._database, owner, self._recipe, after, through, PAGE
            )
            if page:
                yield page
            after = page[-1]["seq"] if len(page) == PAGE else through

    def _make_room(self, entry: _Entry) -> None:
        nbytes = _ENTRY_BYTES + (0 if entry.index is None else entry.index.nbytes)
        if nbytes > self._room:
            entry.index, entry.too_large, nbytes = None, True, _ENTRY_BYTES
        self._count(nbytes - entry.nbytes)
        entry.nbytes = nbytes
        while self._nbytes > self._room:
            self.forget(next(iter(self._entries)))
        # A finished task would keep its result, the index, alive.
        if entry.update is asyncio.current_task():
            entry.update = None

    def _count(self, change: int) -> None:
        self._nbytes += change
        metrics.CACHE_BYTES.set(self._nbytes)
        metrics.CACHE_USERS.set(len(self._entries))

    def _updated(self, update: asyncio.Task[Index]) -> None:
        self._updates.discard(update)
        failure = None if update.cancelled() else update.exception()
        if failure and not isinstance(failure, Unavailable):
            log.error("loading an index failed", exc_info=failure)
