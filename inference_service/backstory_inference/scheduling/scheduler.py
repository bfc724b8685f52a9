"""Continuous batching: which tokens of which requests the model reads in its next step."""

import time
from bisect import insort
from collections.abc import Sized
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, Protocol, TypeVar

from backstory_inference import metrics
from backstory_inference.scheduling.prefix_cache import EVERYONE, Owner, PrefixCache

# While chat is running, background jobs take part in one step of this many.
BACKGROUND_TURN = 32
# A request starts only if those already running could each still write this many tokens.
_HEADROOM_TOKENS = 64


@dataclass(eq=False, kw_only=True)
class Sequence:
    # The prompt, then what has been generated.
    tokens: list[int]
    # None for a caller who named no user.
    owner: Owner | None = None
    # How many of the first tokens hold nothing of the owner's.
    shared_length: int = 0
    background: bool = False
    arrived_at: float = field(default_factory=time.monotonic)
    slot: int = -1
    # How many of `tokens` are in the slot.
    read: int = 0
    # How many came from the prefix cache; None until the sequence first runs.
    cached: int | None = None

    @property
    def unread(self) -> int:
        return len(self.tokens) - self.read


S = TypeVar("S", bound=Sequence)


class Slots(Protocol):
    """The model's KV cache. A failed `restore` or `truncate` may leave anything in the slot."""

    def save(self, slot: int) -> Sized: ...
    def restore(self, slot: int, state: Sized) -> bool: ...
    def truncate(self, slot: int, length: int) -> bool: ...


@dataclass(frozen=True)
class Limits:
    slots: int
    # For all slots together. It is at least the length of any one sequence.
    kv_tokens: int
    # The prompt tokens of one step. More are read faster, and stall running streams for longer.
    chunk_tokens: int

    @property
    def step_tokens(self) -> int:
        """No step is larger."""
        return 2 * self.chunk_tokens + self.slots


class Scheduler(Generic[S]):
    def __init__(self, slots: Slots, cache: PrefixCache, limits: Limits) -> None:
        # Both in order of priority.
        self.running: list[S] = []
        self.waiting: list[S] = []
        self._slots = slots
        self._cache = cache
        self._limits = limits
        self._steps = 0

    def add(self, sequence: S) -> None:
        insort(self.waiting, sequence, key=_priority)

    def remove(self, sequence: S, *, keep: bool = True) -> None:
        """Frees its place, if it has one. With `keep`, what it has read goes to the cache."""
        if sequence in self.waiting:
            self.waiting.remove(sequence)
        elif sequence in self.running:
            self.running.remove(sequence)
            if keep:
                self._keep(sequence)
            self._slots.truncate(sequence.slot, 0)
            sequence.slot, sequence.read = -1, 0

    def next_step(self) -> dict[S, int]:
        """How many unread tokens of each sequence to read. The caller advances `read`."""
        while self._tokens_held() > self._limits.kv_tokens:
            self._preempt(self.running[-1])
        while self.waiting and self._make_room(self.waiting[0]):
            self._start(self.waiting.pop(0))

        self._steps += 1
        chat = [sequence for sequence in self.running if not sequence.background]
        taking_part = chat if chat and self._steps % BACKGROUND_TURN else self.running
        step = {sequence: 1 for sequence in taking_part if sequence.unread == 1}
        return step | self._share_chunk([s for s in taking_part if s.unread > 1])

    def _share_chunk(self, reading: list[S]) -> dict[S, int]:
        """Short prompts go first, except that the oldest always gets half and so can't starve."""
        # A remainder rides with the last chunk: alone, it costs twice as much a token on a CPU.
        if sum(sequence.unread for sequence in reading) < 2 * self._limits.chunk_tokens:
            return {sequence: sequence.unread for sequence in reading}
        oldest = min(reading, key=lambda sequence: sequence.arrived_at)
        shares = {oldest: min(oldest.unread, self._limits.chunk_tokens // 2)}
        left = self._limits.chunk_tokens - shares[oldest]
        for sequence in sorted(reading, key=lambda s: (s.background, s.unread)):
            if extra := min(sequence.unread - shares.get(sequence, 0), left):
                shares[sequence] = shares.get(sequence, 0) + extra
                left -= extra
        return shares

    def _make_room(self, sequence: S) -> bool:
        staying = [s for s in self.running if sequence.background or not s.background]
        if not self._fits(sequence, staying):
            return False
        while not self._fits(sequence, self.running):
            self._preempt(self.running[-1])
        return True

    def _fits(self, sequence: S, beside: list[S]) -> bool:
        held = sum(len(other.tokens) + _HEADROOM_TOKENS for other in beside)
        has_room = held + len(sequence.tokens) <= self._limits.kv_tokens
        return has_room and len(beside) < self._limits.slots

    def _tokens_held(self) -> int:
        return sum(len(sequence.tokens) for sequence in self.running)

    def _start(self, sequence: S) -> None:
        taken = {other.slot for other in self.running}
        sequence.slot = next(slot for slot in range(self._limits.slots) if slot not in taken)
        insort(self.running, sequence, key=_priority)
        # The last token is always read, for its logits.
        if found := self._cache.find(sequence.owner or EVERYONE, sequence.tokens[:-1]):
            state, length = found
            if self._slots.restore(sequence.slot, state) and self._slots.truncate(
                sequence.slot, length
            ):
                sequence.read = length
            else:
                self._slots.truncate(sequence.slot, 0)
        if sequence.cached is None:
            sequence.cached = sequence.read
            waited = time.monotonic() - sequence.arrived_at
            metrics.QUEUE_WAIT.labels(metrics.priority(sequence.background)).observe(waited)
            metrics.CACHE_LOOKUPS.labels("hit" if sequence.read else "miss").inc()

    def _preempt(self, sequence: S) -> None:
        self.remove(sequence)
        self.add(sequence)
        metrics.PREEMPTIONS.inc()

    def _keep(self, sequence: S) -> None:
        save, shared = partial(self._slots.save, sequence.slot), sequence.shared_length
        if sequence.owner and sequence.read > shared:
            self._cache.keep(sequence.owner, sequence.tokens[: sequence.read], save, shared)
        if 0 < shared <= sequence.read and self._slots.truncate(sequence.slot, shared):
            self._cache.keep(EVERYONE, sequence.tokens[:shared], save, shared)


def _priority(sequence: Sequence) -> tuple[bool, float]:
    return sequence.background, sequence.arrived_at
