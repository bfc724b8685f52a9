"""Reads an index from Postgres, by segments and rows, and then follows the owner's change log."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace

import numpy as np

from backstory_memory.index.index import Index, Size
from backstory_memory.index.recipe import Recipe
from backstory_memory.index.segment import Entry, Span, message_span, pack
from backstory_memory.storage import passages, segments
from backstory_memory.storage.changes import read_changes
from backstory_memory.storage.database import Database
from backstory_memory.storage.owners import Owner, OwnerState

# Packing this many rows holds the event loop for a millisecond or two.
_PAGE = 128
# An index that lacks this many messages, and half as many as it has, is loaded again from segments.
_FAR_BEHIND = 10_000


@dataclass(slots=True)
class Loaded:
    index: Index
    # It holds all that was committed by this state, and maybe some of what came later.
    state: OwnerState
    through_key: int

    def covers(self, state: OwnerState) -> bool:
        held = self.state
        return (
            held.last_seq >= state.last_seq
            and held.last_change >= state.last_change
            and held.facts_version >= state.facts_version
        )


class Loader:
    def __init__(self, database: Database, recipe: Recipe, new_index: Callable[[], Index]) -> None:
        self._database = database
        self._recipe = recipe
        self._new_index = new_index

    async def load(
        self, owner: Owner, state: OwnerState, admit: Callable[[int], bool] = lambda _: True
    ) -> Loaded | None:
        """Gives up when `admit` refuses the bytes that the index is about to take, or has taken.

        It needs no snapshot: what changes meanwhile is in the log, after `state`.
        """
        index, model = self._new_index(), self._recipe.model
        async with self._database.transaction(owner) as connection:
            sealed = await segments.list_segments(connection, owner, model)
            gaps = segments.gaps(sealed, (0, message_span(state.last_seq)[1]))
            unsealed = await passages.measure_passages(connection, owner, gaps)
            seqs, times = await passages.read_access_counts(connection, owner)
        totals = map(sum, zip(unsealed, *sealed.values(), strict=True))
        # With no spare room, the first append would copy the whole index.
        size = Size._make(total + total // 128 for total in totals)
        if not admit(expected := index.nbytes_for(size)):
            return None
        index.make_room(size)
        spans = sorted([*sealed, *gaps])
        for span in spans:
            if span in sealed and (
                segment := await segments.read_segment(self._database, owner, self._recipe, span)
            ):
                await asyncio.to_thread(index.extend, segment)
                continue
            async for _, entries in self._pages(owner, [span]):
                self._extend(index, entries)
                if not admit(max(expected, index.nbytes)):
                    return None
        await asyncio.to_thread(index.settle)
        index.set_access_counts(seqs, times)
        if state.facts_version:
            index.set_marks(await passages.read_marks(self._database, owner))
        return Loaded(index, state, spans[-1][1])

    async def catch_up(self, owner: Owner, loaded: Loaded, state: OwnerState) -> bool:
        """False if it is so far behind that loading it again is the better way, or the only one."""
        index, held, through = loaded.index, loaded.state, loaded.through_key
        changed = await read_changes(self._database, owner, held.last_change, state.last_change)
        if changed is None or state.last_seq - held.last_seq > max(len(index) // 2, _FAR_BEHIND):
            return False
        # Marks come first, so that no reader finds a passage without its mark.
        if held.facts_version < state.facts_version:
            index.set_marks(await passages.read_marks(self._database, owner))
        spans = [(low, min(high, through)) for low, high in changed if low <= through]
        if (end := message_span(state.last_seq)[1]) > through:
            spans.append((through + 1, end))
        revised = np.empty(0, np.intp)
        async for covered, entries in self._pages(owner, spans):
            if old := [span for span in covered if span[0] <= through]:
                now = [entry for entry in entries if entry.key <= through]
                rows = index.revise(old, pack(now, index.dimensions) if now else None)
                revised = np.concatenate([revised, rows])
            self._extend(index, [entry for entry in entries if entry.key > through])
            index.settle(revised)
            loaded.through_key = max(through, covered[-1][1])
        newest = ("last_seq", "last_change", "facts_version")
        loaded.state = replace(
            state, **{name: max(getattr(held, name), getattr(state, name)) for name in newest}
        )
        return True

    async def _pages(
        self, owner: Owner, spans: list[Span]
    ) -> AsyncIterator[tuple[list[Span], list[Entry]]]:
        """Some of the ranges at a time, with all the passages that are in them."""
        while spans:
            rows = await passages.read_passages(self._database, owner, self._recipe, spans, _PAGE)
            entries = passages.unpack(rows)
            last = entries[-1].key if len(entries) == _PAGE else spans[-1][1]
            yield [(low, min(high, last)) for low, high in spans if low <= last], entries
            spans = [(max(low, last + 1), high) for low, high in spans if high > last]

    def _extend(self, index: Index, entries: list[Entry]) -> None:
        if entries:
            index.extend(pack(entries, index.dimensions))
