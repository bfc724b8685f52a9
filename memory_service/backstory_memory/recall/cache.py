"""Users' indexes, kept in step with Postgres inside a bound on memory.

Replicas never talk to each other. Each read brings the owner's state from Postgres: another epoch
drops the index, and anything else that is newer is caught up with.
"""

import asyncio
import logging
import time
from collections import OrderedDict
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from uuid import UUID

from backstory.errors import Unavailable
from backstory_memory.index.index import Index
from backstory_memory.index.postings import MAX_ROWS
from backstory_memory.recall import metrics
from backstory_memory.recall.loading import Loaded, Loader
from backstory_memory.storage.owners import Owner, OwnerState

log = logging.getLogger(__name__)

TRUSTED_SECONDS = 5
# Small histories don't queue behind the loads of large ones.
_CONCURRENT_LOADS, _SMALL_HISTORY = 2, 256
# What an empty index takes, and less than any passage does.
_ENTRY_BYTES, _LEAST_ROW_BYTES = 16_000, 256


@dataclass(slots=True)
class _Entry:
    epoch: UUID | None
    loaded: Loaded | None = None
    checked_at: float = 0
    # What its index takes or, while that loads, is going to.
    nbytes: int = 0
    # Set for a user who didn't fit: the count of messages below which to look again.
    fits_below: float | None = None
    update: asyncio.Task[Index | None] | None = None


class IndexCache:
    def __init__(self, loader: Loader, room: int) -> None:
        self._loader = loader
        self._room = room
        self._nbytes = 0
        # Least recently used first.
        self._entries: OrderedDict[Owner, _Entry] = OrderedDict()
        self._loads = asyncio.Semaphore(_CONCURRENT_LOADS)
        self._updates: set[asyncio.Task[Index | None]] = set()

    def look_up(self, owner: Owner, state: OwnerState) -> tuple[Index | None, bool]:
        """The owner's index of this epoch, if any, and whether it is up to date."""
        entry = self._entries.get(owner)
        if entry and entry.epoch != state.epoch:
            self.forget(owner)
        elif entry and entry.loaded:
            self._entries.move_to_end(owner)
            if current := entry.loaded.covers(state):
                entry.checked_at = time.monotonic()
            metrics.CACHE_LOOKUPS.labels("hit" if current else "behind").inc()
            return entry.loaded.index, current
        metrics.CACHE_LOOKUPS.labels("miss").inc()
        return None, False

    def recent(self, owner: Owner) -> Index | None:
        """The owner's index, if it was right a moment ago."""
        entry = self._entries.get(owner)
        trusted = entry and time.monotonic() - entry.checked_at <= TRUSTED_SECONDS
        return entry.loaded.index if entry and entry.loaded and trusted else None

    def refresh(self, owner: Owner, state: OwnerState) -> asyncio.Task[Index | None]:
        """Loads the index or catches it up. It gives None if there is no room for it.

        Readers share the work, so none of them may cancel it.
        """
        entry = self._entries.get(owner)
        if entry is None or entry.epoch != state.epoch:
            self.forget(owner)
            entry = self._entries[owner] = _Entry(state.epoch)
        entry.update = asyncio.create_task(self._update(owner, entry, state, entry.update))
        self._updates.add(entry.update)
        entry.update.add_done_callback(self._updated)
        return entry.update

    def warm(self, owner: Owner, state: OwnerState) -> None:
        """Starts loading the index, unless that is under way."""
        entry = self._entries.get(owner)
        if entry is None or entry.update is None:
            self.refresh(owner, state)

    def forget(self, owner: Owner) -> None:
        if entry := self._entries.pop(owner, None):
            self._resize(entry, 0)

    async def close(self) -> None:
        for update in self._updates:
            update.cancel()
        await asyncio.gather(*self._updates, return_exceptions=True)

    async def _update(
        self,
        owner: Owner,
        entry: _Entry,
        state: OwnerState,
        before: asyncio.Task[Index | None] | None,
    ) -> Index | None:
        asked_at, admit = time.monotonic(), partial(self._admit, owner, entry, state)
        try:
            if before and not before.done():
                # Its failure is this one's too, so that an outage can't build a queue of tries.
                await asyncio.shield(before)
            behind = entry.loaded and not entry.loaded.covers(state)
            if (
                entry.loaded
                and behind
                and not await self._loader.catch_up(owner, entry.loaded, state)
            ):
                entry.loaded = None
            if not entry.loaded and (
                entry.fits_below is None or state.message_count < entry.fits_below
            ):
                is_small = state.message_count <= _SMALL_HISTORY
                async with nullcontext() if is_small else self._loads:
                    entry.loaded = await self._loader.load(owner, state, admit)
            entry.checked_at = max(entry.checked_at, asked_at)
            return entry.loaded.index if entry.loaded else None
        finally:
            if entry.loaded and not admit(entry.loaded.index.nbytes):
                # Deleted rows and spare room count too, so a new load may well fit.
                entry.loaded = entry.fits_below = None
            if not entry.loaded and not admit(0) and self._entries.get(owner) is entry:
                self.forget(owner)
            # A finished task would keep its result, the index, alive.
            if entry.update is asyncio.current_task():
                entry.update = None

    def _admit(self, owner: Owner, entry: _Entry, state: OwnerState, nbytes: int) -> bool:
        """Gives the entry that much, by dropping the least recently used that aren't loading."""
        nbytes += _ENTRY_BYTES
        if self._entries.get(owner) is not entry:
            return False
        if nbytes > (most := min(self._room, MAX_ROWS * _LEAST_ROW_BYTES)):
            entry.fits_below = state.message_count * most / nbytes
            return False
        excess, dropped = self._nbytes - entry.nbytes + nbytes - self._room, []
        for other, held in self._entries.items():
            if excess <= 0:
                break
            if held is not entry and (held.loaded or not held.update):
                dropped.append(other)
                excess -= held.nbytes
        if excess > 0:
            return False
        for other in dropped:
            self.forget(other)
        self._resize(entry, nbytes)
        return True

    def _resize(self, entry: _Entry, nbytes: int) -> None:
        self._nbytes += nbytes - entry.nbytes
        entry.nbytes = nbytes
        metrics.CACHE_BYTES.set(self._nbytes)
        metrics.CACHE_USERS.set(len(self._entries))

    def _updated(self, update: asyncio.Task[Index | None]) -> None:
        self._updates.discard(update)
        failure = None if update.cancelled() else update.exception()
        if failure and not isinstance(failure, Unavailable):
            log.error("loading an index failed", exc_info=failure)
