"""Prompts that the model has already read, kept in main memory for their next turn."""

import time
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# A tenant and a user.
Owner = tuple[str, str]
# Holds what anyone may reuse.
EVERYONE: Owner = ("", "")

# What a user said shouldn't linger here long after they are erased.
LIFETIME_SECONDS = 15 * 60


@dataclass(eq=False)
class _Entry:
    owner: Owner
    tokens: NDArray[np.int32]
    state: Sized
    used_at: float

    def shared_with(self, tokens: NDArray[np.int32]) -> int:
        length = min(len(self.tokens), len(tokens))
        different = np.flatnonzero(self.tokens[:length] != tokens[:length])
        return int(different[0]) if len(different) else length


class PrefixCache:
    """Saved model states by owner. The least recently used go first."""

    def __init__(self, max_bytes: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.bytes = 0
        self._max_bytes = max_bytes
        self._clock = clock
        # Ordered by use, oldest first.
        self._entries: dict[_Entry, None] = {}

    def find(self, owner: Owner, tokens: Sequence[int]) -> tuple[Sized, int] | None:
        """The state that has the longest start of `tokens`, and the length of that start."""
        wanted = np.array(tokens, np.int32)
        matches = [(entry.shared_with(wanted), entry) for entry in self._of(owner, EVERYONE)]
        # Of equal matches, the smallest is the quickest to restore.
        length, best = max(matches, key=lambda m: (m[0], -len(m[1].tokens)), default=(0, None))
        if not (best and length):
            return None
        best.used_at = self._clock()
        self._entries[best] = self._entries.pop(best)
        return best.state, length

    def keep(
        self, owner: Owner, tokens: Sequence[int], save: Callable[[], Sized], common: int = 0
    ) -> None:
        """Calls `save` unless `tokens` are here already. All threads start with `common` tokens."""
        if not self._max_bytes:
            return
        kept = np.array(tokens, np.int32)
        matches = [(entry.shared_with(kept), entry) for entry in self._of(owner)]
        if any(length == len(kept) for length, _ in matches):
            return
        state = save()
        if not 0 < len(state) <= self._max_bytes:
            return
        # A thread's last turn is never quite a prefix of this one: its recalled text is gone.
        for length, entry in matches:
            if 2 * (length - common) > len(entry.tokens) - common:
                self._drop(entry)
        self._entries[_Entry(owner, kept, state, self._clock())] = None
        self.bytes += len(state)
        while self.bytes > self._max_bytes:
            self._drop(next(iter(self._entries)))

    def expire(self) -> None:
        oldest = self._clock() - LIFETIME_SECONDS
        while self._entries and (entry := next(iter(self._entries))).used_at < oldest:
            self._drop(entry)

    def _of(self, *owners: Owner) -> list[_Entry]:
        return [entry for entry in self._entries if entry.owner in owners]

    def _drop(self, entry: _Entry) -> None:
        del self._entries[entry]
        self.bytes -= len(entry.state)
